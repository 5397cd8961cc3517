// One call of each op, for the promises that all ops share.

#ifndef GEMOPS_TESTS_SAMPLES_H_
#define GEMOPS_TESTS_SAMPLES_H_

#include <ostream>

#include "tests/array.h"
#include "tests/call.h"
#include "tests/pointwise_calls.h"
#include "tests/reduce_calls.h"
#include "tests/shape_calls.h"

namespace gemops::test {

struct Sample {
  const char* name;
  // `x` is a float matrix, and becomes the call's first input.
  Call (*call)(const Array& x);

  friend std::ostream& operator<<(std::ostream& stream, const Sample& sample) {
    return stream << sample.name;
  }
};

inline constexpr Sample kSamples[] = {
    {"CountNonzero", [](const Array& x) { return CountNonzeroOf(x); }},
    {"CountNonzeroColumns",
     [](const Array& x) { return CountNonzeroOf(x, {0}); }},
    {"Max", [](const Array& x) { return MaxOf(x); }},
    {"MaxRows", [](const Array& x) { return MaxAlong(x, 1); }},
    {"MaxColumns", [](const Array& x) { return MaxAlong(x, 0); }},
    {"Mean", [](const Array& x) { return MeanOf(x); }},
    {"MeanRows", [](const Array& x) { return MeanOf(x, {1}); }},
    {"MeanColumns", [](const Array& x) { return MeanOf(x, {0}); }},
    {"TrueDiv", [](const Array& x) { return kTrueDiv(x, 3); }},
    {"TrueDivTensors", [](const Array& x) { return kTrueDiv(x, x.Clone()); }},
    {"TruncDiv", [](const Array& x) { return kTruncDiv(100, x); }},
    {"FloorDiv",
     [](const Array& x) {
       return kFloorDiv(x, Iota(kInt32, Arrange({x.sizes()[1]})));
     }},
    {"Remainder",
     [](const Array& x) {
       return kRemainder(x, OnHost(ZeroDim(kFloat64, 0.7)));
     }},
    {"CatRows", [](const Array& x) { return CatOf({x, x.Clone()}); }},
    {"Cat",
     [](const Array& x) { return CatOf({x, Ones({x.sizes()[0], 1})}, 1); }},
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SAMPLES_H_
