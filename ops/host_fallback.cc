#include "gemops/ops/host_fallback.h"

#include <algorithm>
#include <list>
#include <utility>
#include <vector>

#include "gemops/device/cause.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/host_image.h"

namespace gemops {
namespace {

// Gives each tensor of a call an image of its own, so a call in place runs from
// one image into another.
class HostPass final : public Pass {
 public:
  HostPass(Queue& queue, absl::Span<const ResolvedOutput> outputs)
      : queue_(queue), outputs_(outputs) {}

  // NOLINTBEGIN(bugprone-return-const-ref-from-parameter)
  const View& Read(const View& view) override {
    return NeedsImage(view) ? NewImage(view, Use::kRead) : view;
  }

  const MutableView& Update(const MutableView& view) override {
    return NeedsImage(view) ? NewImage(view, Use::kUpdated) : view;
  }
  // NOLINTEND(bugprone-return-const-ref-from-parameter)

  absl::Span<const View> Read(absl::Span<const View> views) override {
    return NewImages(views, Use::kRead);
  }

  absl::Span<const View> Update(absl::Span<const View> views) override {
    return NewImages(views, Use::kUpdated);
  }

  Output Write(const Output& output) override {
    const ResolvedOutput& resolved =
        *std::ranges::find(outputs_, &output, &ResolvedOutput::output);
    if (!resolved.result) return nothing_;
    const MutableView& view = resolved.result->view;
    if (!NeedsImage(view)) return view;
    return NewImage(view, resolved.is_written ? Use::kWritten : Use::kNone);
  }

  absl::Status Wait() override {
    status_.Update(queue_.Synchronize());
    return status_;
  }

  // Copies all that the op has written to the device, and waits for that.
  absl::Status WriteBack() {
    for (const HostImage* image : written_) {
      if (status_.ok()) status_ = image->Upload(queue_);
    }
    return Wait();
  }

 private:
  enum class Use { kNone, kRead, kWritten, kUpdated };

  // An invalid view is one that the op ignores, or its check would have failed.
  static bool NeedsImage(const View& view) {
    return !view.device().is_cpu() && view.Validate().ok();
  }

  // After an error, which Wait() reports, this gives an empty view.
  const MutableView& NewImage(const View& view, Use use) {
    if (!status_.ok()) return nothing_;
    absl::StatusOr<HostImage> made = HostImage::Of(view);
    status_ = made.status();
    if (!status_.ok()) return nothing_;
    const HostImage& image = images_.emplace_back(*std::move(made));
    if (use == Use::kRead || use == Use::kUpdated) {
      status_ = image.Download(queue_);
    }
    if (use == Use::kWritten || use == Use::kUpdated) {
      written_.push_back(&image);
    }
    return image.view();
  }

  absl::Span<const View> NewImages(absl::Span<const View> views, Use use) {
    std::vector<View>& list = lists_.emplace_back();
    for (const View& view : views) {
      list.push_back(NeedsImage(view) ? NewImage(view, use) : view);
    }
    return list;
  }

  Queue& queue_;
  const absl::Span<const ResolvedOutput> outputs_;
  const Tensor nothing_;
  absl::Status status_;
  std::list<HostImage> images_;
  std::list<std::vector<View>> lists_;
  std::vector<const HostImage*> written_;
};

}  // namespace

absl::Status RunOnHost(
    const Stream& stream, absl::Span<const ResolvedOutput> outputs,
    absl::FunctionRef<absl::Status(const Stream&, Pass&)> run) {
  const Stream host = StreamInternals::BeginHostFallback(stream);
  HostPass pass(StreamInternals::queue(stream), outputs);
  const absl::Status status = run(host, pass);
  if (CauseOf(status) == Cause::kZeroDivision) {
    StreamInternals::DeferZeroDivision(stream);
  } else {
    GEMOPS_RETURN_IF_ERROR(status);
  }
  return pass.WriteBack();
}

}  // namespace gemops
