// One call of an op on the row engine. A Job checks the arguments, copies those
// whose layout the engine cannot take, and runs the programs of an op group.

#ifndef GEMOPS_ENGINES_ROW_JOB_H_
#define GEMOPS_ENGINES_ROW_JOB_H_

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <numbers>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/lanes.h"
#include "gemops/device/stream.h"
#include "gemops/engines/row/engine.h"  // IWYU pragma: export
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

#define GEMOPS_ROW_INLINE GEMOPS_LANES
#define GEMOPS_LAMBDA

namespace gemops::lanes {
#include "gemops/engines/row/program-inl.h"
}  // namespace gemops::lanes

namespace gemops::row {

// How a tensor's dims become rows. `order` lists the dims, innermost first. The
// first `inner_dims` of them make the inner axis, and the next `row_dims` make
// the length.
struct Arrangement {
  // The arrangement whose rows span the `count` dims that start at `first`.
  static Arrangement RowMajor(int rank, int first, int count);

  Dims order;
  int inner_dims;
  int row_dims;
};

// What an output that the caller supplies must satisfy, besides its sizes.
enum class Fit : uint8_t {
  kSameDType,
  kInPlace,  // As kSameDType, but the output may be the same view as an input.
  kAnyFloat,
};

// An op calls Accept for every input, then Write for every output, and then the
// other functions. After the first error the later steps do nothing, and
// Finish() returns that error.
class Job {
 public:
  using Entry = const Compiled* (*)(int index);

  Job(const Stream& stream, Entry on_cpu, Entry on_accelerator);

  // Whether the job still does work. It does none after an error, nor on an
  // external vendor's device, where it only checks the call.
  bool ok() const { return status_.ok() && !only_checks_; }
  const Stream& stream() const { return stream_; }
  bool on_cpu() const { return stream().device().is_cpu(); }

  // Registers an input, or returns an error if the view is invalid or on
  // another device. The view must outlive the job.
  absl::Status Accept(std::string_view name, const View& view);
  // As Accept, but also refuses a view whose dtype is not a float.
  absl::Status AcceptFloats(std::string_view name, const View& view);
  // As Accept, but also refuses a view with other sizes, or with none of
  // `dtypes`.
  absl::Status Accept(std::string_view name, const View& view, DimSpan sizes,
                      std::initializer_list<DType> dtypes);
  absl::Status Accept(std::string_view name, const std::optional<View>& view,
                      DimSpan sizes, std::initializer_list<DType> dtypes) {
    return view ? Accept(name, *view, sizes, dtypes) : absl::OkStatus();
  }

  // Returns the array to write a result to, which is dense in `order`, or
  // row-major if that is empty.
  Array Write(std::string_view name, const Output& output,
              const TensorSpec& spec, Fit fit, DimSpan order = {});
  Array Write(std::string_view name, const std::optional<Output>& output,
              const TensorSpec& spec, Fit fit, DimSpan order = {}) {
    return output ? Write(name, *output, spec, fit, order) : Array();
  }
  // Returns an array through which an accepted view is both read and written.
  Array Update(std::string_view name, const MutableView& view);

  // Returns an accepted view's elements as `dtype`, dense in `order`. It copies
  // them if need be.
  Array Read(const View& view, DType dtype, DimSpan order = {});
  Array Read(const View& view) { return Read(view, view.dtype()); }
  Array Read(const std::optional<View>& view) {
    return view ? Read(*view) : Array();
  }
  // Describes one or two accepted views of the same sizes as Rows. It copies a
  // view whose dtype or layout the engine cannot read.
  Rows ReadRows(const Arrangement& arrangement, DType dtype, const View& x,
                const View* y = nullptr);

  Array Allocate(DType dtype, int64_t count);
  // Sets the first `count` elements to `value`, unless the array is null.
  void Fill(Array array, int64_t count, double value);

  // Copies results from temporary arrays to their outputs, and returns the
  // first error.
  absl::Status Finish();

 protected:
  // `index` is the program's position in its op group. These functions run
  // nothing if there are no elements.
  Partials RunRows(int index, const ProgramBytes& program, const Rows& rows);
  void RunTaskGroups(int index, const ProgramBytes& program,
                     TaskGroups task_groups);
  Partials RunList(int index, const ProgramBytes& program, DType dtype,
                   absl::Span<const Listed> list, double padding);

 private:
  struct Written {
    std::string_view name;
    MutableView home;
    std::optional<MutableView> copy;
  };

  template <class T>
  T ValueOrEmpty(absl::StatusOr<T> result);
  Array WriteView(std::string_view name, const MutableView& view, Fit fit,
                  DimSpan order);
  // Allocates an uninitialized temporary on the stream's device.
  MutableView NewView(DType dtype, DimSpan sizes, DimSpan order);

  const Stream& stream_;
  const Entry entry_;
  const bool only_checks_;
  Arena arena_;
  absl::Status status_;
  absl::InlinedVector<std::pair<std::string_view, const View*>, 8> inputs_;
  absl::InlinedVector<Written, 3> written_;
};

template <class OpGroup, Job::Entry kOnCpu, Job::Entry kOnAccelerator>
class JobOf : public Job {
 public:
  explicit JobOf(const Stream& stream) : Job(stream, kOnCpu, kOnAccelerator) {}

  template <lanes::ForRows P>
  Partials Run(const P& program, const Rows& rows) {
    return RunRows(OpGroup::template IndexOf<P>(), BytesOf(program), rows);
  }

  template <class P>
  void Run(const P& program, TaskGroups task_groups) {
    RunTaskGroups(OpGroup::template IndexOf<P>(), BytesOf(program),
                  task_groups);
  }

  // Runs `program` on a list of arrays. GPU only; see Engine::run_list.
  template <lanes::ForRows P>
  Partials Run(const P& program, DType dtype, absl::Span<const Listed> list,
               double padding) {
    return RunList(OpGroup::template IndexOf<P>(), BytesOf(program), dtype,
                   list, padding);
  }

  // Runs `program`. If that writes partials, this then runs `Merge{pieces,
  // program}` for each statistic.
  template <class Merge, lanes::ForRows P>
  void Reduce(const P& program, Rows rows, Grouping grouping) {
    rows.writes_partials |= grouping.RowsOfEach() > 1;
    const lanes::Pieces pieces = {Run(program, rows), grouping};
    if (pieces.partials.array.data == nullptr) return;
    Run(Merge{pieces, program},
        TaskGroups{grouping.statistics, pieces.OfEach()});
  }

 private:
  template <class P>
  static ProgramBytes BytesOf(const P& program) {
    static_assert(sizeof(P) <= sizeof(ProgramBytes) &&
                  std::is_trivially_copyable_v<P>);
    ProgramBytes bytes;
    std::memcpy(&bytes, &program, sizeof(P));
    return bytes;
  }
};

}  // namespace gemops::row

// Defines `Job`, for the lanes::OpGroup that the file has included and its
// BUILD rule has compiled under this name. Use it in namespace gemops.
#define GEMOPS_ROW_OP_GROUP(Name)                               \
  namespace compiled {                                          \
  const row::Compiled* Name##OnCpu(int);                        \
  const row::Compiled* Name##OnAccelerator(int);                \
  }                                                             \
  namespace {                                                   \
  using Job = row::JobOf<lanes::OpGroup, compiled::Name##OnCpu, \
                         compiled::Name##OnAccelerator>;        \
  }                                                             \
  static_assert(true)

#endif  // GEMOPS_ENGINES_ROW_JOB_H_
