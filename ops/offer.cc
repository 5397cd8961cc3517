#include "gemops/ops/offer.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gemops/ops/batch.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/host_fallback.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/named.h"
#include "gemops/ops/vendor_call.h"

namespace gemops {
namespace {

using Type = Parameter::Type;
using RunPass = absl::FunctionRef<absl::Status(const Stream&, Pass&)>;

// The pass that checks a call. It records the outputs that the op obtains.
class CheckingPass final : public Pass {
 public:
  // NOLINTBEGIN(bugprone-return-const-ref-from-parameter)
  const View& Read(const View& view) override { return view; }
  const MutableView& Update(const MutableView& view) override { return view; }
  // NOLINTEND(bugprone-return-const-ref-from-parameter)
  absl::Span<const View> Read(absl::Span<const View> views) override {
    return views;
  }
  absl::Span<const View> Update(absl::Span<const View> views) override {
    return views;
  }
  absl::Status Wait() override { return absl::OkStatus(); }

  Output Write(const Output& output) override {
    if (Inference::Of(output) != nullptr) {
      only_infers_ = true;
      return output;
    }
    outputs_.push_back({&output});
    const Recorder& recorder =
        recorders_.emplace_back(this, outputs_.size() - 1);
    Batch* const batch = Batch::Of(output);
    return batch != nullptr ? batch->Into(recorder) : Output(recorder);
  }

  absl::Span<const ResolvedOutput> outputs() const { return outputs_; }

  // Whether the checked call has anything left to do. One without outputs
  // updates its arguments.
  bool HasWork() const {
    return !only_infers_ &&
           (outputs_.empty() ||
            std::ranges::any_of(outputs_, &ResolvedOutput::is_written));
  }

  std::optional<vendor::Result> ResultFor(const Output* output) const {
    const auto found =
        std::ranges::find(outputs_, output, &ResolvedOutput::output);
    return found != outputs_.end() ? found->result : std::nullopt;
  }

 private:
  struct Recorder {
    absl::StatusOr<MutableView> operator()(const TensorSpec& spec) const {
      ResolvedOutput& resolved = pass->outputs_[index];
      GEMOPS_DECLARE_OR_RETURN(view, resolved.output->Resolve(spec));
      resolved.result = {view, spec.dtype};
      resolved.is_written =
          std::ranges::count(spec.sizes, 0) == 0 && view.numel() > 0;
      return view;
    }

    CheckingPass* pass;
    size_t index;
  };

  std::vector<ResolvedOutput> outputs_;
  std::list<Recorder> recorders_;
  bool only_infers_ = false;
};

// A call in the terms of its row, which owns copies of its arguments' views,
// dims and words. A call that joins a list outlives the originals.
class OwnedCall {
 public:
  OwnedCall(const Op& op, const Argument* arguments) : op_(op) {
    for (size_t i = 0; i < op.parameter_count; ++i) {
      arguments_.push_back(
          std::visit([this](const auto& value) { return Argument(Own(value)); },
                     arguments[i]));
    }
  }
  OwnedCall(const OwnedCall&) = delete;
  OwnedCall& operator=(const OwnedCall&) = delete;

  const Op& op() const { return op_; }
  const Argument* arguments() const { return arguments_.data(); }

  // Runs the row on what `pass` gives for its tensors.
  absl::Status Run(const Stream& stream, Pass& pass,
                   absl::Span<const Output* const> outputs) const {
    std::vector<Argument> given = arguments_;
    std::list<MutableView> updated;
    auto list = lists_.begin();
    for (size_t i = 0; i < given.size(); ++i) {
      if (std::holds_alternative<ViewList>(given[i])) {
        given[i] = op_.outputs == 0 ? pass.Update(*list) : pass.Read(*list);
        ++list;
      } else if (const auto* operand = std::get_if<Operand>(&given[i])) {
        given[i] = op_.parameters()[i].type == Type::kUpdated
                       ? Operand(pass.Update(updated.emplace_back(
                             declare::Mutable(*operand->view()))))
                       : InPass(pass, *operand);
      }
    }
    std::vector<Output> destinations;
    for (const Output* output : outputs) {
      destinations.push_back(pass.Write(*output));
    }
    GEMOPS_RETURN_IF_ERROR(pass.Wait());
    return op_.function(stream, given.data(), destinations.data());
  }

  std::vector<vendor::Argument> ForVendor() const {
    std::vector<vendor::Argument> converted;
    auto list = lists_.begin();
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const Parameter& parameter = op_.parameters()[i];
      const auto convert = [&]<class T>(const T& value) {
        using Value = vendor::Argument::Value;
        if constexpr (std::is_same_v<T, Operand>) {
          return value.view() ? Value(value.view()) : Value(value.scalar());
        } else if constexpr (std::is_same_v<T, ViewList>) {
          return Value(absl::Span<const View>(*list++));
        } else if constexpr (std::is_same_v<T, DimSpan>) {
          return parameter.type == Type::kInt ? Value(value.front())
                                              : Value(value);
        } else {
          return Value(std::in_place_type<T>, value);
        }
      };
      converted.emplace_back(parameter.name,
                             std::visit(convert, arguments_[i]));
    }
    return converted;
  }

 private:
  template <class T>
  T Own(const T& value) {
    return value;
  }
  Operand Own(const Operand& operand) {
    return operand.view() ? views_.emplace_back(*operand.view()) : operand;
  }
  ViewList Own(const ViewList& views) {
    std::vector<View>& list = lists_.emplace_back();
    list.reserve(views.size());
    for (size_t i = 0; i < views.size(); ++i) list.push_back(views[i]);
    return absl::Span<const View>(list);
  }
  DimSpan Own(DimSpan dims) {
    return dims_.emplace_back(dims.begin(), dims.end());
  }
  std::string_view Own(std::string_view word) {
    return words_.emplace_back(word);
  }

  const Op op_;
  std::vector<Argument> arguments_;
  std::list<View> views_;
  std::list<std::vector<View>> lists_;  // In the order of the arguments.
  std::list<Dims> dims_;
  std::list<std::string> words_;
};

// Offers a checked call, if `is_exact`, and falls back if it is declined.
absl::Status Serve(const Stream& stream, const OwnedCall& call,
                   absl::Span<const Output* const> outputs, bool is_exact,
                   const CheckingPass& checked, RunPass run) {
  if (!checked.HasWork()) return absl::OkStatus();
  const std::string_view name = call.op().name;
  if (is_exact) {
    std::vector<std::optional<vendor::Result>> results;
    for (const Output* output : outputs) {
      results.push_back(checked.ResultFor(output));
    }
    absl::Status status = StreamInternals::queue(stream).Run(
        {name, call.ForVendor(), results, stream.allocator()});
    if (!absl::IsUnimplemented(status)) return Named(name, std::move(status));
  }
  if (StreamInternals::allows_host_fallback(stream)) {
    return RunOnHost(stream, checked.outputs(), run);
  }
  return absl::UnimplementedError(
      absl::StrCat(name, ": vendor ", VendorName(),
                   " has no kernel for this call, and the stream does not set "
                   "allow_host_fallback"));
}

// Has `batch` offer a checked call once all the calls of its list are checked.
void Defer(const Stream& stream, const OwnedCall& call,
           const CheckingPass& checked, Batch& batch) {
  std::vector<MutableView> views;
  for (const ResolvedOutput& resolved : checked.outputs()) {
    views.push_back(resolved.result->view);
  }
  const auto kept = std::make_shared<OwnedCall>(call.op(), call.arguments());
  batch.Defer([stream, kept, views = std::move(views)] {
    const std::vector<Output> outputs(views.begin(), views.end());
    return kept->op().run(stream, kept->arguments(), outputs.data());
  });
}

absl::Status OfferRow(const Stream& stream, const Op& op,
                      const Argument* arguments,
                      absl::Span<const Output* const> outputs) {
  const OwnedCall call(op, arguments);
  const auto run = [&](const Stream& own, Pass& pass) {
    return call.Run(own, pass, outputs);
  };
  Batch* const batch = outputs.empty() ? nullptr : Batch::Of(*outputs[0]);
  const size_t joined = batch != nullptr ? batch->checked_calls() : 0;
  CheckingPass checked;
  GEMOPS_RETURN_IF_ERROR(run(StreamInternals::ForChecking(stream), checked));
  if (batch != nullptr && batch->checked_calls() != joined) {
    Defer(stream, call, checked, *batch);
    return absl::OkStatus();
  }
  return Serve(stream, call, outputs, /*is_exact=*/true, checked, run);
}

}  // namespace

absl::Status Op::Offer(const Stream& stream, const Argument* arguments,
                       const Output* destinations) const {
  std::vector<const Output*> each;
  each.reserve(outputs);
  for (size_t i = 0; i < outputs; ++i) each.push_back(&destinations[i]);
  return OfferRow(stream, *this, arguments, each);
}

absl::Status Offer(const Stream& stream, const RowCall& call) {
  return OfferRow(stream, call.op(), call.arguments(), call.outputs());
}

absl::Status Offer(const Stream& stream, const RowCall& call, RunPass run) {
  CheckingPass checked;
  GEMOPS_RETURN_IF_ERROR(run(StreamInternals::ForChecking(stream), checked));
  return Serve(stream, OwnedCall(call.op(), call.arguments()), call.outputs(),
               call.is_exact(), checked, run);
}

void RowCall::Find(Rows rows, std::string_view name) {
  const auto found = std::ranges::find_if(rows, [&](const Op& op) {
    return op.name == name && op.parameter_count == arguments_.size() &&
           op.outputs == outputs_.size();
  });
  // No argument can cause this: the op's source misspells its own row.
  if (found == rows.end()) std::abort();
  op_ = &*found;
}

void RowCall::Add(const Argument& argument) { arguments_.push_back(argument); }
void RowCall::Add(std::nullopt_t) { Add(Argument()); }
void RowCall::Add(const View& view) { Add(Operand(view)); }
void RowCall::Add(const Operand& operand) { Add(Argument(operand)); }
void RowCall::Add(const Scalar& number) { Add(Operand(number)); }
void RowCall::Add(double number) { Add(Operand(number)); }
void RowCall::Add(const int64_t& integer) { Add(DimSpan(&integer, 1)); }
void RowCall::Add(DimSpan dims) { Add(Argument(dims)); }
void RowCall::Add(const Dims& dims) { Add(DimSpan(dims)); }
void RowCall::Add(absl::Span<const View> views) {
  Add(Argument(ViewList(views)));
}
void RowCall::Add(bool flag) { Add(Argument(std::in_place_type<bool>, flag)); }
void RowCall::Add(DType dtype) { Add(Argument(dtype)); }
void RowCall::Add(std::string_view word) { Add(Argument(word)); }
void RowCall::Add(const char* word) { Add(std::string_view(word)); }
void RowCall::Add(const Output& output) { outputs_.push_back(&output); }
void RowCall::Add(const std::optional<Output>& output) {
  outputs_.push_back(output ? &*output : nullptr);
}

}  // namespace gemops
