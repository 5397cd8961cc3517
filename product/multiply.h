// The front end of the skinny products, once their operands are matrices.

#ifndef GEMOPS_PRODUCT_MULTIPLY_H_
#define GEMOPS_PRODUCT_MULTIPLY_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/ops/matvec.h"
#include "gemops/product/operands.h"

namespace gemops::product {

// A call whose views are all among its Operands.
struct Factors {
  const View& input;   // [..., inputs]
  const View& weight;  // [outputs, inputs], as `format` stores them.
  matvec::Format format;
  const View* scales = nullptr;  // [outputs] or [outputs, groups].
  const View* bias = nullptr;    // Not yet checked against the result.
  // Whether the result and the bias are [outputs, rows], not [..., outputs].
  bool is_transposed = false;
};

// Checks the rest, obtains the output and launches the product.
absl::Status Multiply(const Stream& stream, const Operands& operands,
                      const Factors& factors, const Output& output);

}  // namespace gemops::product

#endif  // GEMOPS_PRODUCT_MULTIPLY_H_
