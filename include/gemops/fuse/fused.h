// Chains of ops that pass over memory once. Record one, and keep it:
//
//   const Fused swiglu = Fuse([](Expr a, Expr b) { return Silu(a) * b; });
//   absl::StatusOr<std::vector<Tensor>> results = swiglu(stream, {gate, up});
//
// See docs/fusion.md.

#ifndef GEMOPS_FUSE_FUSED_H_
#define GEMOPS_FUSE_FUSED_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/expr.h"  // IWYU pragma: export
#include "gemops/ops/operand.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"

namespace gemops::fuse {

// The arguments of one Fused::Into.
struct Call {
  absl::Span<const Operand> inputs;
  absl::Span<const Output> outs;
};

// What Fused::IntoEach does while a GPU kernel that it would launch for a call
// of one pass has not been compiled. Either way, compiling starts.
enum class Uncompiled : uint8_t {
  kRun,     // Runs the steps one by one, with the same bits.
  kCancel,  // Runs no call, and returns kCancelled.
};

// A recorded function of tensors and numbers, for any stream, dtypes, sizes and
// layouts. It is a handle, and many threads may call it at once. On the CPU, so
// may a child that was forked meanwhile.
//
// A pointwise result has the bits, dtype and strides that the ops give one by
// one. Their errors come with the number and the name of the step.
class Fused {
 public:
  // Calls `body` once. It returns a result, or a list of them.
  Fused(size_t input_count,
        absl::FunctionRef<Expr(absl::Span<const Expr>)> body);

  size_t input_count() const;
  size_t output_count() const;

  // How many times it has been planned. A plan serves all the sizes and numbers
  // of one kind of call: the same dtypes, orders of dims, and broadcasts.
  int64_t plan_count() const;

  // Every result is new memory.
  absl::StatusOr<std::vector<Tensor>> operator()(
      const Stream& stream, absl::Span<const Operand> inputs) const;

  // Each of `outs` must have its result's dtype and sizes. They may overlap the
  // inputs, which are then read first, but not one another. Providers are
  // called in their order, when the first result is due: passes that write only
  // temporaries may have run by then. If the call fails while computing, the
  // outs may hold anything.
  absl::Status Into(const Stream& stream, absl::Span<const Operand> inputs,
                    absl::Span<const Output> outs) const;

  // Into, for each of `calls` in any order, such as one for each of a model's
  // parameters. On an NVIDIA GPU, calls that are one pointwise pass share
  // launches.
  //
  // An out may be an input of its own call. Otherwise, the memory that it spans
  // may not meet that of any argument. If one call is refused, none runs.
  absl::Status IntoEach(const Stream& stream, absl::Span<const Call> calls,
                        Uncompiled uncompiled = Uncompiled::kRun) const;

  // A line for each pass over memory that such a call makes: its steps, and why
  // it stores what it does. It runs nothing.
  absl::StatusOr<std::string> Explain(const Stream& stream,
                                      absl::Span<const Operand> inputs) const;

 private:
  class State;

  std::shared_ptr<State> state_;
};

// Records `body`, which takes an Expr for each input.
template <class Body, size_t... kEach>
  requires(sizeof...(kEach) <= 64)
Fused Fuse(const Body& body, std::index_sequence<kEach...> = {}) {
  constexpr size_t kCount = sizeof...(kEach);
  if constexpr (std::invocable<Body, decltype(Expr(kEach))...>) {
    return Fused(kCount, [&]([[maybe_unused]] absl::Span<const Expr> inputs) {
      return body(inputs[kEach]...);
    });
  } else {
    return Fuse(body, std::make_index_sequence<kCount + 1>());
  }
}

// What has become of the GPU kernels that this process's calls asked for. It
// keeps at most 8,192, and any further ones count as failed.
struct KernelCounts {
  int64_t compiled = 0;
  int64_t cached = 0;  // Found on disk.
  int64_t failed = 0;  // Their groups stay interpreted.
  std::string latest_failure;
};

// Waits until each of those is ready or has failed. A group's next call outside
// a graph capture then switches to its kernel. No result depends on this.
KernelCounts WaitForKernels();

// Loads the kernels that have been compiled for the stream's GPU, so that a
// graph capture that begins next records them. It never waits, and returns
// false if others are still being compiled.
bool LoadKernels(const Stream& stream);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_FUSED_H_
