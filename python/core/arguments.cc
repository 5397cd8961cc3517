#include "python/core/arguments.h"

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"

namespace gemops::python {
namespace {

static_assert(kGemopsMaxArguments == kMaxArguments);

template <class Visitor>
void VisitNumber(const GemopsView& view, Visitor visit) {
  switch (static_cast<DType>(view.dtype)) {
    case DType::kBool:
      return visit(*static_cast<const bool*>(view.data));
    case DType::kInt64:
      return visit(*static_cast<const int64_t*>(view.data));
    default:
      return visit(*static_cast<const double*>(view.data));
  }
}

// Makes the views of a list, one at a time.
struct Lister {
  View operator()(size_t index) const {
    GemopsView view;
    call->describe_listed(call->context, first + index, &view);
    return {view.data, static_cast<DType>(view.dtype),
            DimSpan(view.sizes, view.rank), DimSpan(view.strides, view.rank),
            ToDevice(view.device)};
  }

  const GemopsCall* call;
  size_t first;
};

// A GemopsCall, as the types that the op table takes.
class Arguments {
 public:
  Arguments(const Op& op, const GemopsCall& call)
      : call_(call), keeps_lists_(op.facts.family == Family::kShape) {
    for (size_t i = 0; i < op.parameter_count; ++i) {
      Convert(i, op.parameter_storage[i].type);
    }
  }

  const Argument* data() const { return storage_.arguments; }
  const absl::InlinedVector<View, kMaxArguments>& views() const {
    return views_;
  }

 private:
  // In place, since copying a new View would stall on the stores just made.
  const View& Add(const GemopsView& view) {
    return views_.emplace_back(view.data, static_cast<DType>(view.dtype),
                               DimSpan(view.sizes, view.rank),
                               DimSpan(view.strides, view.rank),
                               ToDevice(view.device));
  }

  // Views never move: an op that keeps a list's has no others.
  ViewList List(size_t first, size_t size, Lister& lister) {
    lister = {&call_, first};
    if (!keeps_lists_ || size > ViewList::kShort) return {size, lister};
    views_.reserve(size);
    GemopsView view;
    for (size_t i = 0; i < size; ++i) {
      call_.describe_listed(call_.context, first + i, &view);
      Add(view);
    }
    return absl::MakeConstSpan(views_);
  }

  void Convert(size_t i, Parameter::Type type) {
    const GemopsArgument& from = call_.arguments[i];
    const auto set = [&](auto value) {
      new (&storage_.arguments[i]) Argument(value);
    };
    // In place, for the same reason as a View.
    const auto set_operand = [&](const auto& value) {
      new (&storage_.arguments[i]) Argument(std::in_place_type<Operand>, value);
    };
    switch (from.kind) {
      case GemopsArgument::kGemopsOperand:
        // PyTorch also copies from the tensors that it wraps numbers in.
        return from.view.device == kGemopsNumber &&
                       type != Parameter::Type::kTensor
                   ? VisitNumber(from.view, set_operand)
                   : set_operand(Add(from.view));
      case GemopsArgument::kGemopsList:
        return set(List(from.plain.first, from.plain.count, listers_[i]));
      case GemopsArgument::kGemopsDims:
        return set(DimSpan(static_cast<const int64_t*>(from.plain.data),
                           from.plain.count));
      case GemopsArgument::kGemopsFlag:
        return set(from.plain.count != 0);
      case GemopsArgument::kGemopsDType:
        return set(static_cast<DType>(from.plain.count));
      case GemopsArgument::kGemopsWord:
        return set(std::string_view(static_cast<const char*>(from.plain.data),
                                    from.plain.count));
      default:
        return set(std::monostate());
    }
  }

  const GemopsCall& call_;
  // Whether the op passes over its list several times.
  const bool keeps_lists_;
  Lister listers_[kMaxArguments];
  absl::InlinedVector<View, kMaxArguments> views_;
  // Only the op's own are made, and none needs destroying.
  union Storage {
    Storage() {}
    Argument arguments[kMaxArguments];
  } storage_;
};

struct Provider {
  absl::StatusOr<MutableView> operator()(const TensorSpec& spec) const {
    GemopsView view = {.data = nullptr,
                       .sizes = spec.sizes.data(),
                       .strides = spec.strides.data(),
                       .rank = spec.sizes.size(),
                       .dtype = static_cast<int32_t>(spec.dtype),
                       .device = device.is_cpu() ? kGemopsCpu : device.index()};
    if (!call.provide_output(call.context, index, &view)) {
      return absl::CancelledError("the output was declined");
    }
    return absl::StatusOr<MutableView>(
        std::in_place, const_cast<void*>(view.data),
        static_cast<DType>(view.dtype), DimSpan(view.sizes, view.rank),
        DimSpan(view.strides, view.rank), ToDevice(view.device));
  }

  const GemopsCall& call;
  Device device;
  size_t index;
};

// Whether PyTorch's comparison with zero would miss the denormals of `input`.
bool FlushesDenormals(const View& input) {
  volatile float denormal = std::numeric_limits<float>::denorm_min();
  return input.device().is_cpu() && IsFloating(input.dtype()) && denormal == 0;
}

// A fused function's inputs.
class Operands {
 public:
  Operands(const GemopsView* inputs, size_t count) {
    views_.reserve(count);
    for (const GemopsView& input : absl::MakeSpan(inputs, count)) {
      if (input.device == kGemopsNumber) {
        VisitNumber(input, [&](auto number) { all_.emplace_back(number); });
        continue;
      }
      all_.emplace_back(views_.emplace_back(
          input.data, static_cast<DType>(input.dtype),
          DimSpan(input.sizes, input.rank), DimSpan(input.strides, input.rank),
          ToDevice(input.device)));
    }
  }

  absl::Span<const Operand> all() const { return all_; }

 private:
  absl::InlinedVector<View, 8> views_;
  absl::InlinedVector<Operand, 8> all_;
};

}  // namespace

absl::Status Run(const fuse::Fused& fused, const Stream& stream,
                 const GemopsView* inputs, const GemopsCall& call) {
  const size_t count = fused.output_count();
  absl::InlinedVector<Provider, kGemopsMaxResults> providers;
  for (size_t i = 0; i < count; ++i) {
    providers.emplace_back(call, stream.device(), i);
  }
  const absl::InlinedVector<Output, kGemopsMaxResults> outs(providers.begin(),
                                                            providers.end());
  return fused.Into(stream, Operands(inputs, fused.input_count()).all(), outs);
}

absl::Status Explain(const fuse::Fused& fused, const Stream& stream,
                     const GemopsView* inputs) {
  const absl::StatusOr<std::string> text =
      fused.Explain(stream, Operands(inputs, fused.input_count()).all());
  if (text.ok()) std::fputs(text->c_str(), stderr);
  return text.status();
}

Device ToDevice(int32_t device) {
  return device < 0 ? Device::Cpu() : Device::Accelerator(device);
}

absl::Status Run(const Op& op, const Stream& stream, const GemopsCall& call) {
  const Arguments arguments(op, call);
  if (op.facts.tests_bits && FlushesDenormals(arguments.views().front())) {
    return absl::UnimplementedError("denormals are flushed to zero");
  }
  const Provider providers[kGemopsMaxResults] = {{call, stream.device(), 0},
                                                 {call, stream.device(), 1},
                                                 {call, stream.device(), 2},
                                                 {call, stream.device(), 3}};
  const Output outputs[] = {
      call.batch ? call.batch->calls.Into(providers[0]) : Output(providers[0]),
      providers[1], providers[2], providers[3]};
  return op.run(stream, arguments.data(), outputs);
}

}  // namespace gemops::python
