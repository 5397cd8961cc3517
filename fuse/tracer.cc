#include "gemops/fuse/tracer.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/fuse/invoke.h"
#include "gemops/fuse/views.h"
#include "gemops/index/selection.h"
#include "gemops/ops/batch.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/promote.h"
#include "gemops/table/table.h"

namespace gemops::fuse {
namespace {

// Each of these asks for its outputs before it touches any tensor.
const Op* FindTraceable(std::string_view name) {
  const Op* op = FindOp(name);
  if (op == nullptr) {
    op = FindOp(name, 2);
    return op != nullptr && op->facts.family == Family::kPointwise ? op
                                                                   : nullptr;
  }
  const bool reduces = op->facts.family == Family::kReduce &&
                       op->parameters()[0].type == Parameter::Type::kTensor;
  const bool gathers = name == "embedding" || name == "index_select" ||
                       name == "gather" || name == "index";
  return op->facts.family == Family::kPointwise || reduces || gathers ||
                 name == "cat"
             ? op
             : nullptr;
}

void GatherViews(const Value& value, std::vector<View>& views) {
  if (const auto* view = value.As<View>()) views.push_back(*view);
  if (const auto* list = value.As<std::vector<Value>>()) {
    for (const Value& each : *list) GatherViews(each, views);
  }
}

// For a gather that has accepted these arguments. Nothing for several indices.
std::optional<index::Selection> SelectionOf(std::string_view op,
                                            const Given& given) {
  const DimSpan table = given.tensor().sizes();
  const Device device = given.tensor().device();
  if (op == "embedding") {
    return *index::SelectRows(table, given.tensor(1), device);
  }
  if (op != "index") {
    const auto select =
        op == "gather" ? index::SelectElements : index::SelectSlices;
    return *select(table, given.integer(1), given.tensor(2), device);
  }
  std::vector<View> indices;
  GatherViews(given[1], indices);
  if (indices.size() > 1) return std::nullopt;
  return *index::SelectByMany(table, indices, given.dims(2), device);
}

// Makes a gather that would run whole a load, if it can be one.
void MakeLoad(std::string_view op, const Given& given, Node& node) {
  const View& table = given.tensor();
  const std::optional<index::Selection> selection = SelectionOf(op, given);
  if (!selection || table.numel() == 0 || selection->sizes != node.spec.sizes) {
    return;
  }
  const index::Selection::Key& key = selection->keys.front();
  node.kind = Node::Kind::kGather;
  node.operands = {selection->Base(table), key.index};
  node.bounds = selection->BoundsOf(table, key);
}

}  // namespace

View Tracer::Add(Node node, int64_t offset) {
  node.name = name_;
  const Place place = {static_cast<int>(graph_.nodes.size()), offset};
  const TensorSpec& spec = graph_.nodes.emplace_back(std::move(node)).spec;
  return {place.address(), spec.dtype, spec.sizes, spec.strides,
          stream_.device()};
}

View Tracer::Relaid(TensorSpec spec) {
  Node node = std::move(graph_.nodes.back());
  graph_.nodes.pop_back();
  node.spec = std::move(spec);
  return Add(std::move(node));
}

View Tracer::Fill(const View& value, TensorSpec spec) {
  if (IsStorageOnly(spec.dtype)) {
    return Copy(Fill(value, {DType::kFloat32, {}, {}}), std::move(spec));
  }
  Node node = {Node::Kind::kFill, std::move(spec)};
  cpu::Cast(value.data(), value.dtype(), &node.number, node.spec.dtype, 1);
  return Add(std::move(node));
}

View Tracer::Copy(const View& source, TensorSpec spec) {
  Node node = {Node::Kind::kCopy, std::move(spec), {source}};
  const DType to = node.spec.dtype;
  if (to != source.dtype() &&
      (IsStorageOnly(to) || IsStorageOnly(source.dtype()))) {
    node.kind = Node::Kind::kMap;
    node.arithmetic = Float8Conversion(source.dtype(), to);
  }
  return Add(std::move(node));
}

View Tracer::Cast(const View& source, DType dtype) {
  if (source.dtype() == dtype) return source;
  TensorSpec spec = SpecLike(source);
  spec.dtype = dtype;
  return Copy(source, std::move(spec));
}

absl::StatusOr<Value> Tracer::AddMap(const MapCall& call) {
  Node node = {Node::Kind::kMap, call.result};
  node.arithmetic = call.arithmetic;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Operand& operand = call.operands[i];
    const View value =
        operand.view() ? *operand.view() : operand.scalar().view();
    // An op may pass on a number of its own as a view.
    node.operands.push_back(
        Place::Of(value).node >= 0
            ? value
            : Fill(value, {call.arithmetic.read_as[i], {}, {}}));
  }
  if (call.arithmetic.outputs == 1) return Value(Add(std::move(node)));
  std::vector<Value> both = {Add(node)};
  node.index = 1;
  node.spec.dtype = call.second_dtype;
  both.emplace_back(Add(std::move(node)));
  return Value(std::move(both));
}

View Tracer::AddWhole(const Op& op, std::vector<Value> arguments,
                      TensorSpec spec) {
  Node node = {Node::Kind::kWhole, std::move(spec)};
  for (const Value& argument : arguments) GatherViews(argument, node.operands);
  if (op.name == "cat" && !IsStorageOnly(node.spec.dtype)) {
    node.kind = Node::Kind::kCat;
    node.index = WrapDim(Given(arguments).integer(1),
                         static_cast<int>(node.spec.sizes.size()))
                     .value_or(0);
    std::erase_if(node.operands, [](const View& v) { return v.numel() == 0; });
  }
  if (op.facts.family == Family::kIndex) {
    MakeLoad(op.name, Given(arguments), node);
  }
  node.op = &op;
  node.arguments = std::move(arguments);
  return Add(std::move(node));
}

absl::StatusOr<Value> Tracer::Call(std::string_view name,
                                   std::vector<Value> arguments,
                                   bool may_fold) {
  const Op* op = FindTraceable(name);
  if (op == nullptr) {
    return absl::InvalidArgumentError("no op of this name can be fused");
  }
  // It would read such a value to convert it.
  if (name == "masked_fill" && arguments.size() == 3 &&
      arguments[0].As<View>() && arguments[2].As<View>()) {
    arguments[2] =
        Cast(*arguments[2].As<View>(), arguments[0].As<View>()->dtype());
  }

  // A pointwise op hands over its call. Any other is stopped once it has said
  // what its result is like.
  std::optional<Value> mapped;
  const auto record = [&](const MapCall& call) -> absl::Status {
    GEMOPS_DECLARE_OR_RETURN(value, AddMap(call));
    mapped = std::move(value);
    return absl::OkStatus();
  };
  std::optional<TensorSpec> result;
  const auto stop = [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
    result = spec;
    return absl::CancelledError("its outputs cannot be fused on this device");
  };
  Batch recorder(stream_, record);
  const Output outputs[] = {recorder.Into(stop), stop};
  absl::Status status = Invoke(
      *op, stream_, arguments, [](const View& view) { return view; }, outputs);
  if (mapped) return *mapped;
  if (!result || op->outputs != 1) return status;

  if (op->facts.family == Family::kReduce && may_fold) {
    const Given given(arguments);
    const std::optional<View> folded =
        TraceFold(*this, name, given.tensor(), given.dims(1), *result);
    if (folded) return Value(*folded);
  }
  return Value(AddWhole(*op, std::move(arguments), *result));
}

}  // namespace gemops::fuse
