#include "c_api/arguments.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "c_api/stream.h"
#include "c_api/tensors.h"
#include "gemops/c_api/fusion_text.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/dlpack.h"
#include "gemops/ops/named.h"

namespace gemops::c_api {
namespace {

using enum Parameter::Type;

// Views that never move, so that arguments can point to them. Appending to an
// absl::InlinedVector would take twice the instructions.
class Views {
 public:
  static constexpr size_t kInline = kMaxArguments;

  explicit Views(size_t capacity = kInline) {
    if (capacity <= kInline) return;
    heap_ = std::make_unique<Place[]>(capacity);
    begin_ = end_ = heap_.get();
  }
  Views(const Views&) = delete;
  Views& operator=(const Views&) = delete;
  ~Views() {
    for (Place* each = begin_; each != end_; ++each) each->view.~View();
  }

  size_t size() const { return end_ - begin_; }
  absl::Span<const View> last(size_t count) const {
    return {&(end_ - count)->view, count};
  }

  // There must be room for it.
  template <class... Parts>
  const View& Append(const Parts&... parts) {
    const View* view = new (&end_->view) View(parts...);
    ++end_;
    return *view;
  }

 private:
  union Place {
    Place() {}
    ~Place() {}
    View view;
  };

  Place inline_[kInline];
  std::unique_ptr<Place[]> heap_;
  Place* begin_ = inline_;
  Place* end_ = inline_;
};

template <class... Kinds>
constexpr uint32_t SetOf(Kinds... kinds) {
  return ((1U << kinds) | ...);
}

// The kinds of argument that a type of parameter takes.
struct Wanted {
  uint32_t kinds;
  std::string_view description;
};

constexpr Wanted WantedFor(Parameter::Type type) {
  constexpr uint32_t kNumbers =
      SetOf(GEMOPS_ARG_BOOL, GEMOPS_ARG_INT, GEMOPS_ARG_REAL);
  switch (type) {
    case kTensor:
    case kUpdated:
      return {SetOf(GEMOPS_ARG_TENSOR), "a tensor"};
    case kOperand:
    case kCondition:
      return {SetOf(GEMOPS_ARG_TENSOR) | kNumbers, "a tensor or a number"};
    case kNumber:
      return {kNumbers, "a number"};
    case kTensors:
      return {SetOf(GEMOPS_ARG_TENSORS, GEMOPS_ARG_LAZY_TENSORS),
              "a list of tensors"};
    case kInt:
      return {SetOf(GEMOPS_ARG_INT), "an int"};
    case kFlag:
      return {SetOf(GEMOPS_ARG_BOOL, GEMOPS_ARG_INT), "a bool"};
    case kDType:
      return {SetOf(GEMOPS_ARG_WORD, GEMOPS_ARG_DTYPE), "a dtype"};
    case kWord:
      return {SetOf(GEMOPS_ARG_WORD), "a word"};
    default:
      return {SetOf(GEMOPS_ARG_INT, GEMOPS_ARG_INTS),
              "an int or a list of ints"};
  }
}

[[gnu::always_inline]] inline bool Takes(Parameter::Type type, int32_t kind) {
  static constexpr auto kKindsByType = [] {
    std::array<uint32_t, 256> kinds = {};
    for (size_t i = 0; i < kinds.size(); ++i) {
      kinds[i] = WantedFor(static_cast<Parameter::Type>(i)).kinds;
    }
    return kinds;
  }();
  return static_cast<uint32_t>(kind) < 32 &&
         (kKindsByType[static_cast<uint8_t>(type)] >> kind & 1) != 0;
}

constexpr bool TakesOperand(Parameter::Type type) {
  return type == kTensor || type == kOperand || type == kCondition ||
         type == kNumber || type == kUpdated;
}

[[gnu::cold]] absl::Status Refuse(std::string_view reason,
                                  std::string_view detail = "") {
  return absl::InvalidArgumentError(absl::StrCat(reason, detail));
}

[[gnu::cold]] absl::Status WrongKind(int32_t kind, Parameter::Type type) {
  return kind == GEMOPS_ARG_DEFAULT
             ? Refuse("it is missing")
             : Refuse("it must be ", WantedFor(type).description);
}

absl::Status CheckList(const gemops_arg& arg) {
  if (arg.integer < 0) return Refuse("its length is negative");
  if (arg.integer > 0 && arg.data == nullptr) return Refuse("it is null");
  return absl::OkStatus();
}

[[gnu::noinline]] absl::Status AppendAnyView(const DLTensor& tensor,
                                             Views& views) {
  GEMOPS_DECLARE_OR_RETURN(view, FromDLPack(tensor));
  views.Append(view);
  return absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status AppendView(
    const DLTensor& tensor, const gemops_stream& stream, Views& views) {
  if (!IsOrdinary(tensor, stream)) [[unlikely]] {
    return AppendAnyView(tensor, views);
  }
  return MakeView(tensor, stream, [&](auto... parts) {
    return views.Append(parts...).Validate();
  });
}

// Makes the views of a lazy list, one at a time. A ViewList cannot fail, so a
// tensor that has no view becomes an invalid one, which the op refuses.
struct LazyList {
  View operator()(size_t index) const {
    DLTensor tensor;
    source->describe(source->context, index, &tensor);
    if (IsOrdinary(tensor, *stream)) [[likely]] {
      return MakeView(tensor, *stream,
                      [](auto... parts) { return View(parts...); });
    }
    const absl::StatusOr<MutableView> view = FromDLPack(tensor);
    return view.ok() ? View(*view) : View(nullptr, kUnknownDType, {});
  }

  const gemops_tensor_source* source;
  const gemops_stream* stream;
};

// Calls `use` with the view or the number that `arg` holds. A view is appended
// to `views`, which must have room for it.
template <class Use>
[[gnu::always_inline]] inline absl::Status ReadOperand(
    const gemops_arg& arg, const gemops_stream& stream, Views& views, Use use) {
  if (arg.kind == GEMOPS_ARG_TENSOR) {
    if (arg.data == nullptr) return Refuse("it is null");
    GEMOPS_RETURN_IF_ERROR(
        AppendView(*static_cast<const DLTensor*>(arg.data), stream, views));
    use(views.last(1)[0]);
  } else if (arg.kind == GEMOPS_ARG_INT) {
    use(arg.integer);
  } else if (arg.kind == GEMOPS_ARG_REAL) {
    use(arg.real);
  } else {
    use(arg.integer != 0);
  }
  return absl::OkStatus();
}

// An op's arguments as the op table takes them, and the views that they refer
// to. Each is built in place, for the same reason as in MakeView.
class OpArguments {
 public:
  OpArguments(const Op& op, const gemops_stream& stream)
      : op_(op), stream_(stream) {}

  const Argument* data() const { return storage_.arguments; }

  // Sets the argument of parameter `i`.
  [[gnu::always_inline]] absl::Status Read(size_t i, const gemops_arg& arg) {
    const Parameter& parameter = op_.parameter_storage[i];
    if (arg.kind == GEMOPS_ARG_DEFAULT && parameter.has_default) {
      return Set(i, std::monostate());
    }
    if (!Takes(parameter.type, arg.kind)) {
      return WrongKind(arg.kind, parameter.type);
    }
    if (TakesOperand(parameter.type)) {
      return ReadOperand(arg, stream_, views_, [&](const auto& value) {
        new (&storage_.arguments[i])
            Argument(std::in_place_type<Operand>, value);
      });
    }
    if (parameter.type == kFlag) return Set(i, arg.integer != 0);
    if (arg.kind == GEMOPS_ARG_INT) return Set(i, DimSpan(&arg.integer, 1));
    if (arg.kind == GEMOPS_ARG_INTS) {
      GEMOPS_RETURN_IF_ERROR(CheckList(arg));
      return Set(i,
                 DimSpan(static_cast<const int64_t*>(arg.data), arg.integer));
    }
    if (parameter.type == kTensors) return ReadTensors(i, arg);
    if (arg.data == nullptr) return Refuse("it is null");
    if (parameter.type == kDType) return ReadDType(i, arg);
    return Set(i, std::string_view(static_cast<const char*>(arg.data)));
  }

 private:
  template <class T>
  absl::Status Set(size_t i, T value) {
    new (&storage_.arguments[i]) Argument(value);
    return absl::OkStatus();
  }

  absl::Status ReadDType(size_t i, const gemops_arg& arg) {
    if (arg.kind == GEMOPS_ARG_DTYPE) {
      const DType dtype = DTypeFor(*static_cast<const DLDataType*>(arg.data));
      if (dtype != kUnknownDType) return Set(i, dtype);
      return absl::UnimplementedError("gemops has no such dtype");
    }
    const std::string_view name = static_cast<const char*>(arg.data);
    const std::optional<DType> dtype = DTypeNamed(name);
    return dtype ? Set(i, *dtype) : Refuse("there is no dtype ", name);
  }

  absl::Status ReadTensors(size_t i, const gemops_arg& arg) {
    GEMOPS_RETURN_IF_ERROR(CheckList(arg));
    const auto count = static_cast<size_t>(arg.integer);
    if (arg.kind == GEMOPS_ARG_TENSORS || count == 0) {
      return SetViews(i, count, [&](size_t index) -> const DLTensor& {
        return static_cast<const DLTensor*>(arg.data)[index];
      });
    }
    const auto* source = static_cast<const gemops_tensor_source*>(arg.data);
    if (source->describe == nullptr) return Refuse("its describe is null");
    // A shape op passes over its list several times.
    if (op_.facts.family == Family::kShape && count <= ViewList::kShort) {
      DLTensor tensor;
      return SetViews(i, count, [&](size_t index) -> const DLTensor& {
        source->describe(source->context, index, &tensor);
        return tensor;
      });
    }
    lazy_lists_[i] = {source, &stream_};
    return Set(i, ViewList(count, lazy_lists_[i]));
  }

  template <class TensorAt>
  absl::Status SetViews(size_t i, size_t count, TensorAt tensor_at) {
    // `views_` keeps a place for each of the later arguments.
    const bool fits =
        views_.size() + count + (op_.parameter_count - i) <= Views::kInline;
    Views& views = fits ? views_ : long_lists_.emplace_front(count);
    for (size_t index = 0; index < count; ++index) {
      GEMOPS_RETURN_IF_ERROR(AppendView(tensor_at(index), stream_, views));
    }
    return Set(i, ViewList(views.last(count)));
  }

  const Op& op_;
  const gemops_stream& stream_;
  Views views_;
  std::forward_list<Views> long_lists_;
  LazyList lazy_lists_[kMaxArguments];
  // Only the op's own arguments are constructed, and none needs destroying.
  union Storage {
    Storage() {}
    Argument arguments[kMaxArguments];
  } storage_;
};

// A fused function's inputs, and the views that they refer to.
class FusedInputs {
 public:
  explicit FusedInputs(size_t count) : views_(count) {}

  absl::Span<const Operand> all() const { return operands_; }

  absl::Status Read(const gemops_stream& stream,
                    absl::Span<const gemops_arg> args) {
    const auto append = [&](const auto& value) {
      operands_.emplace_back(value);
    };
    for (const gemops_arg& arg : args) {
      absl::Status status = Takes(kOperand, arg.kind)
                                ? ReadOperand(arg, stream, views_, append)
                                : WrongKind(arg.kind, kOperand);
      if (!status.ok()) [[unlikely]] {
        return Named(absl::StrCat("input ", operands_.size()),
                     std::move(status));
      }
    }
    return absl::OkStatus();
  }

 private:
  Views views_;
  absl::InlinedVector<Operand, kMaxArguments> operands_;
};

}  // namespace

absl::Status Run(const Op& op, const gemops_stream& stream,
                 absl::Span<const gemops_arg> args, const Output* outputs) {
  if (args.size() > op.parameter_count) [[unlikely]] {
    return Refuse(absl::StrCat(op.name, " takes ", op.parameter_count,
                               " arguments, not ", args.size()));
  }
  static constexpr gemops_arg kLeftOff = {GEMOPS_ARG_DEFAULT, 0, 0, nullptr};
  OpArguments arguments(op, stream);
  for (size_t i = 0; i < op.parameter_count; ++i) {
    absl::Status status =
        arguments.Read(i, i < args.size() ? args[i] : kLeftOff);
    if (!status.ok()) [[unlikely]] {
      return Named(op.name, Named(op.parameters()[i].name, std::move(status)));
    }
  }
  return op.run(stream.stream, arguments.data(), outputs);
}

absl::Status Run(const fuse::Fused& fused, const gemops_stream& stream,
                 absl::Span<const gemops_arg> args,
                 absl::Span<const Output> outputs) {
  FusedInputs inputs(args.size());
  GEMOPS_RETURN_IF_ERROR(inputs.Read(stream, args));
  return fused.Into(stream.stream, inputs.all(), outputs);
}

absl::Status RunEach(const fuse::Fused& fused, const gemops_stream& stream,
                     size_t call_count, absl::Span<const gemops_arg> args,
                     absl::Span<const Output> outputs,
                     fuse::Uncompiled uncompiled) {
  FusedInputs inputs(args.size());
  GEMOPS_RETURN_IF_ERROR(inputs.Read(stream, args));
  const size_t input_count = fused.input_count();
  const size_t output_count = fused.output_count();
  std::vector<fuse::Call> calls;
  calls.reserve(call_count);
  for (size_t i = 0; i < call_count; ++i) {
    calls.push_back({inputs.all().subspan(i * input_count, input_count),
                     outputs.subspan(i * output_count, output_count)});
  }
  return fused.IntoEach(stream.stream, calls, uncompiled);
}

absl::StatusOr<std::string> Explain(const fuse::Fused& fused,
                                    const gemops_stream& stream,
                                    absl::Span<const gemops_arg> args) {
  FusedInputs inputs(args.size());
  GEMOPS_RETURN_IF_ERROR(inputs.Read(stream, args));
  return fused.Explain(stream.stream, inputs.all());
}

}  // namespace gemops::c_api
