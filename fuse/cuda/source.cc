#include "gemops/fuse/cuda/source.h"

#include <algorithm>
#include <bit>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "gemops/device/cuda/block.h"
#include "gemops/ops/promote.h"

namespace gemops::fuse {
namespace {

using enum Instruction::Kind;

constexpr size_t kLongestName = 60;

std::string_view TypeOf(DType dtype) {
  constexpr std::string_view kTypes[] = {
#define GEMOPS_ROW(dtype, T, ...) #T,
      GEMOPS_FOR_EACH_DTYPE(GEMOPS_ROW)
#undef GEMOPS_ROW
  };
  return kTypes[static_cast<int>(dtype)];
}

std::string_view NameOf(Spread spread) {
  constexpr std::string_view kNames[] = {"kRepeated", "kPacked", "kScattered"};
  return kNames[static_cast<int>(spread)];
}

std::string_view NameOf(Merge merge) {
  constexpr std::string_view kNames[] = {"kSum", "kMax", "kMin"};
  return kNames[static_cast<int>(merge)];
}

std::string Converted(const std::string& value, DType from, DType to) {
  return from == to ? value
                    : absl::Substitute("Cast<$0>($1)", TypeOf(to), value);
}

class Writer {
 public:
  Writer(const Program& program, const Layout& layout, Source& source)
      : program_(program),
        all_(program.instructions),
        layout_(layout),
        source_(source),
        arguments_(all_.size()),
        bounds_(all_.size()) {
    for (size_t i = 0; i < all_.size(); ++i) {
      const Instruction& each = all_[i];
      std::vector<Immediate>& numbers = source.numbers;
      if (each.access.node >= 0) {
        arguments_[i] = source.accesses.size();
        source.accesses.push_back(&each.access);
        if (!each.gathers()) continue;
        bounds_[i] = numbers.size();
        numbers.push_back(std::bit_cast<Immediate>(each.bounds.size));
        numbers.push_back(std::bit_cast<Immediate>(each.bounds.stride));
        continue;
      }
      arguments_[i] = numbers.size();
      if (each.kind == kNumber) numbers.push_back(each.number);
      numbers.insert(
          numbers.end(), each.arithmetic.parameters,
          each.arithmetic.parameters + each.arithmetic.parameter_count);
    }
  }

  void Write() {
    WriteBody();
    std::string& text = source_.text;
    text =
        "#include \"gemops/fuse/cuda/walk.cuh\"\n#include "
        "\"gemops/engines/map/op_group.h\"\n";
    for (size_t i = 0; i < sheets_.size(); ++i) {
      absl::SubstituteAndAppend(&text, R"(
namespace gemops::lanes::sheet$0 {
#define GEMOPS_OP_GROUP "$1"
#include "gemops/engines/map/op_group-inl.h"
#undef GEMOPS_OP_GROUP
}
)",
                                i, sheets_[i]);
    }
    source_.kernel_name = KernelName();
    absl::SubstituteAndAppend(&text, R"(
namespace gemops::fuse {
using Args = Arguments<$0, $1, $2>;

struct Program {
template <class Walk>
static __device__ __forceinline__ void Run(Walk& walk) {
$3}
};

extern "C" __global__ void __launch_bounds__($4) $5(const __grid_constant__ Args args) {
  $6
}
}
)",
                              program_.rank(), source_.accesses.size(),
                              source_.numbers.size(), body_, Bounds(),
                              source_.kernel_name, Start());
  }

 private:
  // For profilers.
  std::string KernelName() const {
    std::string name = "gemops_fused";
    for (const Instruction& each : all_) {
      const bool is_named =
          each.kind == kStep || each.kind == kFold || each.gathers();
      if (is_named && name.size() < kLongestName) {
        absl::StrAppend(&name, "_", each.name);
      }
    }
    return name;
  }

  // A row that is read again gains by having many blocks at different passes.
  std::string Bounds() const {
    if (program_.form != Form::kRows) return absl::StrCat(cuda::kThreads);
    if (!layout_.loops) return absl::StrCat(kMostRowThreads);
    // A third block leaves registers for one input.
    const auto inputs = std::ranges::count_if(all_, [&](const Instruction& i) {
      return i.kind == kLoad && !program_.IsOfRows(i);
    });
    return absl::StrCat(kMostRowThreads, ", ", inputs == 1 ? 3 : 2);
  }

  std::string Start() const {
    constexpr std::string_view kByForm[] = {
        "RunMap<Program, $0, $2, $3>(args);",
        "RowWalk<Args, $0, $1, $2, $3> walk(args); Program::Run(walk);",
        "ColumnWalk<Args, $0, $1, $2> walk(args); Program::Run(walk);"};
    return absl::Substitute(kByForm[static_cast<int>(program_.form)],
                            program_.rank(), program_.inner_rank, layout_.width,
                            layout_.packs);
  }

  template <class... Parts>
  void Line(std::string_view format, const Parts&... parts) {
    absl::StrAppend(&body_, "  ", absl::Substitute(format, parts...), "\n");
  }

  // Whether it is a load that waits for no step.
  bool IsEarly(size_t i) const {
    return all_[i].kind == kLoad &&
           (!all_[i].gathers() || IsEarly(all_[i].operands[0]));
  }

  // Such loads come first, so that they are all in flight at once.
  template <class Predicate>
  void WriteAll(Predicate is_due) {
    for (const bool loads : {true, false}) {
      for (size_t i = 0; i < all_.size(); ++i) {
        if (IsEarly(i) != loads || written_[i] || !is_due(i)) {
          continue;
        }
        Write(i);
        written_[i] = true;
      }
    }
  }

  void WriteBody() {
    written_.resize(all_.size());
    WriteAll([&](size_t i) {
      return IsEarly(i) && (!layout_.loops || program_.IsOfRows(all_[i]));
    });
    for (int pass = 0; pass <= program_.PassCount(); ++pass) {
      WriteAll([&](size_t i) {
        return program_.IsOfRows(all_[i]) && all_[i].stage == pass;
      });
      if (pass < program_.PassCount()) WritePass(pass);
    }
    if (std::ranges::any_of(all_, &Instruction::gathers)) {
      Line("walk.ReportAnyBadIndex();");
    }
  }

  void WritePass(int pass) {
    std::vector<size_t> folds;
    bool sums = false;
    for (size_t i = 0; i < all_.size(); ++i) {
      if (all_[i].kind != kFold || !program_.Sinks(all_[i], pass)) continue;
      folds.push_back(i);
      sums |= all_[i].merge == Merge::kSum;
      Line("auto total$0 = walk.template Start<Merge::$1>();", i,
           NameOf(all_[i].merge));
    }
    const std::vector<bool> outside = written_;
    if (layout_.loops) {
      // Where order is no matter, start at the end that is still in cache.
      Line("for (uint32_t b = 0, n = walk.batches(); b < n; ++b) {");
      Line("walk.Take($0);", sums ? "b" : "n - 1 - b");
    }
    const std::vector<bool> needed = program_.NeededIn(pass);
    WriteAll([&](size_t i) { return needed[i]; });
    if (layout_.loops) {
      Line("}");
      written_ = outside;
    }
    for (const size_t i : folds) {
      Line("const auto v$0 = walk.template Finish<$0>(total$0);", i);
      if (all_[i].access.node >= 0) {
        Line("walk.StoreTotals($0, v$1);", arguments_[i], i);
      }
      written_[i] = true;
    }
  }

  void Write(size_t i) {
    const Instruction& own = all_[i];
    const int operand = own.operands.empty() ? 0 : own.operands[0];
    const std::string_view type = TypeOf(own.dtype);
    switch (own.kind) {
      case kLoad:
        if (own.gathers()) return WriteGather(i);
        return Line(
            "const auto v$0 = walk.template Load<$1, Spread::$2, $3>($4);", i,
            type, NameOf(layout_.SpreadOf(own)), own.varies, arguments_[i]);
      case kNumber:
        return Line("const auto v$0 = $1;", i,
                    Number(own.dtype, arguments_[i]));
      case kStep:
        return WriteStep(i);
      case kCast:
        return Line("const auto v$0 = Cast<$1>(v$2);", i, type, operand);
      case kFold:
        return Line("walk.Fold(total$0, v$1);", i, operand);
      case kStore:
        if (program_.IsOfRows(own)) {
          return Line("walk.template StoreOnce<$0>($1, v$2);", own.varies,
                      arguments_[i], operand);
        }
        return Line("walk.template Store<Spread::$0, $1>($2, v$3);",
                    NameOf(layout_.SpreadOf(own)), own.varies, arguments_[i],
                    operand);
    }
  }

  static std::string Number(DType dtype, size_t index) {
    return absl::Substitute("walk.template Number<$0>($1)", TypeOf(dtype),
                            index);
  }

  void WriteGather(size_t i) {
    const Instruction& load = all_[i];
    Line(
        "const auto v$0 = walk.template Gather<$1, Spread::$2, $3, $4>($5, "
        "v$6, {$7[0], $8[0], $9});",
        i, TypeOf(load.dtype), NameOf(layout_.SpreadOf(load)), load.varies,
        (all_[load.operands[0]].varies & 1) != 0, arguments_[i],
        load.operands[0], Number(DType::kInt64, bounds_[i]),
        Number(DType::kInt64, bounds_[i] + 1), load.bounds.wraps);
  }

  void WriteStep(size_t i) {
    const Instruction& step = all_[i];
    const Arithmetic& arithmetic = step.arithmetic;
    std::vector<std::string> operands;
    for (const int operand : step.operands) {
      operands.push_back(Converted(absl::StrCat("v", operand),
                                   all_[operand].dtype,
                                   arithmetic.read_as[operands.size()]));
    }
    for (int p = 0; p < arithmetic.parameter_count; ++p) {
      operands.push_back(Number(Widened(arithmetic.dtype), arguments_[i] + p));
    }
    if (arithmetic.divides && !IsFloating(arithmetic.dtype)) {
      Line("walk.CheckDivisor($0);", operands[1]);
    }
    if (std::ranges::count(sheets_, arithmetic.sheet) == 0) {
      sheets_.push_back(arithmetic.sheet);
    }
    const bool is_quotient = arithmetic.functor == "TrueQuotient" &&
                             arithmetic.dtype != DType::kFloat64;
    const std::string call = absl::Substitute(
        "$5<lanes::sheet$0::$1Functor, $2, $3>($4)",
        std::ranges::find(sheets_, arithmetic.sheet) - sheets_.begin(),
        arithmetic.functor, TypeOf(arithmetic.dtype), step.output,
        absl::StrJoin(operands, ", "), is_quotient ? "Divide" : "Step");
    Line("const auto v$0 = $1;", i,
         Converted(call, arithmetic.dtype, step.dtype));
  }

  const Program& program_;
  const std::vector<Instruction>& all_;
  const Layout& layout_;
  Source& source_;
  // For each instruction, its access or its first number.
  std::vector<size_t> arguments_;
  // For each gather, the first of its numbers.
  std::vector<size_t> bounds_;
  std::vector<bool> written_;
  std::vector<std::string_view> sheets_;
  std::string body_;
};

}  // namespace

Source::Source(const Program& program, const Layout& layout) {
  Writer(program, layout, *this).Write();
}

}  // namespace gemops::fuse
