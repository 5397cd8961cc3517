// One call of each op that has an input, for the promises that all ops share.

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
    {"Sum", [](const Array& x) { return SumOf(x, {1}); }},
    {"Min", [](const Array& x) { return MinAlong(x, 0); }},
    {"Amax", [](const Array& x) { return AmaxOf(x, {0}); }},
    {"Amin", [](const Array& x) { return AminOf(x); }},
    {"Argmax", [](const Array& x) { return ArgmaxOf(x); }},
    {"Argmin", [](const Array& x) { return ArgminOf(x, {1}); }},
    {"Any", [](const Array& x) { return AnyOf(x, {1}); }},
    {"All", [](const Array& x) { return AllOf(x, {0}); }},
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
    {"Add", [](const Array& x) { return kAdd(x, x.Clone()); }},
    {"Sub", [](const Array& x) { return kSubThrice(x, 3); }},
    {"Mul", [](const Array& x) { return kMul(x, 0.5); }},
    {"Fmod", [](const Array& x) { return kFmod(x, 3); }},
    {"Maximum", [](const Array& x) { return kMaximum(x, 0); }},
    {"Minimum", [](const Array& x) { return kMinimum(3, x); }},
    {"Neg", [](const Array& x) { return kNeg(x); }},
    {"Abs", [](const Array& x) { return kAbs(x); }},
    {"Reciprocal", [](const Array& x) { return kReciprocal(x); }},
    {"Sqrt", [](const Array& x) { return kSqrt(x); }},
    {"Rsqrt", [](const Array& x) { return kRsqrt(x); }},
    {"Exp", [](const Array& x) { return kExp(x); }},
    {"Copy", [](const Array& x) { return CopyOf(x); }},
    {"Stack", [](const Array& x) { return StackOf({x, x.Clone()}, 1); }},
    {"CatRows", [](const Array& x) { return CatOf({x, x.Clone()}); }},
    {"Cat",
     [](const Array& x) { return CatOf({x, Ones({x.sizes()[0], 1})}, 1); }},
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SAMPLES_H_
