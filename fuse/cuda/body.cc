#include "gemops/fuse/cuda/body.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "gemops/ops/promote.h"

namespace gemops::fuse {
namespace {

using enum Opcode;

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

// A predicated load's begin and size along each axis, within that axis.
void AppendWindows(const Kernel& kernel, const Instruction& load,
                   std::vector<int64_t>& numbers) {
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    const int64_t size = kernel.sizes[axis];
    const Window window = WindowOf(load, axis);
    const int64_t begin = std::clamp<int64_t>(window.begin, 0, size);
    numbers.push_back(begin);
    numbers.push_back(std::clamp(window.end, begin, size) - begin);
  }
}

class Writer {
 public:
  Writer(const Kernel& kernel, const LaunchConfig& config,
         const Products* products, std::vector<std::string_view>& op_groups,
         KernelBody& body)
      : kernel_(kernel),
        all_(kernel.instructions),
        config_(config),
        products_(products),
        op_groups_(op_groups),
        body_(body),
        accesses_(all_.size()),
        numbers_(all_.size()) {
    for (size_t i = 0; i < all_.size(); ++i) {
      const Instruction& each = all_[i];
      std::vector<int64_t>& numbers = body.numbers;
      if (each.has_access() && ProductOf(each) < 0) {
        accesses_[i] = body.accesses.size();
        body.accesses.push_back(&each.access);
      }
      numbers_[i] = numbers.size();
      if (each.opcode == kPredicatedLoad) {
        AppendWindows(kernel, each, numbers);
      } else {
        numbers.insert(numbers.end(), each.immediates.begin(),
                       each.immediates.end());
      }
    }
  }

  void WriteBody() {
    written_.resize(all_.size());
    if (kernel_.column_piece > 0) {
      ForEachColumnSum("auto total$0 = walk.StartColumns();");
      Line("for (uint32_t r = 0, n = walk.rounds(); r < n; ++r) {");
      Line("walk.TakeRow(r);");
      WritePasses();
      Line("}");
      ForEachColumnSum("walk.StoreColumns($1, total$0);");
    } else {
      WritePasses();
    }
    if (std::ranges::count(all_, kGather, &Instruction::opcode) > 0) {
      Line("walk.ReportAnyBadIndex();");
    }
  }

 private:
  // Writes a line for each, given its number and that of its access.
  void ForEachColumnSum(std::string_view format) {
    for (size_t i = 0; i < all_.size(); ++i) {
      if (all_[i].sums_columns) Line(format, i, accesses_[i]);
    }
  }

  void WritePasses() {
    WriteAll([&](size_t i) {
      return IsEarly(i) && (!config_.loops || kernel_.IsPerRow(all_[i]));
    });
    for (int pass = 0; pass <= kernel_.PassCount(); ++pass) {
      WriteAll([&](size_t i) {
        return kernel_.IsPerRow(all_[i]) && all_[i].stage == pass;
      });
      if (pass < kernel_.PassCount()) WritePass(pass);
    }
  }

  int ProductOf(const Instruction& load) const {
    return products_ != nullptr ? products_->ReadBy(load) : -1;
  }

  template <class... Parts>
  void Line(std::string_view format, const Parts&... parts) {
    absl::StrAppend(&body_.text, "  ", absl::Substitute(format, parts...),
                    "\n");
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

  void WritePass(int pass) {
    std::vector<size_t> reductions;
    bool sums = false;
    for (size_t i = 0; i < all_.size(); ++i) {
      if (all_[i].opcode != kReduce || all_[i].sums_columns ||
          !kernel_.EndsPass(all_[i], pass)) {
        continue;
      }
      reductions.push_back(i);
      sums |= all_[i].reduce_op == ReduceOp::kSum;
      Line("auto total$0 = walk.template Start<$1, ReduceOp::$2>();", i,
           TypeOf(all_[i].dtype), NameOf(all_[i].reduce_op));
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
        if (const int product = ProductOf(own); product >= 0) {
          return Line("const auto v$0 = walk.template Result<$1>($2);", i, type,
                      product);
        }
        return Line(
            "const auto v$0 = walk.template Load<$1, AccessPattern::$2, "
            "$3>($4);",
            i, type, NameOf(config_.PatternOf(own)), own.varying_axes,
            accesses_[i]);
      case kIndex:
        return Line(
            "const auto v$0 = walk.template Index<$1, AccessPattern::$2, "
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
        return Line("walk.$2(total$0, v$1);", i, operand,
                    own.sums_columns ? "AddToColumns" : "Reduce");
      case kStore:
        if (products_ != nullptr && &own == products_->StoreOfInput(kernel_)) {
          Line("walk.KeepAsInput(v$0);", operand);
        }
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
  const Products* const products_;
  std::vector<std::string_view>& op_groups_;
  KernelBody& body_;
  // For each instruction, where its access and its first number are among the
  // kernel's arguments.
  std::vector<size_t> accesses_;
  std::vector<size_t> numbers_;
  std::vector<bool> written_;
};

}  // namespace

std::string_view TypeOf(DType dtype) {
  constexpr std::string_view kTypes[] = {
#define GEMOPS_ROW(dtype, T, ...) #T,
      GEMOPS_FOR_EACH_DTYPE(GEMOPS_ROW)
#undef GEMOPS_ROW
  };
  return kTypes[static_cast<int>(dtype)];
}

KernelBody::KernelBody(const Kernel& kernel, const LaunchConfig& config,
                       const Products* products,
                       std::vector<std::string_view>& op_groups)
    : rank(kernel.rank()) {
  Writer(kernel, config, products, op_groups, *this).WriteBody();
}

}  // namespace gemops::fuse
