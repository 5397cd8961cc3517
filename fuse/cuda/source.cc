#include "gemops/fuse/cuda/source.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "gemops/device/cuda/block.h"
#include "gemops/ops/promote.h"

namespace gemops::fuse {
namespace {

using enum Opcode;

constexpr size_t kLongestName = 60;

std::string_view TypeOf(DType dtype) {
  constexpr std::string_view kTypes[] = {
#define GEMOPS_ROW(dtype, T, ...) #T,
      GEMOPS_FOR_EACH_DTYPE(GEMOPS_ROW)
#undef GEMOPS_ROW
  };
  return kTypes[static_cast<int>(dtype)];
}

std::string_view NameOf(AccessPattern pattern) {
  constexpr std::string_view kNames[] = {"kRepeated", "kPacked", "kScattered"};
  return kNames[static_cast<int>(pattern)];
}

std::string_view NameOf(ReduceOp reduce_op) {
  constexpr std::string_view kNames[] = {"kSum", "kMax", "kMin"};
  return kNames[static_cast<int>(reduce_op)];
}

std::string Converted(const std::string& value, DType from, DType to) {
  return from == to ? value
                    : absl::Substitute("Cast<$0>($1)", TypeOf(to), value);
}

class Writer {
 public:
  Writer(const Kernel& kernel, const LaunchConfig& config, KernelSource& source)
      : kernel_(kernel),
        all_(kernel.instructions),
        config_(config),
        source_(source),
        accesses_(all_.size()),
        numbers_(all_.size()) {
    for (size_t i = 0; i < all_.size(); ++i) {
      const Instruction& each = all_[i];
      std::vector<int64_t>& numbers = source.numbers;
      if (each.access.node >= 0) {
        accesses_[i] = source.accesses.size();
        source.accesses.push_back(&each.access);
      }
      numbers_[i] = numbers.size();
      numbers.insert(numbers.end(), each.immediates.begin(),
                     each.immediates.end());
    }
  }

  void Write() {
    WriteBody();
    std::string& text = source_.text;
    text =
        "#include \"gemops/fuse/cuda/walk.cuh\"\n#include "
        "\"gemops/engines/map/op_group.h\"\n";
    for (size_t i = 0; i < op_groups_.size(); ++i) {
      absl::SubstituteAndAppend(&text, R"(
namespace gemops::lanes::group$0 {
#define GEMOPS_OP_GROUP "$1"
#include "gemops/engines/map/op_group-inl.h"
#undef GEMOPS_OP_GROUP
}
)",
                                i, op_groups_[i]);
    }
    source_.kernel_name = KernelName();
    absl::SubstituteAndAppend(&text, R"(
namespace gemops::fuse {
using Args = Arguments<$0, $1, $2>;

struct Kernel {
template <class Walk>
static __device__ __forceinline__ void Run(Walk& walk) {
$3}
};

extern "C" __global__ void __launch_bounds__($4) $5(const __grid_constant__ Args args) {
  $6
}
}
)",
                              kernel_.rank(), source_.accesses.size(),
                              source_.numbers.size(), body_, Bounds(),
                              source_.kernel_name, Start());
  }

 private:
  // A name that tells a profiler's user which steps it has.
  std::string KernelName() const {
    std::string name = "gemops_fused";
    for (const Instruction& each : all_) {
      const bool is_named = each.opcode == kMap || each.opcode == kReduce ||
                            each.opcode == kGather;
      if (is_named && name.size() < kLongestName) {
        absl::StrAppend(&name, "_", each.name);
      }
    }
    return name;
  }

  // The arguments of __launch_bounds__. Where a row is read again in each pass,
  // several blocks on one multiprocessor hide one another's waits.
  std::string Bounds() const {
    if (kernel_.traversal != Traversal::kRows) {
      return absl::StrCat(cuda::kThreads);
    }
    if (!config_.loops) return absl::StrCat(kMostRowThreads);
    // With three blocks, there are registers for only one input.
    const auto inputs = std::ranges::count_if(all_, [&](const Instruction& i) {
      return i.reads_memory() && !kernel_.IsPerRow(i);
    });
    return absl::StrCat(kMostRowThreads, ", ", inputs == 1 ? 3 : 2);
  }

  std::string Start() const {
    constexpr std::string_view kByTraversal[] = {
        "RunMap<Kernel, $0, $2, $3>(args);",
        "RowWalk<Args, $0, $1, $2, $3> walk(args); Kernel::Run(walk);",
        "ColumnWalk<Args, $0, $1, $2> walk(args); Kernel::Run(walk);"};
    return absl::Substitute(kByTraversal[static_cast<int>(kernel_.traversal)],
                            kernel_.rank(), kernel_.inner_rank, config_.width,
                            config_.packs);
  }

  template <class... Parts>
  void Line(std::string_view format, const Parts&... parts) {
    absl::StrAppend(&body_, "  ", absl::Substitute(format, parts...), "\n");
  }

  // Whether it is a load that waits for no step.
  bool IsEarly(size_t i) const {
    return all_[i].reads_memory() &&
           (all_[i].operands.empty() || IsEarly(all_[i].operands[0]));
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
      return IsEarly(i) && (!config_.loops || kernel_.IsPerRow(all_[i]));
    });
    for (int pass = 0; pass <= kernel_.PassCount(); ++pass) {
      WriteAll([&](size_t i) {
        return kernel_.IsPerRow(all_[i]) && all_[i].stage == pass;
      });
      if (pass < kernel_.PassCount()) WritePass(pass);
    }
    if (std::ranges::count(all_, kGather, &Instruction::opcode) > 0) {
      Line("walk.ReportAnyBadIndex();");
    }
  }

  void WritePass(int pass) {
    std::vector<size_t> reductions;
    bool sums = false;
    for (size_t i = 0; i < all_.size(); ++i) {
      if (all_[i].opcode != kReduce || !kernel_.EndsPass(all_[i], pass)) {
        continue;
      }
      reductions.push_back(i);
      sums |= all_[i].reduce_op == ReduceOp::kSum;
      Line("auto total$0 = walk.template Start<ReduceOp::$1>();", i,
           NameOf(all_[i].reduce_op));
    }
    const std::vector<bool> outside = written_;
    if (config_.loops) {
      // Unless it sums, the order does not matter, so the pass starts at the
      // end that is still in cache.
      Line("for (uint32_t b = 0, n = walk.batches(); b < n; ++b) {");
      Line("walk.Take($0);", sums ? "b" : "n - 1 - b");
    }
    const std::vector<bool> needed = kernel_.NeededIn(pass);
    WriteAll([&](size_t i) { return needed[i]; });
    if (config_.loops) {
      Line("}");
      written_ = outside;
    }
    for (const size_t i : reductions) {
      Line("const auto v$0 = walk.template Finish<$0>(total$0);", i);
      if (all_[i].access.node >= 0) {
        Line("walk.StoreTotals($0, v$1);", accesses_[i], i);
      }
      written_[i] = true;
    }
  }

  void Write(size_t i) {
    const Instruction& own = all_[i];
    const int operand = own.operands.empty() ? 0 : own.operands[0];
    const std::string_view type = TypeOf(own.dtype);
    switch (own.opcode) {
      case kGather:
        return WriteGather(i);
      case kPredicatedLoad:
        return Line(
            "const auto v$0 = walk.template PredicatedLoad<$1, "
            "AccessPattern::$2, $3, $4>($5, $6, v$7);",
            i, type, NameOf(config_.PatternOf(own)), own.varying_axes,
            kernel_.PredicatedAxes(own), accesses_[i], numbers_[i], operand);
      case kLoad:
        return Line(
            "const auto v$0 = walk.template Load<$1, AccessPattern::$2, "
            "$3>($4);",
            i, type, NameOf(config_.PatternOf(own)), own.varying_axes,
            accesses_[i]);
      case kConstant:
        return Line("const auto v$0 = $1;", i, Number(own.dtype, numbers_[i]));
      case kMap:
        return WriteStep(i);
      case kCast:
        return Line("const auto v$0 = Cast<$1>(v$2);", i, type, operand);
      case kReduce:
        return Line("walk.Reduce(total$0, v$1);", i, operand);
      case kStore:
        if (kernel_.IsPerRow(own)) {
          return Line("walk.template StoreOnce<$0>($1, v$2);", own.varying_axes,
                      accesses_[i], operand);
        }
        return Line("walk.template Store<AccessPattern::$0, $1>($2, v$3);",
                    NameOf(config_.PatternOf(own)), own.varying_axes,
                    accesses_[i], operand);
    }
  }

  static std::string Number(DType dtype, size_t index) {
    return absl::Substitute("walk.template Number<$0>($1)", TypeOf(dtype),
                            index);
  }

  void WriteGather(size_t i) {
    const Instruction& load = all_[i];
    Line(
        "const auto v$0 = walk.template Gather<$1, AccessPattern::$2, $3, "
        "$4>($5, "
        "v$6, {$7[0], $8[0], $9});",
        i, TypeOf(load.dtype), NameOf(config_.PatternOf(load)),
        load.varying_axes, (all_[load.operands[0]].varying_axes & 1) != 0,
        accesses_[i], load.operands[0], Number(DType::kInt64, numbers_[i]),
        Number(DType::kInt64, numbers_[i] + 1), load.wraps);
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
      operands.push_back(Number(Widened(arithmetic.dtype), numbers_[i] + p));
    }
    if (arithmetic.divides && !IsFloating(arithmetic.dtype)) {
      Line("walk.CheckDivisor($0);", operands[1]);
    }
    if (std::ranges::count(op_groups_, arithmetic.file) == 0) {
      op_groups_.push_back(arithmetic.file);
    }
    const bool is_quotient = arithmetic.algebra == Algebra::kDivide &&
                             arithmetic.dtype != DType::kFloat64;
    const std::string call = absl::Substitute(
        "$5<lanes::group$0::$1Functor, $2, $3>($4)",
        std::ranges::find(op_groups_, arithmetic.file) - op_groups_.begin(),
        arithmetic.functor, TypeOf(arithmetic.dtype), step.output,
        absl::StrJoin(operands, ", "), is_quotient ? "Divide" : "Step");
    Line("const auto v$0 = $1;", i,
         Converted(call, arithmetic.dtype, step.dtype));
  }

  const Kernel& kernel_;
  const std::vector<Instruction>& all_;
  const LaunchConfig& config_;
  KernelSource& source_;
  // For each instruction, where its access and its first number are among the
  // kernel's arguments.
  std::vector<size_t> accesses_;
  std::vector<size_t> numbers_;
  std::vector<bool> written_;
  std::vector<std::string_view> op_groups_;
  std::string body_;
};

}  // namespace

KernelSource::KernelSource(const Kernel& kernel, const LaunchConfig& config) {
  Writer(kernel, config, *this).Write();
}

}  // namespace gemops::fuse
