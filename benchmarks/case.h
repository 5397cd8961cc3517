// Benchmark cases, and their text format, which cases.txt describes.

#ifndef GEMOPS_BENCHMARKS_CASE_H_
#define GEMOPS_BENCHMARKS_CASE_H_

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "gemops/gemops.h"

namespace gemops::benchmarks {

// An op's arguments other than its operands. Each op reads those it takes.
struct Arguments {
  Dims dims;
  bool keepdim = false;
  std::optional<DType> dtype;
  Rounding rounding = Rounding::kNone;
  int64_t alpha = 1;
  Dims sizes;
};

// A random tensor, and the strided view of it that the op sees.
struct Input {
  DType dtype = DType::kFloat32;
  bool half_zero = false;
  int64_t stored_elements = 0;
  int64_t offset = 0;  // Of the view, in elements.
  Dims sizes;
  Dims strides;
};

struct Case {
  std::string name;
  std::string op;
  Arguments arguments;
  std::vector<std::variant<Input, Scalar>> operands;
};

// The text of cases.txt, neighbours.txt and sweep.txt, embedded at build time.
extern const char kBuiltInCases[];
extern const char kBuiltInNeighbours[];
extern const char kBuiltInSweep[];

// An error gives the line's number and what is wrong with it.
absl::StatusOr<std::vector<Case>> ParseCases(std::string_view text);

}  // namespace gemops::benchmarks

#endif  // GEMOPS_BENCHMARKS_CASE_H_
