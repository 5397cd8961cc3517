#include "gemops/engines/row/job.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops::row {
namespace {

bool LiesIn(const View& view, DimSpan order) {
  return order.empty() ? view.is_row_major()
                       : view.numel() == 0 || IsDenseIn(view, order);
}

Array ArrayOf(const View& view) {
  return {static_cast<std::byte*>(const_cast<void*>(view.data())),
          view.dtype()};
}

// If `dims` (innermost first) can be merged into one axis, returns that axis's
// stride, or `otherwise` if they all have size 1. Returns nullopt if they
// cannot be merged.
std::optional<int64_t> JointStride(const View& view, DimSpan dims,
                                   int64_t otherwise) {
  std::optional<int64_t> first;
  int64_t count = 1;
  for (const int64_t dim : dims) {
    if (view.sizes()[dim] == 1) continue;
    if (!first) first = view.strides()[dim];
    int64_t next = 0;
    if (__builtin_mul_overflow(*first, count, &next) ||
        view.strides()[dim] != next) {
      return std::nullopt;
    }
    count *= view.sizes()[dim];
  }
  return first.value_or(otherwise);
}

absl::Status CheckIsFloat(std::string_view name, const View& view) {
  if (IsFloating(view.dtype())) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("not implemented for ", name, " of ", view.dtype()));
}

}  // namespace

Arrangement Arrangement::RowMajor(int rank, int first, int count) {
  Arrangement arrangement = {{}, rank - first - count, count};
  for (int dim = rank - 1; dim >= 0; --dim) arrangement.order.push_back(dim);
  return arrangement;
}

Job::Job(const Stream& stream, Entry on_cpu, Entry on_accelerator)
    : stream_(stream),
      entry_(stream.device().is_cpu() ? on_cpu : on_accelerator),
      only_checks_(!stream.device().is_cpu() && on_accelerator(0) == nullptr),
      arena_(stream) {
  if (only_checks_) status_ = SkipLaunch(stream);
}

template <class T>
T Job::ValueOrEmpty(absl::StatusOr<T> result) {
  if (result.ok()) return *result;
  status_.Update(result.status());
  return {};
}

absl::Status Job::Accept(std::string_view name, const View& view) {
  GEMOPS_RETURN_IF_ERROR(CheckView(name, view, stream_.device()));
  inputs_.emplace_back(name, &view);
  return absl::OkStatus();
}

absl::Status Job::AcceptFloats(std::string_view name, const View& view) {
  GEMOPS_RETURN_IF_ERROR(Accept(name, view));
  return CheckIsFloat(name, view);
}

absl::Status Job::Accept(std::string_view name, const View& view, DimSpan sizes,
                         std::initializer_list<DType> dtypes) {
  GEMOPS_RETURN_IF_ERROR(Accept(name, view));
  if (!SameDims(view.sizes(), sizes)) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " has sizes ", DimsToString(view.sizes()), ", not ",
                     DimsToString(sizes)));
  }
  if (std::ranges::count(dtypes, view.dtype()) == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " has dtype ", view.dtype(), ", not ", *dtypes.begin()));
  }
  return absl::OkStatus();
}

Array Job::Write(std::string_view name, const Output& output,
                 const TensorSpec& spec, Fit fit, DimSpan order) {
  if (!status_.ok()) return {};
  const absl::StatusOr<MutableView> view =
      ResolveOutput(name, output, spec, stream_);
  if (!view.ok()) {
    status_ = view.status();
    return {};
  }
  status_ = fit == Fit::kAnyFloat ? CheckIsFloat(name, *view)
                                  : CheckSameDType(name, spec.dtype, *view);
  return WriteView(name, *view, fit, order);
}

Array Job::Update(std::string_view name, const MutableView& view) {
  if (status_.ok() && OverlapsItself(view)) {
    status_ = Refusal(Cause::kSelfOverlap,
                      absl::StrCat(name, " overlaps itself in memory"));
  }
  inputs_.erase(std::ranges::find_if(
      inputs_, [&](const auto& input) { return input.second == &view; }));
  const Array array = WriteView(name, view, Fit::kSameDType, {});
  if (status_.ok() && written_.back().copy) {
    const MutableView& copy = *written_.back().copy;
    status_ = LaunchCopy(stream_, view, copy);
  }
  return array;
}

Array Job::WriteView(std::string_view name, const MutableView& view, Fit fit,
                     DimSpan order) {
  for (const auto& [other, input] : inputs_) {
    if (status_.ok() && Overlaps(view, *input) &&
        !(fit == Fit::kInPlace && IsSameView(view, *input))) {
      status_ = OverlapError(name, other);
    }
  }
  for (const Written& other : written_) {
    if (status_.ok() && Overlaps(view, other.home)) {
      status_ = OverlapError(name, other.name);
    }
  }
  if (!status_.ok()) return {};
  Written& written = written_.emplace_back(name, view);
  if (only_checks_) return {};
  if (LiesIn(view, order)) return ArrayOf(view);
  return ArrayOf(
      written.copy.emplace(NewView(view.dtype(), view.sizes(), order)));
}

MutableView Job::NewView(DType dtype, DimSpan sizes, DimSpan order) {
  int64_t count = 1;
  for (const int64_t size : sizes) count = lanes::Mul(count, size);
  return {Allocate(dtype, count).data, dtype, sizes,
          order.empty() ? RowMajorStrides(sizes) : DenseStrides(sizes, order),
          stream_.device()};
}

Array Job::Read(const View& view, DType dtype, DimSpan order) {
  if (!ok()) return {};
  if (view.dtype() == dtype && LiesIn(view, order)) return ArrayOf(view);
  const MutableView copy = NewView(dtype, view.sizes(), order);
  if (ok()) status_ = LaunchCopy(stream_, view, copy);
  return ArrayOf(copy);
}

Rows Job::ReadRows(const Arrangement& arrangement, DType dtype, const View& x,
                   const View* y) {
  const DimSpan order = arrangement.order;
  const int dense_dims = arrangement.inner_dims + arrangement.row_dims;
  Rows rows = {.dtype = dtype};
  for (int i = 0; i < x.rank(); ++i) {
    int64_t& axis = i < arrangement.inner_dims ? rows.inner
                    : i < dense_dims           ? rows.length
                                               : rows.outer;
    // Wraps if the view is empty and its other sizes are huge.
    axis = lanes::Mul(axis, x.sizes()[order[i]]);
  }
  if (x.numel() == 0) return rows;
  const int64_t plane = rows.length * rows.inner;
  const auto read = [&](const View& view) -> Input {
    if (view.dtype() == dtype &&
        JointStride(view, order.first(dense_dims), 1) == 1) {
      const auto stride = JointStride(view, order.subspan(dense_dims), plane);
      if (stride) return {ArrayOf(view).data, *stride};
    }
    return {Read(view, dtype, order).data, plane};
  };
  rows.inputs[0] = read(x);
  if (y != nullptr) rows.inputs[1] = read(*y);
  return rows;
}

Array Job::Allocate(DType dtype, int64_t count) {
  return ok() ? ValueOrEmpty(arena_.Allocate(dtype, count))
              : Array{nullptr, dtype};
}

void Job::Fill(Array array, int64_t count, double value) {
  if (!ok() || array.data == nullptr) return;
  status_ = LaunchFill(stream_, View(&value, {}),
                       {array.data, array.dtype, {count}, stream_.device()});
}

Partials Job::RunRows(int index, const ProgramBytes& program,
                      const Rows& rows) {
  if (!ok() || rows.inputs[0].data == nullptr) return {};
  const Compiled& loops = *entry_(index);
  return ValueOrEmpty(loops.engine->run_rows(loops, program, rows, arena_));
}

void Job::RunTaskGroups(int index, const ProgramBytes& program,
                        TaskGroups task_groups) {
  if (!ok() || task_groups.count == 0) return;
  const Compiled& loops = *entry_(index);
  status_ = loops.engine->run_task_groups(loops, program, task_groups, arena_);
}

Partials Job::RunList(int index, const ProgramBytes& program, DType dtype,
                      absl::Span<const Listed> list, double padding) {
  if (!ok()) return {};
  const Compiled& loops = *entry_(index);
  return ValueOrEmpty(
      loops.engine->run_list(loops, program, dtype, list, padding, arena_));
}

absl::Status Job::Finish() {
  for (const auto& [name, home, copy] : written_) {
    if (!ok() || !copy) continue;
    status_ = LaunchCopy(stream_, *copy, home);
  }
  return status_;
}

}  // namespace gemops::row
