#include "gemops/fuse/trace.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/fuse/tracer.h"
#include "gemops/fuse/views.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"

namespace gemops::fuse {
namespace {

using Result = absl::StatusOr<Value>;

// copy(a, [dtype], [layout]): as PyTorch's `to` with copy=True.
Result CopyStep(Tracer& tracer, const Given& given) {
  const View& a = given.tensor();
  const std::string layout =
      given.has(2) ? *given[2].As<std::string>() : "like";
  TensorSpec spec =
      layout == "like" ? SpecLike(a) : RowMajorSpec(a.dtype(), a.sizes());
  if (layout == "channels_last" && (a.rank() == 4 || a.rank() == 5)) {
    spec.strides = DenseStrides(a.sizes(), ChannelsLastOrder(a.rank()));
  } else if (layout != "like" && layout != "row_major") {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no layout '", layout, "' of rank ", a.rank()));
  }
  spec.dtype = given.dtype(1, a.dtype());
  return Value(tracer.Copy(a, std::move(spec)));
}

// copy_like(a, b): `b`, with the dtype, sizes and layout of `a`.
Result CopyLikeStep(Tracer& tracer, const Given& given) {
  GEMOPS_RETURN_IF_ERROR(
      given.tensor(1).Expand(given.tensor().sizes()).status());
  return Value(tracer.Copy(given.tensor(1), SpecLike(given.tensor())));
}

Result CastStep(Tracer& tracer, const Given& given) {
  return Value(tracer.Cast(given.tensor(), given.dtype(1, DType::kFloat32)));
}

Result WidenStep(Tracer& tracer, const Given& given) {
  const View& a = given.tensor();
  if (IsFloating(a.dtype())) return Value(tracer.Cast(a, Widened(a.dtype())));
  return absl::UnimplementedError(
      absl::StrCat("not implemented for ", a.dtype()));
}

Result ReshapeStep(Tracer& tracer, const Given& given) {
  const View& a = given.tensor();
  absl::StatusOr<View> view = a.Reshape(given.dims(1));
  if (!view.ok()) {
    view = tracer.Copy(a, RowMajorSpec(a.dtype(), a.sizes()))
               .Reshape(given.dims(1));
  }
  GEMOPS_RETURN_IF_ERROR(view.status());
  return Value(*view);
}

Result Filled(Tracer& tracer, const Value& value, TensorSpec spec) {
  const Scalar& number = *value.As<Scalar>();
  GEMOPS_RETURN_IF_ERROR(CheckFits("value", number, spec.dtype));
  return Value(tracer.Fill(number.view(), std::move(spec)));
}

// fill(value, sizes, [dtype])
Result FillStep(Tracer& tracer, const Given& given) {
  return Filled(tracer, given[0],
                RowMajorSpec(given.dtype(2, DType::kFloat32), given.dims(1)));
}

// fill_like(a, value, [dtype])
Result FillLikeStep(Tracer& tracer, const Given& given) {
  TensorSpec spec = SpecLike(given.tensor());
  spec.dtype = given.dtype(2, spec.dtype);
  return Filled(tracer, given[1], std::move(spec));
}

// unslice(a, sizes, dim, [start]): zeros, with `a` as their slice from `start`.
Result UnsliceStep(Tracer& tracer, const Given& given) {
  const View& a = given.tensor();
  const Dims sizes = given.dims(1);
  GEMOPS_DECLARE_OR_RETURN(dim, WrapDim(given.integer(2), a.rank()));
  Dims padding(a.sizes().begin(), a.sizes().end());
  if (a.rank() > 0 && sizes.size() == padding.size()) padding[dim] = sizes[dim];
  const int64_t start = given.integer(3);
  if (a.rank() == 0 || padding != sizes || sizes[dim] < a.sizes()[dim]) {
    return absl::InvalidArgumentError(
        absl::StrCat("sizes ", DimsToString(a.sizes()), " are no slice of ",
                     DimsToString(sizes)));
  }
  const int64_t spare = sizes[dim] - a.sizes()[dim];
  const int64_t before =
      std::clamp<int64_t>(start < 0 ? start + sizes[dim] : start, 0, spare);
  const auto zeros = [&](int64_t length) {
    padding[dim] = length;
    return tracer.Fill(Scalar(0).view(), RowMajorSpec(a.dtype(), padding));
  };
  const std::vector<Value> parts = {zeros(before), a, zeros(spare - before)};
  GEMOPS_RETURN_IF_ERROR(tracer.Call("cat", {parts, Scalar(dim)}).status());
  return Value(tracer.Relaid(RowMajorSpec(a.dtype(), sizes)));
}

Result PeakStep(Tracer& tracer, const Given& given) {
  if (given.tensor().numel() == 0) {
    return tracer.Call("sum", {given[0], given[1], given[2]});
  }
  return tracer.Call("amax", {given[0], given[1], given[2]});
}

// safe_scale(a, dims): for each row, a power of two that leaves no sum of its
// squares to overflow. It is 1 for most.
Result SafeScaleStep(Tracer& tracer, const Given& given) {
  const DType dtype = Widened(given.tensor().dtype());
  const auto number = [&](double value) {
    return tracer.Fill(Scalar(value).view(), {dtype, {}, {}});
  };
  if (given.tensor().dtype() == DType::kFloat16) return Value(number(1));
  const bool is_wide = dtype == DType::kFloat64;
  GEMOPS_DECLARE_OR_RETURN(
      sizes, tracer.Call("abs", {tracer.Cast(given.tensor(), dtype)}));
  const Value arguments[] = {sizes, given[1], Scalar(true)};
  GEMOPS_DECLARE_OR_RETURN(peak, PeakStep(tracer, Given(arguments)));
  GEMOPS_DECLARE_OR_RETURN(
      is_large, tracer.Call("gt", {peak, Scalar(is_wide ? 0x1p480 : 0x1p46)}));
  return tracer.Call(
      "where", {is_large, number(is_wide ? 0x1p-544 : 0x1p-82), number(1)});
}

struct OwnStep {
  std::string_view name;
  std::string_view types;
  Result (*trace)(Tracer& tracer, const Given& given);
};

constexpr OwnStep kOwnSteps[] = {
    {"cast", "ty", CastStep},           {"copy", "tYW", CopyStep},
    {"copy_like", "tt", CopyLikeStep},  {"fill", "nDY", FillStep},
    {"fill_like", "tnY", FillLikeStep}, {"peak", "tdn", PeakStep},
    {"reshape", "tD", ReshapeStep},     {"safe_scale", "td", SafeScaleStep},
    {"unslice", "tdiI", UnsliceStep},   {"widen", "t", WidenStep},
};

Result TraceStep(Tracer& tracer, std::string_view name,
                 std::vector<Value> arguments) {
  if (name == kListStep) return Value(std::move(arguments));
  if (name == kInputStep) {
    return absl::InvalidArgumentError("it belongs to another function");
  }
  tracer.StartStep(name);
  const Given given(arguments);
  const auto* own = std::ranges::find(kOwnSteps, name, &OwnStep::name);
  if (own != std::end(kOwnSteps)) {
    GEMOPS_RETURN_IF_ERROR(given.Check(own->types));
    return own->trace(tracer, given);
  }
  if (std::optional<Result> view = TakeView(name, given)) return *view;
  return tracer.Call(name, std::move(arguments));
}

Value TraceInput(Tracer& tracer, const Operand& input, int index) {
  const View* view = input.view();
  if (view == nullptr) return input.scalar();
  TensorSpec spec = {view->dtype(),
                     Dims(view->sizes().begin(), view->sizes().end()),
                     Dims(view->strides().begin(), view->strides().end())};
  if (IsReadAtOnce(*view, tracer.stream())) {
    return tracer.Fill(*view, std::move(spec));
  }
  return tracer.Add(
      {.kind = Node::Kind::kInput, .spec = std::move(spec), .index = index},
      reinterpret_cast<intptr_t>(view->data()) % kAlignment);
}

// Whether each of the nodes from `first` on has addresses of its own.
absl::Status CheckRoom(const Graph& graph, size_t first) {
  for (size_t i = first; i < graph.nodes.size(); ++i) {
    const TensorSpec& spec = graph.nodes[i].spec;
    const View view(Place{0, 0}.address(), spec.dtype, spec.sizes,
                    spec.strides);
    GEMOPS_RETURN_IF_ERROR(view.Validate());
    if (view.byte_span() >= Place::kReach - kAlignment) {
      return absl::ResourceExhaustedError("a tensor spans a terabyte or more");
    }
  }
  if (graph.nodes.size() < Place::kMaxNodes / 2) return absl::OkStatus();
  return absl::ResourceExhaustedError("there are over a million tensors");
}

// Whether `view` has each element of a node that nothing else needs to copy.
bool CanBeStoredAs(const View& view, const Node& node) {
  const View whole(view.data(), node.spec.dtype, node.spec.sizes,
                   node.spec.strides);
  return node.kind != Node::Kind::kInput && Place::Of(view).offset == 0 &&
         view.numel() == whole.numel() && IsDense(view) &&
         view.lowest() == view.data();
}

}  // namespace

absl::StatusOr<Graph> Trace(const Recording& recording, const Stream& stream,
                            absl::Span<const Operand> inputs) {
  Graph graph;
  Tracer tracer(stream, graph);
  std::vector<Value> values;
  values.reserve(recording.entries.size());
  for (const Operand& input : inputs) {
    values.push_back(
        TraceInput(tracer, input, static_cast<int>(values.size())));
  }
  GEMOPS_RETURN_IF_ERROR(CheckRoom(graph, 0));

  for (int steps = 0; values.size() < recording.entries.size();) {
    const Recording::Entry& entry = recording.entries[values.size()];
    if (entry.op.empty()) {
      values.push_back(entry.literal);
      continue;
    }
    steps += entry.op != kListStep;
    std::vector<Value> arguments;
    arguments.reserve(entry.arguments.size());
    for (const size_t each : entry.arguments) arguments.push_back(values[each]);
    const size_t known = graph.nodes.size();
    Result value = TraceStep(tracer, entry.op, std::move(arguments));
    absl::Status status = value.ok() ? CheckRoom(graph, known) : value.status();
    if (!status.ok()) {
      if (!status.message().starts_with(entry.op)) {
        status = Named(entry.op, status);
      }
      return Named(absl::StrCat("step ", steps), status);
    }
    values.push_back(*std::move(value));
  }

  tracer.StartStep("copy");
  std::set<int> taken;
  for (const size_t entry : recording.results) {
    const View* view = values[entry].As<View>();
    if (view == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat("result ", graph.results.size(), " is not a tensor"));
    }
    const bool is_own = CanBeStoredAs(*view, tracer.NodeOf(*view)) &&
                        taken.insert(Place::Of(*view).node).second;
    const size_t known = graph.nodes.size();
    graph.results.push_back(is_own ? *view
                                   : tracer.Copy(*view, SpecLike(*view)));
    GEMOPS_RETURN_IF_ERROR(CheckRoom(graph, known));
  }
  return graph;
}

}  // namespace gemops::fuse
