// What each back end of the Line engine offers.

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

namespace gemops::line {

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

  // Null if `count` is 0.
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

// A dense array that is one line.
struct Listed {
  const std::byte* data;
  int64_t length;
};

inline constexpr size_t kMostListed = 128;

// Each works on the arena's stream, and what it leaves lies in the arena.
struct Engine {
  // There is at least one line, and it has elements.
  absl::StatusOr<Leftovers> (*run_lines)(const Compiled& loops,
                                         const Program& program,
                                         const Lines& lines, Arena& arena);
  absl::Status (*run_teams)(const Compiled& loops, const Program& program,
                            Teams teams, Arena& arena);
  // Null on the CPU. At most kMostListed lines leave summaries, and those with
  // fewer pieces than others have theirs padded with `padding`.
  absl::StatusOr<Leftovers> (*run_list)(const Compiled& loops,
                                        const Program& program, DType dtype,
                                        absl::Span<const Listed> list,
                                        double padding, Arena& arena) = nullptr;
};

}  // namespace gemops::line

#endif  // GEMOPS_ENGINES_ROW_ENGINE_H_
