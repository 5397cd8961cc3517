#include "gemops/fuse/graph/symbolic.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "gemops/ops/cpu/tile.h"

namespace gemops::fuse {
namespace {

constexpr int kDTypeBits = 8;

}  // namespace

int64_t SymInt::Specialize() const {
  ShapeEnv::Record(ShapeEnv::Opcode::kEqual, *this, hint_);
  return hint_;
}

SymInt SymInt::Convert(DType from, DType to) const {
  if (from == to) return *this;
  return ShapeEnv::Record(
      ShapeEnv::Opcode::kConvert, *this,
      static_cast<int>(from) << kDTypeBits | static_cast<int>(to));
}

SymInt operator+(const SymInt& a, const SymInt& b) {
  if (a.Is(0)) return b;
  return b.Is(0) ? a : ShapeEnv::Record(ShapeEnv::Opcode::kAdd, a, b);
}

SymInt operator-(const SymInt& a, const SymInt& b) {
  if (a.IsSameExpression(b)) return 0;
  return b.Is(0) ? a : ShapeEnv::Record(ShapeEnv::Opcode::kSubtract, a, b);
}

SymInt operator*(const SymInt& a, const SymInt& b) {
  if (a.Is(0) || b.Is(1)) return a;
  if (a.Is(1) || b.Is(0)) return b;
  return ShapeEnv::Record(ShapeEnv::Opcode::kMultiply, a, b);
}

SymInt operator/(const SymInt& a, const SymInt& b) {
  if (a.Is(0) || b.Is(1)) return a;
  return ShapeEnv::Record(ShapeEnv::Opcode::kDivide, a, b);
}

SymInt operator%(const SymInt& a, const SymInt& b) {
  if (a.Is(0) || b.Is(1) || a.IsSameExpression(b)) return 0;
  return ShapeEnv::Record(ShapeEnv::Opcode::kRemainder, a, b);
}

SymInt Min(const SymInt& a, const SymInt& b) {
  return a.IsSameExpression(b) ? a
                               : ShapeEnv::Record(ShapeEnv::Opcode::kMin, a, b);
}

SymInt Max(const SymInt& a, const SymInt& b) {
  return a.IsSameExpression(b) ? a
                               : ShapeEnv::Record(ShapeEnv::Opcode::kMax, a, b);
}

bool operator==(const SymInt& a, const SymInt& b) {
  return a.IsSameExpression(b) ||
         ShapeEnv::Record(ShapeEnv::Opcode::kEqual, a, b).hint() != 0;
}

bool operator<(const SymInt& a, const SymInt& b) {
  return !a.IsSameExpression(b) &&
         ShapeEnv::Record(ShapeEnv::Opcode::kLess, a, b).hint() != 0;
}

SymInt ProductOf(absl::Span<const SymInt> sizes) {
  SymInt product = 1;
  for (const SymInt& size : sizes) product *= size;
  return product;
}

DimsOf<int64_t> Bindings::operator()(const SymDims& symbols) const {
  DimsOf<int64_t> values;
  for (const SymInt& symbol : symbols) values.push_back((*this)(symbol));
  return values;
}

ShapeEnv::ShapeEnv(absl::Span<const int64_t> signature, bool unifies)
    : signature_size_(signature.size()),
      unifies_(unifies),
      steps_(signature.size(), {Opcode::kGiven}),
      hints_(signature.begin(), signature.end()) {}

SymInt ShapeEnv::Input(size_t index) {
  return {hints_[index], this, static_cast<int>(index)};
}

std::vector<SymInt> ShapeEnv::Call(Function function,
                                   absl::Span<const int64_t> hints) {
  Append({Opcode::kCall, static_cast<int>(functions_.size()),
          static_cast<int>(hints.size())},
         0);
  functions_.push_back(std::move(function));
  std::vector<SymInt> results;
  results.reserve(hints.size());
  for (const int64_t hint : hints) {
    results.push_back(Append({Opcode::kGiven}, hint));
  }
  return results;
}

SymInt ShapeEnv::Unify(const SymInt& symbol) {
  if (symbol.hint() == 0 || symbol.hint() == 1) return symbol.Specialize();
  if (!unifies_) return symbol;
  const SymInt& first =
      unified_.try_emplace(symbol.hint(), symbol).first->second;
  return symbol == first ? first : symbol;
}

void ShapeEnv::Freeze() {
  known_steps_ = {};
  constants_ = {};
  unified_ = {};
}

bool ShapeEnv::Bind(const Stream& stream, absl::Span<const int64_t> signature,
                    Bindings& bindings) const {
  if (signature.size() != signature_size_) return false;
  std::vector<int64_t>& values = bindings.values_;
  values = hints_;  // That sets the constants.
  std::ranges::copy(signature, values.begin());
  for (size_t i = signature.size(); i < steps_.size(); ++i) {
    const auto [opcode, a, b] = steps_[i];
    if (opcode == Opcode::kGiven) continue;
    if (opcode == Opcode::kCall) {
      if (!functions_[a](stream, bindings,
                         absl::MakeSpan(values).subspan(i + 1, b))) {
        return false;
      }
      continue;
    }
    values[i] = Compute(opcode, values[a], values[b]);
    const bool is_guard = opcode == Opcode::kEqual || opcode == Opcode::kLess;
    if (is_guard && values[i] != hints_[i]) return false;
  }
  return true;
}

int64_t ShapeEnv::Compute(Opcode opcode, int64_t a, int64_t b) {
  const auto bits_a = static_cast<uint64_t>(a);
  const auto bits_b = static_cast<uint64_t>(b);
  switch (opcode) {
    case Opcode::kAdd:
      return static_cast<int64_t>(bits_a + bits_b);
    case Opcode::kSubtract:
      return static_cast<int64_t>(bits_a - bits_b);
    case Opcode::kMultiply:
      return static_cast<int64_t>(bits_a * bits_b);
    // The compiler never divides by 0, but a call that is about to fail a guard
    // may. Nor must the least int64 over -1 trap.
    case Opcode::kDivide:
      return b == 0 || b == -1 ? static_cast<int64_t>(bits_a * bits_b) : a / b;
    case Opcode::kRemainder:
      return b == 0 || b == -1 ? 0 : a % b;
    case Opcode::kMin:
      return std::min(a, b);
    case Opcode::kMax:
      return std::max(a, b);
    case Opcode::kConvert: {
      int64_t converted = 0;
      cpu::Cast(&a, static_cast<DType>(b >> kDTypeBits), &converted,
                static_cast<DType>(b % (1 << kDTypeBits)), 1);
      return converted;
    }
    case Opcode::kEqual:
      return a == b ? 1 : 0;
    default:
      return a < b ? 1 : 0;
  }
}

SymInt ShapeEnv::Record(Opcode opcode, const SymInt& a, const SymInt& b) {
  const int64_t hint = Compute(opcode, a.hint_, b.hint_);
  ShapeEnv* const env = a.env_ != nullptr ? a.env_ : b.env_;
  if (env == nullptr) return hint;
  const Step step = {opcode, env->IdOf(a), env->IdOf(b)};
  const uint64_t operands = static_cast<uint64_t>(step.a) << 32 | step.b;
  const auto [known, is_new] =
      env->known_steps_[static_cast<size_t>(opcode)].try_emplace(
          operands, static_cast<int>(env->steps_.size()));
  return is_new ? env->Append(step, hint) : SymInt(hint, env, known->second);
}

SymInt ShapeEnv::Append(Step step, int64_t hint) {
  steps_.push_back(step);
  hints_.push_back(hint);
  return {hint, this, static_cast<int>(steps_.size()) - 1};
}

int ShapeEnv::IdOf(const SymInt& symbol) {
  if (symbol.env_ != nullptr) return symbol.id_;
  const auto [known, is_new] =
      constants_.try_emplace(symbol.hint_, static_cast<int>(steps_.size()));
  if (is_new) Append({Opcode::kGiven}, symbol.hint_);
  return known->second;
}

}  // namespace gemops::fuse
