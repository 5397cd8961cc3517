// One call of each op that has an input, for the promises that all ops share.

#ifndef GEMOPS_TESTS_TABLE_SAMPLES_H_
#define GEMOPS_TESTS_TABLE_SAMPLES_H_

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "tests/pointwise/calls.h"
#include "tests/reduce/calls.h"
#include "tests/shape/calls.h"
#include "tests/support/array.h"
#include "tests/support/call.h"

namespace gemops::test {

struct Sample {
  std::string name;
  // `x` is a float matrix, and becomes the call's first input that is not a
  // condition.
  std::function<Call(const Array& x)> call;
  // The row engine makes one dense copy of an input with gaps in its rows.
  bool copies_gaps_away = false;

  friend std::ostream& operator<<(std::ostream& stream, const Sample& sample) {
    return stream << sample.name;
  }
};

// Those that are written out, and a plain call of each other pointwise op.
const std::vector<Sample>& Samples();

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_TABLE_SAMPLES_H_
