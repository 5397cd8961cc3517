// The functions that each back end of the row engine provides.

#ifndef GEMOPS_ENGINES_ROW_ENGINE_H_
#define GEMOPS_ENGINES_ROW_ENGINE_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream.h"
#include "gemops/engines/row/work.h"

namespace gemops::row {

// Working memory from a stream's allocator, returned in stream order.
class Arena {
 public:
  explicit Arena(const Stream& stream) : stream_(stream) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() {
    for (const auto& [data, bytes] : blocks_) {
      stream_.allocator().Deallocate(data, bytes, stream_.native_stream());
    }
  }

  const Stream& stream() const { return stream_; }

  // Allocates `count` elements. The array's data is null if `count` is 0.
  absl::StatusOr<Array> Allocate(DType dtype, int64_t count) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, SizeOf(dtype), &bytes)) {
      return absl::ResourceExhaustedError("the working memory is past size_t");
    }
    if (bytes == 0) return Array{nullptr, dtype};
    GEMOPS_DECLARE_OR_RETURN(
        data, stream_.allocator().Allocate(bytes, stream_.native_stream()));
    blocks_.emplace_back(data, bytes);
    return Array{static_cast<std::byte*>(data), dtype};
  }

 private:
  const Stream& stream_;
  absl::InlinedVector<std::pair<void*, size_t>, 8> blocks_;
};

// An entry of Engine::run_list's list: a dense array, treated as one row.
struct Listed {
  const std::byte* data;
  int64_t length;
};

inline constexpr size_t kMostListed = 128;

// A back end's entry points. Each works on the arena's stream, and allocates
// its partial results in the arena.
struct Engine {
  // Runs a row program. There must be at least one row, and it must not be
  // empty.
  absl::StatusOr<Partials> (*run_rows)(const Compiled& loops,
                                       const ProgramBytes& program,
                                       const Rows& rows, Arena& arena);
  absl::Status (*run_task_groups)(const Compiled& loops,
                                  const ProgramBytes& program,
                                  TaskGroups task_groups, Arena& arena);
  // Runs a program on at most kMostListed separate arrays, each of which writes
  // partials. Arrays with fewer pieces than others get extra partials filled
  // with `padding`. This is null on the CPU.
  absl::StatusOr<Partials> (*run_list)(const Compiled& loops,
                                       const ProgramBytes& program, DType dtype,
                                       absl::Span<const Listed> list,
                                       double padding, Arena& arena) = nullptr;
};

}  // namespace gemops::row

#endif  // GEMOPS_ENGINES_ROW_ENGINE_H_
