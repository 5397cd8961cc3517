// A tour of the API: on the CPU, then on a GPU if there is one.
//
//   ./bazelw run //examples:quickstart
//   ./bazelw run --config=cuda //examples:quickstart
//
// For brevity it takes results with value(), which ends the program on an
// error. It also exits with 1 if an answer is wrong.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/gemops.h"

namespace {

using gemops::Stream;
using gemops::Tensor;
using gemops::View;

void Require(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << "wrong: " << what << "\n";
  std::exit(1);
}

// Prints a result from any device. ToHost waits for the stream.
template <class T>
void Show(const Stream& stream, std::string_view title, const View& result,
          const std::vector<T>& expected) {
  const Tensor host = gemops::ToHost(stream, result).value();
  std::cout << title << ": " << host << "\n";
  const T* values = host.data<T>();
  Require(values != nullptr && std::equal(values, values + host.numel(),
                                          expected.begin(), expected.end()),
          title);
}

// The same calls serve every device. `x` is [[1, 5, 3], [8, 0, -2]].
void Tour(const Stream& stream, const gemops::MutableView& x) {
  // An op returns a new tensor.
  const Tensor means = gemops::Mean(stream, x, /*dims=*/{1}).value();
  Show<float>(stream, "row means", means, {3, 2});

  const auto [maxima, indices] = gemops::Max(stream, x, /*dim=*/0).value();
  Show<float>(stream, "column maxima", maxima, {8, 5, 3});
  Show<int64_t>(stream, "their rows", indices, {1, 0, 0});

  // Views copy nothing, and ops read them in place.
  const View columns = x.Slice(1, 0, 3, /*step=*/2).value();
  const View column_of_means = means.Reshape({2, 1}).value();
  Show<int64_t>(stream, "non-zeros in columns 0 and 2",
                gemops::CountNonzero(stream, columns).value(), {4});
  Show<float>(stream, "those columns beside the means",
              gemops::Cat(stream, {columns, column_of_means}, 1).value(),
              {1, 3, 3, 8, -2, 2});

  // Operands broadcast, and may be numbers.
  Show<float>(stream, "x % its row's mean",
              gemops::Remainder(stream, x, column_of_means).value(),
              {1, 2, 0, 0, 0, 0});

  // The Into form writes into any view: here, in place.
  const absl::Status in_place = gemops::FloorDivInto(stream, x, 2, x);
  Require(in_place.ok(), in_place.message());
  Show<float>(stream, "x //= 2", x, {0, 2, 1, 4, 0, -1});

  // Bad input is a status.
  const absl::Status refusal = gemops::Div(stream, x, means).status();
  std::cout << "x / means: " << refusal << "\n";
  Require(absl::IsInvalidArgument(refusal), "x / means");
}

}  // namespace

int main() {
  const std::vector<float> values = {1, 5, 3, 8, 0, -2};

  std::cout << "On the CPU (" << gemops::SimdTargetName() << ")\n";
  std::vector<float> memory = values;
  Tour(Stream(), gemops::MutableView(memory.data(), {2, 3}));

  const absl::StatusOr<Stream> gpu =
      Stream::Create(gemops::Device::Accelerator());
  if (!gpu.ok()) {
    std::cout << "\nNo GPU: " << gpu.status().message() << "\n";
    return 0;
  }
  std::cout << "\nOn " << gpu->device().ToString() << "\n";
  Tour(*gpu, gemops::ToDevice(*gpu, View(values.data(), {2, 3})).value());
  return 0;
}
