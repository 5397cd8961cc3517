// The steps that compute nothing: views, and questions about sizes.

#ifndef GEMOPS_FUSE_VIEWS_H_
#define GEMOPS_FUSE_VIEWS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/fuse/recording.h"

namespace gemops::fuse {

// A step's arguments, once Check() has accepted them.
class Given {
 public:
  explicit Given(absl::Span<const Value> values) : values_(values) {}

  // `types` has a letter for each: t for a tensor, n a number, i an int, d an
  // int or a list of them, l a list, y a dtype or a tensor that has it, and w a
  // word. One in upper case may be missing.
  absl::Status Check(std::string_view types) const;

  bool has(size_t i) const {
    return i < values_.size() && values_[i].index() != 0;
  }
  const Value& operator[](size_t i) const { return values_[i]; }
  const View& tensor(size_t i = 0) const { return *values_[i].As<View>(); }
  Dims dims(size_t i) const;
  int64_t integer(size_t i, int64_t otherwise = 0) const {
    return has(i) ? dims(i).front() : otherwise;
  }
  DType dtype(size_t i, DType otherwise) const;

 private:
  absl::Span<const Value> values_;
};

// Nothing if `step` is of another kind.
std::optional<absl::StatusOr<Value>> TakeView(std::string_view step,
                                              const Given& given);

// `view`'s first element, with other sizes and strides.
View Restrided(const View& view, DimSpan sizes, DimSpan strides);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_VIEWS_H_
