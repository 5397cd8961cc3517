#include "tests/reference/by_row.h"

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/reference/formulas.h"
#include "tests/reference/lookup.h"
#include "tests/reference/losses.h"
#include "tests/reference/normalize.h"
#include "tests/reference/product.h"
#include "tests/reference/scan.h"

namespace gemops::reference {
namespace {

using Results = std::vector<Expected>;

// A call's arguments, by position or by name.
class Given {
 public:
  Given(const Op& op, const Argument* arguments)
      : op_(op), arguments_(arguments) {}

  const Operand& operand(int i) const {
    return std::get<Operand>(arguments_[i]);
  }

  template <class T>
  std::optional<T> Named(std::string_view name) const {
    for (size_t i = 0; i < op_.parameter_count; ++i) {
      const T* value = std::get_if<T>(&arguments_[i]);
      if (value != nullptr && op_.parameters()[i].name == name) return *value;
    }
    return std::nullopt;
  }

  double Real(std::string_view name, double otherwise) const {
    const std::optional<Operand> given = Named<Operand>(name);
    return given ? At(given->scalar().view(), {}).as<double>() : otherwise;
  }

  int64_t Integer(std::string_view name, int64_t otherwise) const {
    const std::optional<DimSpan> given = Named<DimSpan>(name);
    return given ? given->front() : otherwise;
  }

  std::vector<View> List(std::string_view name) const {
    const ViewList list = *Named<ViewList>(name);
    std::vector<View> views;
    views.reserve(list.size());
    for (size_t i = 0; i < list.size(); ++i) views.push_back(list[i]);
    return views;
  }

  std::optional<View> Tensor(std::string_view name) const {
    for (size_t i = 0; i < op_.parameter_count; ++i) {
      const Operand* value = std::get_if<Operand>(&arguments_[i]);
      if (value && op_.parameters()[i].name == name) return *value->view();
    }
    return std::nullopt;
  }

 private:
  const Op& op_;
  const Argument* arguments_;
};

Number NumberOf(const Operand& operand) {
  return At(operand.scalar().view(), {});
}

Results OfPointwise(std::string_view name, const Given& given,
                    std::optional<DType> out) {
  if (const UnaryOp* op = FindUnary(name)) {
    return {Unary(*op, given.operand(0), out)};
  }
  if (name == "where") {
    return {Where(given.operand(0), given.operand(1), given.operand(2))};
  }
  if (name == "frexp") {
    return {Mantissa(given.operand(0)), BinaryExponent(given.operand(0))};
  }
  if (const auto alpha = given.Named<Operand>("alpha")) {
    const Scalar factor = name == "sub" ? -alpha->scalar() : alpha->scalar();
    return {
        ScaledSum(given.operand(0), given.operand(1), NumberOf(factor), out)};
  }
  const auto mode = given.Named<std::string_view>("rounding_mode");
  if (const BinaryOp* op = FindBinary(mode ? absl::StrCat(name, "_", *mode)
                                           : std::string(name))) {
    return {Binary(*op, given.operand(0), given.operand(1), out)};
  }
  return {};
}

Results OfReduction(const Op& op, const Given& given,
                    std::optional<DType> out) {
  const std::string_view name = op.name;
  const View& x = *given.operand(0).view();
  const DimSpan dims = given.Named<DimSpan>("dim").value_or(DimSpan());
  const bool keepdim = given.Named<bool>("keepdim").value_or(false);
  const std::optional<DType> dtype = out ? out : given.Named<DType>("dtype");
  const End end = name.ends_with("max") ? End::kGreatest : End::kLeast;
  if (name == "count_nonzero") return {CountNonzero(x, dims)};
  if (name == "any") return {Any(x, dims, keepdim, out)};
  if (name == "all") return {All(x, dims, keepdim, out)};
  if (name == "sum") return {Sum(x, dims, keepdim, dtype)};
  if (name == "mean") return {Mean(x, dims, keepdim, dtype)};
  if (name == "nansum") return {NanSum(x, dims, keepdim, dtype)};
  if (name == "prod") return {Prod(x, dims, keepdim, dtype)};
  if (name == "logsumexp") return {LogSumExp(x, dims, keepdim)};
  if (name == "linalg_vector_norm") {
    return {VectorNorm(x, given.Real("ord", 2), dims, keepdim, dtype)};
  }
  if (name.starts_with("var") || name.starts_with("std")) {
    Results results = {Variance(x, dims, given.Real("correction", 1), keepdim,
                                name.starts_with("std"))};
    if (op.outputs == 2) results.push_back(Mean(x, dims, keepdim));
    return results;
  }
  if (name == "aminmax") {
    return {Extremum(End::kLeast, x, dims, keepdim),
            Extremum(End::kGreatest, x, dims, keepdim)};
  }
  if (name == "argmax" || name == "argmin") {
    return {FirstIndex(end, x, dims, keepdim)};
  }
  if (name != "max" && name != "min" && name != "amax" && name != "amin") {
    return {};
  }
  if (op.outputs == 1) return {Extremum(end, x, dims, keepdim)};
  return {FirstValue(end, x, dims, keepdim), FirstIndex(end, x, dims, keepdim)};
}

// Batch norms only in training, and losses only as plain means.
Results OfNormalization(std::string_view name, const Given& given,
                        Device device) {
  const View& first = *given.operand(0).view();
  const bool is_backward = absl::StrContains(name, "_backward");
  if (name == "cross_entropy") {
    return {MeanClassLoss(first, *given.operand(1).view(), true)};
  }
  if (absl::StrContains(name, "softmax")) {
    const int64_t dim = given.Named<DimSpan>("dim").value().front();
    const bool takes_log = name.starts_with("_log");
    return {is_backward ? SoftmaxBackward(first, *given.operand(1).view(), dim,
                                          takes_log)
                        : Softmax(first, dim, takes_log)};
  }
  if (!absl::StrContains(name, "_norm")) return {};
  const View x = given.Tensor("input").value();
  const auto shape = given.Named<DimSpan>("normalized_shape");
  const auto groups = given.Named<DimSpan>("group");
  const Norm norm = shape    ? Norm::Layer(x.sizes(), shape->size(),
                                           !absl::StrContains(name, "rms"))
                    : groups ? Norm::Group(x.sizes(), groups->front())
                             : Norm::Batch(x.sizes());
  const std::optional<View> weight = given.Tensor("weight");
  if (is_backward) {
    const bool is_batch = !shape && !groups;
    return norm.Backward(
        first, x, given.Tensor(is_batch ? "save_mean" : "mean"),
        given.Tensor(is_batch ? "save_invstd" : "rstd").value(), weight);
  }
  // The dtype of the statistics is PyTorch's habit.
  const bool are_wide =
      IsHalf(x.dtype()) && (!norm.centers || (!device.is_cpu() && !groups));
  const DType wide = IsHalf(x.dtype()) ? DType::kFloat32 : x.dtype();
  return norm.Forward(x, weight, given.Tensor("bias"),
                      given.Real("eps", FormatOf(wide).epsilon()),
                      are_wide ? wide : weight.value_or(x).dtype());
}

Results OfMove(std::string_view name, const Given& given) {
  const View& x = *given.operand(0).view();
  const auto dims = [&](std::string_view which) {
    return given.Named<DimSpan>(which).value_or(DimSpan());
  };
  if (name == "copy_") return {Copy(*given.operand(1).view(), x.dtype())};
  if (name == "fill_") {
    return {Fill(NumberOf(given.operand(1)), x.dtype(), x.sizes())};
  }
  if (name == "zero_") return {Fill(0, x.dtype(), x.sizes())};
  if (name == "flip") return {Flip(x, dims("dims"))};
  if (name == "roll") return {Roll(x, dims("shifts"), dims("dims"))};
  if (name == "constant_pad_nd") {
    return {Pad(x, dims("pad"), NumberOf(given.operand(2)))};
  }
  if (name != "tril" && name != "triu") return {};
  return {Triangle(x, name == "triu", dims("diagonal").front())};
}

Results OfShapeOp(std::string_view name, const Given& given,
                  std::optional<DType> out) {
  const std::optional<DType> dtype = out ? out : given.Named<DType>("dtype");
  if (name == "copy") {
    const View& source = *given.operand(0).view();
    return {Copy(source, dtype.value_or(source.dtype()))};
  }
  if (name == "fill") {
    return {Fill(NumberOf(given.operand(0)), dtype.value_or(DType::kFloat32),
                 given.Named<DimSpan>("size").value_or(DimSpan()))};
  }
  if (name == "arange") {
    return {Arange(NumberOf(given.Named<Operand>("start").value_or(0)),
                   NumberOf(given.operand(1)),
                   NumberOf(given.Named<Operand>("step").value_or(1)), out)};
  }
  if (name != "cat" && name != "stack") return OfMove(name, given);
  return {(name == "cat" ? Cat : Stack)(given.List("inputs"),
                                        given.Integer("dim", 0), out)};
}

// Of the ops that write, only those that add.
Results OfLookup(std::string_view name, const Given& given) {
  const View& x = *given.operand(0).view();
  if (name == "index") {
    const DimSpan dims = given.Named<DimSpan>("dims").value_or(DimSpan());
    return {Picked(x, Picks::ByMany(x.sizes(), given.List("indices"), dims))};
  }
  if (name == "embedding") {
    return {Picked(x, Picks::Rows(x.sizes(), *given.Tensor("indices")))};
  }
  if (name == "embedding_dense_backward") {
    return {EmbeddingBackward(
        x, *given.Tensor("indices"), given.Integer("num_weights", 0),
        given.Integer("padding_idx", -1),
        given.Named<bool>("scale_grad_by_freq").value_or(false))};
  }
  const bool reads = name == "gather" || name == "index_select";
  if (!reads && !name.ends_with("_add")) return {};
  const int64_t dim = given.Integer("dim", 0);
  const View index = *given.Tensor("index");
  const Picks picks = name.starts_with("index")
                          ? Picks::Slices(x.sizes(), dim, index)
                          : Picks::Elements(dim, index);
  if (reads) return {Picked(x, picks)};
  return {Written(x, picks, given.operand(3), Combine::kSum,
                  /*includes_self=*/true,
                  NumberOf(given.Named<Operand>("alpha").value_or(1)))};
}

Results OfScan(std::string_view name, const Given& given) {
  const View& x = *given.operand(0).view();
  const int64_t dim = given.Integer("dim", -1);
  if (name == "cumsum") return {Cumsum(x, dim, given.Named<DType>("dtype"))};
  if (name == "cumprod") return {Cumprod(x, dim, given.Named<DType>("dtype"))};
  if (name == "logcumsumexp") return {Logcumsumexp(x, dim)};
  if (name == "cummax") return RunningExtremum(End::kGreatest, x, dim);
  if (name == "cummin") return RunningExtremum(End::kLeast, x, dim);
  if (name == "topk") {
    return Sorted(x, dim, given.Named<bool>("largest").value_or(true),
                  given.Integer("k", 0));
  }
  const Results sorted =
      Sorted(x, dim, given.Named<bool>("descending").value_or(false));
  return name == "sort" ? sorted : Results{sorted[1]};
}

Results OfProduct(std::string_view name, const Given& given) {
  const View input = *given.operand(0).view();
  const View second = *given.operand(1).view();
  const auto columns = [](const View& view) {
    return Same(*view.Transpose(0, 1));
  };
  if (name == "mm") return {Linear(input, columns(second), std::nullopt)};
  if (name == "mv") return {Linear(second, Same(input), std::nullopt)};
  if (name == "addmm") {
    return {Linear(second, columns(*given.Tensor("mat2")), input)};
  }
  if (name == "linear") {
    return {Linear(input, Same(second), given.Tensor("bias"))};
  }
  if (name == "quantized_linear") {
    const Expected weight =
        Dequantized(second, *given.Tensor("scales"), input.dtype(),
                    given.Integer("zero_point", 0),
                    given.Named<std::string_view>("packing"));
    return {Linear(input, weight, given.Tensor("bias"))};
  }
  if (name != "attention") return {};
  const std::optional<Operand> scale = given.Named<Operand>("scale");
  return {Attention(
      input, second, *given.Tensor("values"), given.Tensor("mask"),
      given.Named<bool>("is_causal").value_or(false),
      scale ? std::optional(NumberOf(*scale).as<double>()) : std::nullopt)};
}

Results OfBinaryLoss(std::string_view name, const Given& given) {
  if (!name.starts_with("binary_cross_entropy")) return {};
  const BinaryLoss loss = {*given.Tensor("input"), *given.Tensor("target"),
                           given.Tensor("weight"),
                           given.Integer("reduction", 1)};
  if (const auto grad = given.Tensor("grad")) return {loss.Gradient(*grad)};
  return {name.ends_with("logits") ? loss.OfLogits(given.Tensor("pos_weight"))
                                   : loss.OfProbabilities()};
}

Results OfPreluBackward(const Op& op, const Argument* arguments) {
  const auto of_a = [](const Real* x) -> Value {
    return x[1] > 0 ? x[0] : x[0] * x[2];
  };
  const auto of_weight = [](const Real* x) -> Value {
    return x[1] > 0 ? 0 : x[0] * x[1];
  };
  return {ByFormula({op.name, of_a, 1}, op, arguments, std::nullopt),
          ByFormula({op.name, of_weight, 1}, op, arguments, std::nullopt)};
}

}  // namespace

Results ExpectedOf(const Op& op, const Argument* arguments,
                   std::optional<DType> out, Device device) {
  const Given given(op, arguments);
  if (const Formula* formula = FindFormula(op.name)) {
    return {ByFormula(*formula, op, arguments, out)};
  }
  if (op.name == "_prelu_kernel_backward") {
    return OfPreluBackward(op, arguments);
  }
  switch (op.facts.family) {
    case Family::kIndex:
      return OfLookup(op.name, given);
    case Family::kScan:
      return OfScan(op.name, given);
    case Family::kProduct:
      return OfProduct(op.name, given);
    case Family::kLoss:
      return OfBinaryLoss(op.name, given);
    case Family::kOptimize:
    case Family::kWindow:
      return {};
    case Family::kPointwise:
      return OfPointwise(op.name, given, out);
    case Family::kNormalize:
      return OfNormalization(op.name, given, device);
    case Family::kReduce:
      if (op.name.starts_with("_foreach_")) return {};
      return OfReduction(op, given, out);
    default:
      return OfShapeOp(op.name, given, out);
  }
}

}  // namespace gemops::reference
