// One call of an op on the Line engine: it checks the arguments, copies those
// that do not lie as the engine needs them, and runs the programs of a sheet.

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

#define GEMOPS_LINE GEMOPS_LANES
#define GEMOPS_EACH

namespace gemops::lanes {
#include "gemops/engines/row/program-inl.h"
}  // namespace gemops::lanes

namespace gemops::line {

// How a tensor's dims become lines. Of `order`, which lists them innermost
// first, `inner_dims` make the inner axis and the next `line_dims` the length.
struct Arrangement {
  // Lines along `count` dims from `first` on.
  static Arrangement RowMajor(int rank, int first, int count);

  Dims order;
  int inner_dims;
  int line_dims;
};

// What a given output must be like, beyond its sizes.
enum class Fit : uint8_t {
  kSameDType,
  kInPlace,  // The same, but it may be the very view that an input is.
  kAnyFloat,
};

// Accept every input, then Write every output, then do the rest. After the
// first error those later steps do nothing, and Finish() returns it.
class Job {
 public:
  using Entry = const Compiled* (*)(int index);

  Job(const Stream& stream, Entry on_cpu, Entry on_accelerator);

  bool ok() const { return status_.ok(); }
  // Where the programs run: on the CPU, too, for a vendor's device.
  const Stream& stream() const { return arena_.stream(); }
  bool on_cpu() const { return stream().device().is_cpu(); }

  // Refuses a view that is invalid or elsewhere. It must outlive the job.
  absl::Status Accept(std::string_view name, const View& view);
  // The same, and one that is not of floats.
  absl::Status AcceptFloats(std::string_view name, const View& view);
  // The same, and one that has other sizes or none of `dtypes`.
  absl::Status Accept(std::string_view name, const View& view, DimSpan sizes,
                      std::initializer_list<DType> dtypes);
  absl::Status Accept(std::string_view name, const std::optional<View>& view,
                      DimSpan sizes, std::initializer_list<DType> dtypes) {
    return view ? Accept(name, *view, sizes, dtypes) : absl::OkStatus();
  }

  // Where to write a result, dense in `order` or else row-major.
  Array Write(std::string_view name, const Output& output,
              const TensorSpec& spec, Fit fit, DimSpan order = {});
  Array Write(std::string_view name, const std::optional<Output>& output,
              const TensorSpec& spec, Fit fit, DimSpan order = {}) {
    return output ? Write(name, *output, spec, fit, order) : Array();
  }
  // An accepted view, to read and to write.
  Array Update(std::string_view name, const MutableView& view);

  // An accepted view's elements, likewise dense, and converted if need be.
  Array Read(const View& view, DType dtype, DimSpan order = {});
  Array Read(const View& view) { return Read(view, view.dtype()); }
  Array Read(const std::optional<View>& view) {
    return view ? Read(*view) : Array();
  }
  // The lines of one or two accepted views of the same sizes.
  Lines ReadLines(const Arrangement& arrangement, DType dtype, const View& x,
                  const View* y = nullptr);

  Array Allocate(DType dtype, int64_t count);
  // Sets the first `count` numbers, if there is an array.
  void Fill(Array array, int64_t count, double value);

  // Moves results that were written to copies.
  absl::Status Finish();

 protected:
  // `index` is the program's place in its sheet. Without elements, nothing
  // runs.
  Leftovers RunLines(int index, const Program& program, const Lines& lines);
  void RunTeams(int index, const Program& program, Teams teams);
  Leftovers RunList(int index, const Program& program, DType dtype,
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
  // An uninitialized view where the programs run.
  MutableView NewView(DType dtype, DimSpan sizes, DimSpan order);

  const Stream& stream_;
  // For a vendor's device for which we have no code.
  const std::optional<Stream> host_;
  const Entry entry_;
  Arena arena_;
  absl::Status status_;
  absl::InlinedVector<std::pair<std::string_view, const View*>, 8> inputs_;
  absl::InlinedVector<Written, 3> written_;
};

template <class OpGroup, Job::Entry kOnCpu, Job::Entry kOnAccelerator>
class JobOf : public Job {
 public:
  explicit JobOf(const Stream& stream) : Job(stream, kOnCpu, kOnAccelerator) {}

  template <lanes::ForLines P>
  Leftovers Run(const P& program, const Lines& lines) {
    return RunLines(OpGroup::template IndexOf<P>(), BytesOf(program), lines);
  }

  template <class P>
  void Run(const P& program, Teams teams) {
    RunTeams(OpGroup::template IndexOf<P>(), BytesOf(program), teams);
  }

  // Not on the CPU; see Engine::run_list.
  template <lanes::ForLines P>
  Leftovers Run(const P& program, DType dtype, absl::Span<const Listed> list,
                double padding) {
    return RunList(OpGroup::template IndexOf<P>(), BytesOf(program), dtype,
                   list, padding);
  }

  // Runs `program`, and if that leaves summaries, `Merge{pieces, program}` for
  // each statistic.
  template <class Merge, lanes::ForLines P>
  void Reduce(const P& program, Lines lines, Grouping grouping) {
    lines.leaves |= grouping.LinesOfEach() > 1;
    const lanes::Pieces pieces = {Run(program, lines), grouping};
    if (pieces.left.array.data == nullptr) return;
    Run(Merge{pieces, program}, Teams{grouping.statistics, pieces.OfEach()});
  }

 private:
  template <class P>
  static Program BytesOf(const P& program) {
    static_assert(sizeof(P) <= sizeof(Program) &&
                  std::is_trivially_copyable_v<P>);
    Program bytes;
    std::memcpy(&bytes, &program, sizeof(P));
    return bytes;
  }
};

}  // namespace gemops::line

// Defines `Job`, for the lanes::OpGroup that the file has included and its
// BUILD rule has compiled under this name. Use it in namespace gemops.
#define GEMOPS_LINE_SHEET(Name)                                  \
  namespace compiled {                                           \
  const line::Compiled* Name##OnCpu(int);                        \
  const line::Compiled* Name##OnAccelerator(int);                \
  }                                                              \
  namespace {                                                    \
  using Job = line::JobOf<lanes::OpGroup, compiled::Name##OnCpu, \
                          compiled::Name##OnAccelerator>;        \
  }                                                              \
  static_assert(true)

#endif  // GEMOPS_ENGINES_ROW_JOB_H_
