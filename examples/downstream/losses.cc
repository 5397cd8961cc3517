// Runs our own op, on the GPU if there is one.

#include <iostream>

#include "gemops/ops/transfer.h"
#include "robust.h"

int main() {
  const gemops::Stream stream =
      gemops::Stream::Create(gemops::Device::Accelerator())
          .value_or(gemops::Stream());
  const float guesses[] = {1, 2, 7};
  const gemops::Tensor x =
      gemops::ToDevice(stream, gemops::View(guesses, {3})).value();
  const gemops::Tensor losses = robust::Huber(stream, x, 1, 2).value();
  const gemops::Tensor on_host = gemops::ToHost(stream, losses).value();
  std::cout << stream.device().ToString() << ":";
  for (int i = 0; i < 3; ++i) std::cout << " " << on_host.data<float>()[i];
  std::cout << "\n";
}
