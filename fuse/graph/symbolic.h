// Symbolic sizes, so that one plan serves many calls.
//
// The compiler works on one call's integers, the hints, but holds them as
// SymInts. Their arithmetic is recorded as expressions of the call's signature,
// and each comparison as a guard on its outcome. A later call whose signature
// passes all the guards would have been compiled in just the same way, so it
// only needs the expressions evaluated.

#ifndef GEMOPS_FUSE_GRAPH_SYMBOLIC_H_
#define GEMOPS_FUSE_GRAPH_SYMBOLIC_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "gemops/device/dtype.h"
#include "gemops/device/stream.h"

namespace gemops::fuse {

class ShapeEnv;

// A constant, or an expression in a ShapeEnv. The arithmetic is int64's, and
// wraps on overflow.
class SymInt {
 public:
  SymInt(int64_t constant = 0) : hint_(constant) {}  // NOLINT: implicit.

  // Its value in the call that is being compiled. Deciding anything by the hint
  // needs a guard, which the comparisons and Specialize() add.
  int64_t hint() const { return hint_; }

  // The hint, with a guard that every call has that value.
  int64_t Specialize() const;

  // Takes this as the bits of a `from`, and gives those of it as a `to`.
  SymInt Convert(DType from, DType to) const;

  friend SymInt operator+(const SymInt& a, const SymInt& b);
  friend SymInt operator-(const SymInt& a, const SymInt& b);
  friend SymInt operator*(const SymInt& a, const SymInt& b);
  friend SymInt operator/(const SymInt& a, const SymInt& b);
  friend SymInt operator%(const SymInt& a, const SymInt& b);
  friend SymInt Min(const SymInt& a, const SymInt& b);
  friend SymInt Max(const SymInt& a, const SymInt& b);
  friend SymInt Abs(const SymInt& a) { return Max(a, 0 - a); }
  SymInt& operator+=(const SymInt& other) { return *this = *this + other; }
  SymInt& operator-=(const SymInt& other) { return *this = *this - other; }
  SymInt& operator*=(const SymInt& other) { return *this = *this * other; }

  friend bool operator==(const SymInt& a, const SymInt& b);
  friend bool operator<(const SymInt& a, const SymInt& b);
  friend bool operator>(const SymInt& a, const SymInt& b) { return b < a; }
  friend bool operator<=(const SymInt& a, const SymInt& b) { return !(b < a); }
  friend bool operator>=(const SymInt& a, const SymInt& b) { return !(a < b); }

 private:
  friend class Bindings;
  friend class ShapeEnv;

  SymInt(int64_t hint, ShapeEnv* env, int id)
      : hint_(hint), env_(env), id_(id) {}

  bool Is(int64_t constant) const {
    return env_ == nullptr && hint_ == constant;
  }
  bool IsSameExpression(const SymInt& other) const {
    return env_ == other.env_ && id_ == other.id_ && hint_ == other.hint_;
  }

  int64_t hint_;
  ShapeEnv* env_ = nullptr;  // Null for a constant.
  int id_ = 0;
};

// Sizes or strides. With Int = int64_t, these are Dims.
template <class Int>
using DimsOf = absl::InlinedVector<Int, 6>;
using SymDims = DimsOf<SymInt>;

SymInt ProductOf(absl::Span<const SymInt> sizes);

// The value of every SymInt of one ShapeEnv, for one call.
class Bindings {
 public:
  // Those of the call that is being compiled.
  static Bindings Hints() { return {}; }

  int64_t operator()(const SymInt& symbol) const {
    return symbol.env_ == nullptr || values_.empty() ? symbol.hint_
                                                     : values_[symbol.id_];
  }
  DimsOf<int64_t> operator()(const SymDims& symbols) const;

 private:
  friend class ShapeEnv;

  std::vector<int64_t> values_;
};

// The expressions and guards of one compilation, as a straight-line program.
class ShapeEnv {
 public:
  // Computes some integers that no arithmetic here can express, such as what an
  // op infers. It returns false if the plan does not suit the call.
  using Function =
      std::function<bool(const Stream& stream, const Bindings& bindings,
                         absl::Span<int64_t> results)>;

  // `unifies` says whether Unify() takes equal hints for one symbol.
  ShapeEnv(absl::Span<const int64_t> signature, bool unifies);
  ShapeEnv(const ShapeEnv&) = delete;
  ShapeEnv& operator=(const ShapeEnv&) = delete;

  // Word `index` of the signature.
  SymInt Input(size_t index);

  // A new symbol for each of a function's results, whose hints are given.
  std::vector<SymInt> Call(Function function, absl::Span<const int64_t> hints);

  // The symbol to use for a size, a stride or an offset. 0 and 1 become
  // constants, under a guard. If the environment unifies, those that have equal
  // hints also share one symbol. Most later comparisons are then of a symbol
  // with itself, and need no guard; but a mere coincidence is guarded too.
  SymInt Unify(const SymInt& symbol);

  // Ends the compilation. No SymInt of this may be computed or compared after.
  void Freeze();

  // Evaluates the expressions for a call, unless it fails a guard. Any thread
  // may call this once the environment is frozen.
  bool Bind(const Stream& stream, absl::Span<const int64_t> signature,
            Bindings& bindings) const;

 private:
  friend class SymInt;
  friend SymInt operator+(const SymInt& a, const SymInt& b);
  friend SymInt operator-(const SymInt& a, const SymInt& b);
  friend SymInt operator*(const SymInt& a, const SymInt& b);
  friend SymInt operator/(const SymInt& a, const SymInt& b);
  friend SymInt operator%(const SymInt& a, const SymInt& b);
  friend SymInt Min(const SymInt& a, const SymInt& b);
  friend SymInt Max(const SymInt& a, const SymInt& b);
  friend bool operator==(const SymInt& a, const SymInt& b);
  friend bool operator<(const SymInt& a, const SymInt& b);

  enum class Opcode : uint8_t {
    kGiven,  // A word of the signature, a constant, or a result of a call.
    kCall,   // Function number `a`, whose `b` results follow.
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kRemainder,
    kMin,
    kMax,
    kConvert,  // `b` holds both dtypes.
    // These two are guards: they must come out as their hints did.
    kEqual,
    kLess,
  };
  static constexpr size_t kOpcodeCount = static_cast<size_t>(Opcode::kLess) + 1;

  // Step number i gives the value of symbol i, from those of symbols a and b.
  struct Step {
    Opcode opcode;
    int a = 0;
    int b = 0;
  };

  static int64_t Compute(Opcode opcode, int64_t a, int64_t b);
  // Records a step, unless both operands are constants or it is known already.
  static SymInt Record(Opcode opcode, const SymInt& a, const SymInt& b);

  SymInt Append(Step step, int64_t hint);
  int IdOf(const SymInt& symbol);

  size_t signature_size_;
  bool unifies_;
  std::vector<Step> steps_;
  std::vector<int64_t> hints_;  // For each step.
  std::vector<Function> functions_;

  // Only until it is frozen.
  // GCC cannot compile Abseil's hash maps under UBSan.
  // For each opcode, the steps by their two operands, which share a word.
  std::array<std::unordered_map<uint64_t, int>, kOpcodeCount> known_steps_;
  std::unordered_map<int64_t, int> constants_;
  std::unordered_map<int64_t, SymInt> unified_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GRAPH_SYMBOLIC_H_
