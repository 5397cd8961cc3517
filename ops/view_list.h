#ifndef GEMOPS_OPS_VIEW_LIST_H_
#define GEMOPS_OPS_VIEW_LIST_H_

#include <cstddef>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/view.h"

namespace gemops {

// The views that an op takes as a list. They need not all exist at once: a
// million views take far more memory than a million small tensors do. It refers
// to what it was made from, so use it only as an argument.
class ViewList {
 public:
  // Up to here it is faster to make the views once than in every pass.
  static constexpr size_t kShort = 16384;

  ViewList(absl::Span<const View> views)  // NOLINT: implicit.
      : size_(views.size()), views_(views.data()) {}
  ViewList(size_t size, absl::FunctionRef<View(size_t)> make)
      : size_(size), make_(make) {}

  size_t size() const { return size_; }
  View operator[](size_t i) const { return make_ ? (*make_)(i) : views_[i]; }

  // Calls `visit(i, view)` for each view, up to its first error.
  template <class Visitor>
  absl::Status ForEach(Visitor visit) const {
    if (make_) [[unlikely]] {
      return MakeEach(visit);
    }
    for (size_t i = 0; i < size_; ++i) {
      GEMOPS_RETURN_IF_ERROR(visit(i, views_[i]));
    }
    return absl::OkStatus();
  }

 private:
  [[gnu::noinline]] absl::Status MakeEach(
      absl::FunctionRef<absl::Status(size_t, const View&)> visit) const {
    for (size_t i = 0; i < size_; ++i) {
      GEMOPS_RETURN_IF_ERROR(visit(i, (*make_)(i)));
    }
    return absl::OkStatus();
  }

  size_t size_;
  const View* views_ = nullptr;
  std::optional<absl::FunctionRef<View(size_t)>> make_;
};

}  // namespace gemops

#endif  // GEMOPS_OPS_VIEW_LIST_H_
