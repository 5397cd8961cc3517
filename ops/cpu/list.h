// Shares a list of arrays among threads, as if they lay end to end.

#ifndef GEMOPS_OPS_CPU_LIST_H_
#define GEMOPS_OPS_CPU_LIST_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "gemops/device/executor.h"

namespace gemops::cpu {

// The number of elements, one or more, in each array.
using CountAt = absl::FunctionRef<int64_t(size_t index)>;

// What one thread takes at a time: the end of an array, whole ones, and the
// start of another.
class ListShare {
 public:
  struct Piece {
    size_t index;
    int64_t begin;
    int64_t end;
  };

  // Chunks [begin, end), given the chunk at which each array starts.
  ListShare(CountAt count_at, absl::Span<const int64_t> starts, int64_t begin,
            int64_t end);

  std::optional<Piece> Next();

 private:
  CountAt count_at_;
  absl::Span<const int64_t> starts_;
  int64_t begin_;
  int64_t end_;
  size_t index_;
};

// Calls `run` on shares that cover `size` arrays, in parallel if that pays.
void ShareList(Executor& executor, size_t size, CountAt count_at,
               int64_t bytes_per_element,
               absl::FunctionRef<void(ListShare)> run);

}  // namespace gemops::cpu

#endif  // GEMOPS_OPS_CPU_LIST_H_
