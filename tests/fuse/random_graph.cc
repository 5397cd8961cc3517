#include "tests/fuse/random_graph.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/gemops.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/table/table.h"

namespace gemops::test {
namespace {

using fuse::Apply;
using fuse::Expr;

// A step whose result has more elements is left out.
constexpr int64_t kMostElements = 200000;

// Widens `sizes`, whose innermost dim comes first, to their broadcast with
// `view`.
void BroadcastWith(const View& view, Dims& sizes) {
  sizes.resize(std::max<size_t>(sizes.size(), view.rank()), 1);
  for (int i = 0; i < view.rank(); ++i) {
    if (sizes[i] == 1) sizes[i] = view.sizes()[view.rank() - 1 - i];
  }
}

Expr ListOf(DimSpan dims) { return Apply("list", {dims.begin(), dims.end()}); }

std::vector<const Op*> PointwiseOps() {
  std::vector<const Op*> ops;
  for (const Op* op : AllOps()) {
    // These would show the sign of a NaN, which is unspecified.
    const bool shows_sign = op->name == "copysign" || op->name == "signbit";
    if (op->facts.family == Family::kPointwise && !shows_sign) {
      ops.push_back(op);
    }
  }
  return ops;
}

Tensor Dense(const Stream& stream, const View& view) {
  return *ToHost(stream, *Copy(stream, view));
}

}  // namespace

Uploaded::Uploaded(const Stream& stream, const Array& array)
    : bytes_(*ToDevice(stream, array.bytes())), view_(array.ViewOver(bytes_)) {}

absl::Status CheckSameBits(const Stream& stream, const View& expected,
                           const View& actual) {
  const Tensor a = Dense(stream, expected);
  const Tensor b = Dense(stream, actual);
  if (a.dtype() != b.dtype() || a.sizes() != b.sizes()) {
    return absl::InternalError(
        absl::StrCat("got ", View(b), ", not ", View(a)));
  }
  const Tensor real_a = *Copy(Stream(), *Copy(Stream(), a, kFloat32), kFloat64);
  const Tensor real_b = *Copy(Stream(), *Copy(Stream(), b, kFloat32), kFloat64);
  const int size = SizeOf(a.dtype());
  for (int64_t i = 0; i < a.numel(); ++i) {
    const double x = real_a.data<double>()[i];
    const double y = real_b.data<double>()[i];
    const bool is_same =
        a.dtype() == kBool
            ? x == y
            : std::memcmp(static_cast<char*>(a.data()) + i * size,
                          static_cast<char*>(b.data()) + i * size, size) == 0;
    if (is_same || (std::isnan(x) && std::isnan(y))) continue;
    return absl::InternalError(absl::StrCat("element ", i, " of ", a.dtype(),
                                            DimsToString(a.sizes()), " is ", y,
                                            ", not ", x));
  }
  return absl::OkStatus();
}

int64_t GraphCount(int64_t usual) {
  const char* wanted = std::getenv("GEMOPS_FUSED_GRAPHS");
  return wanted != nullptr ? std::stoll(wanted) : usual;
}

RandomGraph::RandomGraph(const Stream& stream, uint64_t seed)
    : RandomGraph(stream, Generator(seed)) {
  Dims sizes = random_.Sizes(static_cast<int>(random_.Between(0, 4)),
                             random_.OneIn(6) ? 60000 : 3000);
  // Whole vectors take other paths.
  if (!sizes.empty() && random_.OneIn(2)) {
    sizes.back() = (sizes.back() + 7) / 8 * 8;
  }
  const DType usual = random_.Pick(std::array{kFloat32, kBFloat16, kFloat16});
  for (int64_t left = random_.Between(1, 4); left > 0; --left) {
    Dims own = sizes;
    for (int64_t& size : own) {
      size = !arrays_.empty() && random_.OneIn(5) ? 1 : size;
    }
    AddInput(random_.OneIn(4) ? random_.Pick(kAllDTypes) : usual,
             random_.OneIn(2) ? Arrange(own) : random_.InputLayout(own),
             random_.Pick(std::array{Mix::kSmall, Mix::kOrdinary, Mix::kWild}));
  }
  const std::vector<const Op*> ops = PointwiseOps();
  constexpr const char* kCommon[] = {"add", "mul", "sub", "div", "where", "lt"};
  const int64_t steps = random_.Between(1, random_.OneIn(30) ? 200 : 16);
  for (int64_t step = 0; step < steps; ++step) {
    const int a = PickValue();
    const int64_t kind = random_.Between(0, 18);
    if (kind < 5) {
      AddOp(*FindOp(random_.Pick(kCommon)), a);
    } else if (kind < 9) {
      AddOp(*random_.Pick(ops), a);
    } else if (kind < 12) {
      AddView(a);
    } else if (kind < 13) {
      AddCat(a);
    } else if (kind < 15) {
      AddReduction(a);
    } else if (kind < 16) {
      AddGather(a);
    } else if (kind < 18) {
      AddPadOrRoll(a);
    } else {
      AddCast(a, random_.OneIn(8) ? kFloat8E4M3FN : random_.Pick(kAllDTypes));
    }
  }
  for (int64_t left = random_.Between(0, 3); left > 0; --left) {
    results_.push_back(PickValue());
  }
  Finish();
}

std::optional<RandomGraph> RandomGraph::Around(const Stream& stream,
                                               const Op& op, DType dtype) {
  RandomGraph graph(stream, Generator(static_cast<uint64_t>(dtype)));
  graph.AddInput(kBool, Arrange({6, 1}), Mix::kSmall);
  graph.AddInput(dtype, Arrange({6, 400}), Mix::kOrdinary);  // For glu.
  graph.AddInput(dtype, Arrange({6, 200}), Mix::kOrdinary);
  const int a = graph.AddInput(dtype, Arrange({6, 200}), Mix::kWild);
  int result = -1;
  for (int tries = 0; tries < 100 && result < 0; ++tries) {
    result = graph.AddOp(op, a);
  }
  if (result < 0) return std::nullopt;
  graph.results_.push_back(result);
  graph.AddCast(result, dtype == kFloat64 ? kInt32 : kFloat64);
  graph.Finish();
  return graph;
}

void RandomGraph::Finish() {
  results_.push_back(static_cast<int>(known_.size()) - 1);
  fused_.emplace(arrays_.size(),
                 [&](absl::Span<const Expr> inputs) { return Body(inputs); });
}

Expr RandomGraph::Body(absl::Span<const Expr> inputs) const {
  Exprs values(inputs.begin(), inputs.end());
  while (values.size() < known_.size()) {
    values.push_back(known_[values.size()].recipe(values));
  }
  Exprs results;
  for (const int result : results_) results.push_back(values[result]);
  return Apply("list", results);
}

std::vector<Operand> RandomGraph::Inputs() const {
  std::vector<Operand> inputs;
  inputs.reserve(inputs_.size());
  for (const Uploaded& input : inputs_) inputs.emplace_back(input.view());
  return inputs;
}

int RandomGraph::PickValue() {
  const int64_t last = std::ssize(known_) - 1;
  return static_cast<int>(random_.Between(
      random_.OneIn(3) ? 0 : std::max<int64_t>(last - 2, 0), last));
}

int RandomGraph::AddInput(DType dtype, const Layout& layout, Mix mix) {
  const Array& array = arrays_.emplace_back(random_.Data(dtype, layout, mix));
  return Add(View(inputs_.emplace_back(stream_, array).view()), "input",
             nullptr);
}

int RandomGraph::Add(absl::StatusOr<View> view, const std::string& name,
                     Recipe recipe) {
  if (!view.ok()) return -1;
  absl::StrAppend(&story_, "\n%", known_.size(), " = ", name, ": ",
                  view->dtype(), DimsToString(view->sizes()),
                  DimsToString(view->strides()));
  known_.push_back({*view, std::move(recipe)});
  return static_cast<int>(known_.size()) - 1;
}

int RandomGraph::Add(absl::StatusOr<Tensor> tensor, const std::string& name,
                     Recipe recipe) {
  // A GPU reports a zero divisor only now.
  if (!stream_.Synchronize().ok() || !tensor.ok() ||
      tensor->numel() > kMostElements) {
    return -1;
  }
  const Tensor& kept = tensors_.emplace_back(*std::move(tensor));
  return Add(absl::StatusOr<View>(View(kept)), name, std::move(recipe));
}

int RandomGraph::AddOp(const Op& op, int first) {
  using enum Parameter::Type;
  constexpr int64_t kLastDim[] = {-1};
  std::vector<Argument> arguments;
  std::vector<Recipe> recipes;
  std::string name(op.name);
  bool has_first = false;
  Dims broadcast;
  for (const Parameter& parameter : op.parameters()) {
    const Parameter::Type type = parameter.type;
    const auto constant = [&](Argument argument, const Expr& expr) {
      arguments.push_back(argument);
      recipes.emplace_back([expr](const Exprs&) { return expr; });
    };
    const bool is_operand =
        type == kTensor || type == kOperand || type == kCondition;
    if (type == kInt) {
      constant(DimSpan(kLastDim), -1);
    } else if ((parameter.has_default && random_.OneIn(2)) || type == kFlag) {
      constant({}, {});
    } else if (type == kWord) {
      const char* word = op.name == "div" ? "floor" : "tanh";
      constant(std::string_view(word), word);
    } else if (!is_operand ||
               (type == kOperand && has_first && random_.OneIn(3))) {
      const Scalar number = random_.OneIn(2)
                                ? Scalar(random_.Between(-1, 3))
                                : Scalar(0.7 * random_.Between(-2, 4));
      absl::StrAppend(&name, " ", number.view());
      constant(Operand(number), number);
    } else {
      int value = has_first || type == kCondition ? PickValue() : first;
      for (int i = 0; type == kCondition && i < std::ssize(known_); ++i) {
        if (known_[i].view.dtype() == kBool) value = i;
      }
      has_first |= type != kCondition;
      absl::StrAppend(&name, " %", value);
      arguments.emplace_back(Operand(known_[value].view));
      BroadcastWith(known_[value].view, broadcast);
      recipes.emplace_back(
          [value](const Exprs& values) { return values[value]; });
    }
  }

  const size_t wanted =
      random_.Between(0, static_cast<int64_t>(op.outputs) - 1);
  // A long column by a long row would take gigabytes before Add() saw it. The
  // bound is doubled since glu halves its input.
  const int64_t elements = std::reduce(broadcast.begin(), broadcast.end(),
                                       int64_t{1}, std::multiplies<>());
  if (elements > 2 * kMostElements) return -1;
  auto both =
      internal::IntoNewPair(stream_, [&](const Output& a, const Output& b) {
        const Output outputs[] = {a, b};
        return op.run(stream_, arguments.data(), outputs);
      });
  if (!both.ok()) {
    return Add(absl::StatusOr<Tensor>(both.status()), name, nullptr);
  }
  const int added = Add(absl::StatusOr<Tensor>(std::move(
                            wanted == 0 ? both->first : both->second)),
                        name, [=, &op](const Exprs& values) {
                          Exprs given;
                          for (const Recipe& recipe : recipes) {
                            given.push_back(recipe(values));
                          }
                          const Expr result = Apply(op.name, given);
                          return op.outputs == 2 ? result[wanted] : result;
                        });
  if (added >= 0) known_.back().is_pointwise = true;
  return added;
}

int RandomGraph::AddView(int a) {
  const View& view = known_[a].view;
  if (view.rank() == 0) return -1;
  const int64_t dim = random_.Between(0, view.rank() - 1);
  const int64_t size = view.sizes()[dim];
  Dims sizes(view.sizes().begin(), view.sizes().end());
  const auto add = [&](absl::StatusOr<View> result, const char* step,
                       const Exprs& rest) {
    return Add(std::move(result), absl::StrCat(step, " %", a),
               [=](const Exprs& values) {
                 Exprs all = {values[a]};
                 all.insert(all.end(), rest.begin(), rest.end());
                 return Apply(step, all);
               });
  };
  switch (random_.Between(0, 5)) {
    case 0:
      return add(view.Transpose(dim, -1), "transpose", {dim, -1});
    case 1: {
      const int64_t start =
          random_.OneIn(2) ? size / 2 : random_.Between(0, size / 3);
      const int64_t step = random_.OneIn(3) ? 2 : 1;
      return add(view.Slice(dim, start, size, step), "slice",
                 {dim, start, size, step});
    }
    case 2:
      return add(view.Flip(dim), "flip", {dim});
    case 3:
      sizes.insert(sizes.begin(), random_.Between(1, 3));
      return add(view.Expand(sizes), "expand", {ListOf(sizes)});
    case 4: {
      const int64_t factor = std::gcd<int64_t>(size, random_.Between(2, 12));
      sizes[dim] /= factor;
      sizes.insert(sizes.begin() + dim + random_.Between(0, 1), factor);
      return add(view.Reshape(sizes), "reshape", {ListOf(sizes)});
    }
    default:
      if (random_.OneIn(2)) {
        std::swap(sizes[dim], sizes.back());
      } else if (dim > 0) {
        sizes[dim - 1] *= size;
        sizes.erase(sizes.begin() + dim);
      }
      return add(view.Reshape(sizes), "reshape", {ListOf(sizes)});
  }
}

int RandomGraph::AddPadOrRoll(int a) {
  const View& view = known_[a].view;
  if (view.rank() == 0) return -1;
  Dims widths;
  Dims dims;
  for (int64_t left = random_.Between(1, view.rank()); left > 0; --left) {
    dims.push_back(random_.Between(0, view.rank() - 1));
    widths.push_back(random_.OneIn(3) ? 8 : random_.Between(-2, 3));
  }
  const std::string how =
      absl::StrCat(" %", a, " by ", DimsToString(widths), DimsToString(dims));
  if (random_.OneIn(2)) {
    return Add(Roll(stream_, view, widths, dims), "roll" + how,
               [=](const Exprs& values) {
                 return Apply("roll",
                              {values[a], ListOf(widths), ListOf(dims)});
               });
  }
  // A pad has two widths for each dim.
  widths.insert(widths.end(), dims.begin(), dims.end());
  // Padding many short dims would take gigabytes before Add() saw the result.
  double elements = 1;
  for (int64_t i = 0; i < view.rank(); ++i) {
    const int64_t added =
        i < std::ssize(dims) ? widths[2 * i] + widths[2 * i + 1] : 0;
    elements *= static_cast<double>(view.sizes()[view.rank() - 1 - i] + added);
  }
  if (elements > kMostElements) return -1;
  return Add(ConstantPadNd(stream_, view, widths, 3), "pad" + how,
             [=](const Exprs& values) {
               return Apply("constant_pad_nd", {values[a], ListOf(widths), 3});
             });
}

int RandomGraph::AddCat(int a) {
  const View& view = known_[a].view;
  if (view.rank() == 0) return -1;
  const int64_t dim = random_.Between(0, view.rank() - 1);
  const int b = PickValue();
  if (random_.OneIn(2)) {
    return Add(Cat(stream_, {view, known_[b].view}, dim),
               absl::StrCat("cat %", a, " %", b), [=](const Exprs& values) {
                 return fuse::Cat({values[a], values[b]}, dim);
               });
  }
  // A rotation, which keeps the sizes.
  const int64_t size = view.sizes()[dim];
  const int64_t seam = random_.OneIn(2) ? size / 2 : random_.Between(0, size);
  return Add(
      Cat(stream_, {*view.Slice(dim, seam, size), *view.Slice(dim, 0, seam)},
          dim),
      absl::StrCat("rotate %", a, " at ", seam, " of dim ", dim),
      [=](const Exprs& values) {
        return fuse::Cat(
            {Slice(values[a], dim, seam, size), Slice(values[a], dim, 0, seam)},
            dim);
      });
}

int RandomGraph::AddReduction(int a) {
  const View& view = known_[a].view;
  Dims dims;
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (random_.OneIn(dim + 1 == view.rank() ? 2 : 3)) dims.push_back(dim);
  }
  const bool keepdim = !random_.OneIn(4);
  const std::string name =
      random_.Pick(std::array{"sum", "mean", "amax", "amin"});
  const bool adds = name == "sum" || name == "mean";
  // Small whole numbers add exactly, and adding 0 settles the sign of a zero.
  const auto unfused = [&]() -> absl::StatusOr<Tensor> {
    if (!adds) {
      GEMOPS_DECLARE_OR_RETURN(plain, gemops::Add(stream_, view, 0));
      return name == "amax" ? Amax(stream_, plain, dims, keepdim)
                            : Amin(stream_, plain, dims, keepdim);
    }
    GEMOPS_DECLARE_OR_RETURN(finite, NanToNum(stream_, view));
    GEMOPS_DECLARE_OR_RETURN(small, Clamp(stream_, finite, 0, 3));
    GEMOPS_DECLARE_OR_RETURN(whole, Round(stream_, small));
    return name == "sum" ? Sum(stream_, whole, dims, keepdim)
                         : Mean(stream_, whole, dims, keepdim);
  };
  return Add(unfused(),
             absl::StrCat(name, " %", a, " over ", DimsToString(dims)),
             [=](const Exprs& values) {
               const Expr x =
                   adds ? Apply("round",
                                {Clamp(Apply("nan_to_num", {values[a]}), 0, 3)})
                        : values[a] + 0;
               return Apply(name, {x, ListOf(dims), keepdim});
             });
}

// Its index is made from another value.
int RandomGraph::AddGather(int a) {
  const View& view = known_[a].view;
  if (view.rank() == 0 || view.numel() == 0) return -1;
  const int64_t dim = random_.Between(0, view.rank() - 1);
  const int64_t size = view.sizes()[dim];
  const int64_t factor = random_.Between(1, 9);
  const int b = PickValue();
  const bool takes_slices = random_.OneIn(2);
  const auto unfused = [&]() -> absl::StatusOr<Tensor> {
    GEMOPS_DECLARE_OR_RETURN(whole, Copy(stream_, known_[b].view, kInt32));
    GEMOPS_DECLARE_OR_RETURN(spread, Mul(stream_, whole, factor));
    GEMOPS_DECLARE_OR_RETURN(index, Remainder(stream_, spread, size));
    if (index.numel() * view.numel() / size > kMostElements) {
      return absl::ResourceExhaustedError("too large");
    }
    return takes_slices ? Index(stream_, view, {index}, {dim})
                        : Gather(stream_, view, dim, index);
  };
  return Add(
      unfused(),
      absl::StrCat(takes_slices ? "index %" : "gather %", a, " by %", b,
                   " along ", dim),
      [=](const Exprs& values) {
        // As Copy() above: the index's layout decides the result's.
        const Expr whole = Apply("copy", {values[b], kInt32, "row_major"});
        const Expr index = Apply("remainder", {whole * factor, size});
        return takes_slices ? Apply("index", {values[a], Apply("list", {index}),
                                              ListOf({dim})})
                            : Gather(values[a], dim, index);
      });
}

int RandomGraph::AddCast(int a, DType dtype) {
  return Add(Copy(stream_, known_[a].view, dtype), absl::StrCat("copy %", a),
             [=](const Exprs& values) {
               return Apply("copy", {values[a], dtype, "row_major"});
             });
}

absl::Status RandomGraph::Check() const {
  const auto check = [&]() -> absl::Status {
    GEMOPS_DECLARE_OR_RETURN(results, (*fused_)(stream_, Inputs()));
    GEMOPS_RETURN_IF_ERROR(stream_.Synchronize());
    for (size_t i = 0; i < results.size(); ++i) {
      const Known& expected = known_[results_[i]];
      GEMOPS_RETURN_IF_ERROR(CheckSameBits(stream_, expected.view, results[i]));
      if (expected.is_pointwise && results[i].numel() > 1 &&
          !IsSameView(
              View(nullptr, kBool, results[i].sizes(), results[i].strides()),
              View(nullptr, kBool, expected.view.sizes(),
                   expected.view.strides()))) {
        return absl::InternalError(absl::StrCat(
            "result ", i, " has strides ", DimsToString(results[i].strides())));
      }
    }

    std::deque<Uploaded> copies;
    std::vector<Operand> inputs;
    std::vector<MutableView> outs(results.begin(), results.end());
    for (const Array& array : arrays_) {
      const MutableView& view = copies.emplace_back(stream_, array).view();
      inputs.emplace_back(view);
      for (size_t i = 0; i < outs.size() && !OverlapsItself(view); ++i) {
        if (outs[i].data() != results[i].data() ||
            outs[i].dtype() != view.dtype() ||
            outs[i].sizes() != view.sizes()) {
          continue;
        }
        outs[i] = view;
        break;
      }
    }
    GEMOPS_RETURN_IF_ERROR(fused_->Into(
        stream_, inputs, std::vector<Output>(outs.begin(), outs.end())));
    for (size_t i = 0; i < outs.size(); ++i) {
      GEMOPS_RETURN_IF_ERROR(
          CheckSameBits(stream_, known_[results_[i]].view, outs[i]));
    }
    return absl::OkStatus();
  };
  absl::Status status = check();
  if (status.ok()) return status;
  return absl::InternalError(absl::StrCat(
      status.message(), story_,
      "\nresults: ", DimsToString(Dims(results_.begin(), results_.end())), "\n",
      fused_->Explain(stream_, Inputs()).value_or("")));
}

}  // namespace gemops::test
