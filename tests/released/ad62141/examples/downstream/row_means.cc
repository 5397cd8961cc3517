// Prints the mean of each row of a matrix.

#include <iostream>

#include "gemops/reduce/mean.h"

int main() {
  const float matrix[] = {1, 2, 3, 10, 20, 60};
  const absl::StatusOr<gemops::Tensor> means =
      gemops::Mean(gemops::Stream(), gemops::View(matrix, {2, 3}), {1});
  if (!means.ok()) {
    std::cerr << means.status() << "\n";
    return 1;
  }
  std::cout << means->data<float>()[0] << " " << means->data<float>()[1]
            << "\n";
}
