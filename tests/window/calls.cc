#include "tests/window/calls.h"

#include <string>
#include <tuple>

#include "tests/reference/window.h"

namespace gemops::test {
namespace {

using reference::Axis;
using reference::Filter;

// The filter over the last `dims` of some sizes, whose axes `axis` makes from
// their numbers and sizes.
auto Over(size_t dims, const auto& axis, std::optional<int64_t> divisor = {}) {
  return [=](DimSpan sizes) {
    Filter filter = {{}, divisor};
    for (size_t d = 0; d < dims; ++d) {
      filter.axes.push_back(axis(d, sizes.last(dims)[d]));
    }
    return filter;
  };
}

auto Pooling(const Window& w) {
  return Over(
      w.kernel_size.size(),
      [=](size_t d, int64_t in) {
        return Axis::Pool(in, w.kernel_size[d],
                          (w.stride.empty() ? w.kernel_size : w.stride)[d],
                          w.padding.empty() ? 0 : w.padding[d],
                          w.dilation.empty() ? 1 : w.dilation[d], w.ceil_mode,
                          w.count_include_pad);
      },
      w.divisor_override);
}

std::string Describe(const Window& w) {
  return absl::StrCat(Format(w.kernel_size), " stride ", Format(w.stride),
                      " padding ", Format(w.padding), " dilation ",
                      Format(w.dilation), " ceil ", w.ceil_mode,
                      " counts padding ", w.count_include_pad, " divisor ",
                      w.divisor_override.value_or(0));
}

// The inputs are `x` and then any `grad`. `into` runs whichever op that means.
Call Filtering(const std::string& op, const std::string& arguments,
               const Array& x, const Grad& grad,
               const std::function<Filter(DimSpan)>& filter, bool selects,
               const decltype(Call::into)& into) {
  Call call = {grad ? op + "_backward" : op, arguments, {x}, 1, {}, into, {}};
  if (grad) call.inputs.push_back(*grad);
  call.allocate = [=](const Stream& stream, Views in) {
    return AsTensors(internal::IntoNew(
        stream, [&](const Output& out) { return into(stream, in, {out}); }));
  };
  call.reference = [=](Views in, std::optional<DType>) -> Expectations {
    const Filter f = filter(in[0].sizes());
    if (in.size() == 1) {
      return {selects ? f.Greatest(in[0])[0] : f.Blend(in[0])};
    }
    return {f.Scatter(in[1], in[0].sizes(),
                      in.size() > 2 ? std::optional(in[2]) : std::nullopt)};
  };
  return call;
}

// Has `call`, if it is a forward one, use the op's own allocating form.
template <class Allocate, class... Arguments>
Call WithNew(Call call, Allocate allocate, const Arguments&... arguments) {
  if (call.inputs.size() > 1) return call;
  call.allocate = [=](const Stream& stream, Views in) {
    return AsTensors(allocate(stream, in[0], arguments...));
  };
  return call;
}

}  // namespace

Call MaxPoolOf(const Array& x, const Window& w) {
  const auto into = [=](const Stream& s, Views in, Outputs out) {
    return MaxPoolInto(s, in[0], w, out[0]);
  };
  const auto op = absl::StrCat("max_pool", w.kernel_size.size(), "d");
  return WithNew(Filtering(op, Describe(w), x, {}, Pooling(w), true, into),
                 MaxPool, w);
}

Call MaxPoolWithIndicesOf(const Array& x, const Window& w) {
  Call call = CallOfForms<2>(
      "max_pool2d_with_indices", {x}, MaxPoolWithIndices,
      MaxPoolWithIndicesInto, [=](Views in) { return std::tuple(in[0], w); },
      [](const View& input, const Window& window) {
        return Pooling(window)(input.sizes()).Greatest(input);
      });
  call.arguments = Describe(w);
  return call;
}

Call MaxPoolBackwardOf(const Array& x, const Window& w, const Array& grad,
                       const Array& indices) {
  const auto into = [=](const Stream& s, Views in, Outputs out) {
    return MaxPoolBackwardInto(s, in[1], in[0], in[2], w, out[0]);
  };
  Call call = Filtering("max_pool2d_with_indices", Describe(w), x, grad,
                        Pooling(w), true, into);
  call.inputs.push_back(indices);
  return call;
}

Call AvgPoolOf(const Array& x, const Window& w, const Grad& grad) {
  const auto into = [=](const Stream& s, Views in, Outputs out) {
    return grad ? AvgPoolBackwardInto(s, in[1], in[0], w, out[0])
                : AvgPoolInto(s, in[0], w, out[0]);
  };
  const auto op = absl::StrCat("avg_pool", w.kernel_size.size(), "d");
  return WithNew(Filtering(op, Describe(w), x, grad, Pooling(w), false, into),
                 AvgPool, w);
}

Call AdaptiveAvgPoolOf(const Array& x, const Dims& size, const Grad& grad) {
  const auto into = [=](const Stream& s, Views in, Outputs out) {
    return grad ? AdaptiveAvgPoolBackwardInto(s, in[1], in[0], out[0])
                : AdaptiveAvgPoolInto(s, in[0], size, out[0]);
  };
  const auto filter = Over(size.size(), [=](size_t d, int64_t in) {
    return Axis::Adaptive(in, size[d]);
  });
  const auto op =
      absl::StrCat(grad ? "_" : "", "adaptive_avg_pool", size.size(), "d");
  return WithNew(Filtering(op, Format(size), x, grad, filter, false, into),
                 AdaptiveAvgPool, size);
}

Call UpsampleOf(const Array& x, const Upsampling& how, const Grad& grad) {
  const auto into = [=](const Stream& s, Views in, Outputs out) {
    return grad ? UpsampleBackwardInto(s, in[1], in[0].sizes(), how, out[0])
                : UpsampleInto(s, in[0], how, out[0]);
  };
  const bool is_nearest = how.interpolation < Interpolation::kLinear;
  const bool is_variant =
      how.interpolation == Interpolation::kNearestExact ||
      how.interpolation == Interpolation::kLinearAlignCorners;
  const size_t dims = how.output_size.size();
  const auto filter = Over(dims, [=](size_t d, int64_t in) {
    return (is_nearest ? Axis::Nearest : Axis::Linear)(
        in, how.output_size[d], how.scales.empty() ? 0 : how.scales[d],
        is_variant);
  });
  const char* const nearest =
      is_variant ? "_upsample_nearest_exact" : "upsample_nearest";
  const char* const linear =
      dims == 1 ? "upsample_linear" : "upsample_bilinear";
  const auto op = absl::StrCat(is_nearest ? nearest : linear, dims, "d");
  const auto arguments = absl::StrCat(
      Format(how.output_size), " interpolation ", how.interpolation, " scales ",
      absl::StrJoin(how.scales, ", "));
  return WithNew(Filtering(op, arguments, x, grad, filter, is_nearest, into),
                 Upsample, how);
}

Call EdgePadOf(const Array& x, const Dims& padding, PadMode mode,
               const Grad& grad) {
  const auto into = [=](const Stream& s, Views in, Outputs out) {
    return grad ? PadBackwardInto(s, in[1], in[0], padding, mode, out[0])
                : PadInto(s, in[0], padding, mode, out[0]);
  };
  const bool reflects = mode == PadMode::kReflect;
  const size_t dims = padding.size() / 2;
  const auto filter = Over(dims, [=](size_t d, int64_t in) {
    const int64_t* const widths = &padding[2 * (dims - 1 - d)];
    return Axis::Pad(in, widths[0], widths[1], reflects);
  });
  const auto op =
      absl::StrCat(reflects ? "reflection" : "replication", "_pad", dims, "d");
  return WithNew(Filtering(op, Format(padding), x, grad, filter, true, into),
                 Pad, padding, mode);
}

}  // namespace gemops::test
