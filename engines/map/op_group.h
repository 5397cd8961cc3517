// An op group is a file of related pointwise ops, which are compiled together.
// Each is a functor: its rules and its arithmetic.
//
//   GEMOPS_MAP(Square, "square", (a), {.dtypes = kNumberDTypes}) {
//     return Mul(a, a);
//   }
//
// The arguments are of a type V, in the vocabulary of device/lanes.h. Each back
// end includes the file inside its own namespace, so it has no include guard,
// and includes nothing but other such fragments.

#ifndef GEMOPS_ENGINES_MAP_OP_GROUP_H_
#define GEMOPS_ENGINES_MAP_OP_GROUP_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <string_view>
#include <utility>

#include "gemops/device/dtype_set.h"
#include "gemops/device/lanes.h"
#include "gemops/ops/algebra.h"
#include "gemops/ops/names.h"

namespace gemops {

// The operands that go straight to float32 when an op computes in a 16-bit
// float, instead of being rounded to that first. Parameters always do.
enum class Unrounded : uint8_t {
  kNone,
  kNumbers,            // Numbers and 0-dim tensors.
  kNumbersAndSingleB,  // Those, and a second operand of one element.
};

// Which operands decide the order of a new result's dims. PyTorch's ops differ.
enum class Order : uint8_t {
  // Each operand in turn orders the dims that earlier operands leave tied.
  kByEach,
  kByEachBackward,
  kLikeFirst,  // Copies the first operand's strides, if it is dense.
  kRowMajor,
};

struct MapRules {
  // The dtypes that the op computes in. Operands that promote to another are
  // refused, unless `ints_become_floats` has them computed in float32.
  DTypeSet dtypes = kAnyDType;
  bool ints_become_floats = false;
  // The dtypes that get loops of their own, as bool and uint8 also do on a GPU.
  // Others are interpreted.
  DTypeSet tuned = kModelDTypes;
  // Whether the op's arithmetic is expensive. The interpreter's overhead is
  // then negligible, so the CPU always interprets the op, and a GPU's
  // interpreter does not inline it.
  bool heavy = false;
  // Whether the CPU, given millions of 16-bit floats, should compute a table of
  // the 65,536 possible results and look each element up. The op must have one
  // input, or be its first input times a function of its second, as a gradient
  // is.
  bool looks_up = false;
  Unrounded unrounded = Unrounded::kNone;

  // How many of the first arguments are bools, which take no part in promotion
  // and arrive as 0 or not 0.
  int conditions = 0;
  // How many of the last arguments are numbers that take no part in promotion.
  // Each must fit the type that the op computes in.
  int parameters = 0;
  // Whether the parameters must also suit the result's dtype, as `alpha` must:
  // a bool only for a bool result, and a float only for a float result.
  bool strict_parameters = false;

  // Whether the result is a bool, which the arithmetic gives as 0 or 1.
  bool tests = false;
  // Whether the result is float32 where it would be a 16-bit float.
  bool widens_halves = false;
  // Whether an integer second operand of zero is an error.
  bool divides = false;
  // Whether a first or second operand outside [0, 1], or NaN, is an error. It
  // is reported as an index out of range is.
  bool takes_probabilities = false;
  // Whether a bool operand is refused, whatever the other is.
  bool refuses_bools = false;
  // Whether operands with dims are refused unless they have one dtype.
  bool refuses_mixtures = false;
  // Whether an output that the caller supplies must have exactly the result's
  // dtype.
  bool keeps_dtype = false;
  // Whether the result is always one of the operands, so that the engine can
  // move their bits without converting them.
  bool selects = false;
  // Whether a float result may be stored to an integer or bool output.
  bool casts_down = false;
  // Whether a second output is int32, instead of having the first's dtype.
  // Either way, its values are computed in the first's dtype.
  bool second_is_int32 = false;
  Order order = Order::kByEach;

  // Which basic operation the op is, if any. Fused kernels use that to keep
  // values in registers, and to turn a division into a multiplication by a
  // reciprocal.
  Algebra algebra = Algebra::kOther;
  // Whether the op takes about one instruction, so that a fused kernel should
  // recompute its result instead of storing it.
  bool cheap = false;
};

inline constexpr MapRules kOfFloats = {.dtypes = kFloatDTypes};
inline constexpr MapRules kFloatMath = {.dtypes = kFloatDTypes,
                                        .ints_become_floats = true};
inline constexpr MapRules kHeavyFloatMath = {
    .dtypes = kFloatDTypes, .ints_become_floats = true, .heavy = true};

}  // namespace gemops

// Defines an op: the functions `Name` and `NameInto`, which a header declares,
// and a row of the op table. The last argument is its MapRules.
#define GEMOPS_MAP(Name, name, arguments, ...)                     \
  GEMOPS_DECLARE_FUNCTOR(Name, name, arguments, V, 1, __VA_ARGS__) \
  GEMOPS_ON_HOST(GEMOPS_DEFINE_OP, Name, name, arguments)          \
  GEMOPS_ARITHMETIC_OF(Name, arguments, V)

// The same for an op with two outputs, whose arithmetic returns both.
#define GEMOPS_MAP_PAIR(Name, name, arguments, ...)                      \
  GEMOPS_DECLARE_FUNCTOR(Name, name, arguments, Pair<V>, 2, __VA_ARGS__) \
  GEMOPS_ON_HOST(GEMOPS_DEFINE_PAIR_OP, Name, name, arguments)           \
  GEMOPS_ARITHMETIC_OF(Name, arguments, Pair<V>)

// Defines only a functor, `kNameFunctor`, for an op that chooses among several
// functors.
#define GEMOPS_STEP(Name, name, arguments, ...)                    \
  GEMOPS_DECLARE_FUNCTOR(Name, name, arguments, V, 1, __VA_ARGS__) \
  GEMOPS_ON_HOST(GEMOPS_DEFINE_FUNCTOR, Name, name, arguments)     \
  GEMOPS_ARITHMETIC_OF(Name, arguments, V)

#define GEMOPS_STEP_PAIR(Name, name, arguments, ...)                     \
  GEMOPS_DECLARE_FUNCTOR(Name, name, arguments, Pair<V>, 2, __VA_ARGS__) \
  GEMOPS_ON_HOST(GEMOPS_DEFINE_FUNCTOR, Name, name, arguments)           \
  GEMOPS_ARITHMETIC_OF(Name, arguments, Pair<V>)

// The rest of this file implements those macros. pointwise/op_group.cc defines
// GEMOPS_ON_HOST.

#ifndef GEMOPS_ON_HOST
#define GEMOPS_ON_HOST(...)
#endif

// `Type(of, i) name` for each of up to six names.
// clang-format off
#define GEMOPS_TYPED(Type, of, a, ...) Type(of, 0) a __VA_OPT__(, GEMOPS_TYPED_1(Type, of, __VA_ARGS__))
#define GEMOPS_TYPED_1(Type, of, a, ...) Type(of, 1) a __VA_OPT__(, GEMOPS_TYPED_2(Type, of, __VA_ARGS__))
#define GEMOPS_TYPED_2(Type, of, a, ...) Type(of, 2) a __VA_OPT__(, GEMOPS_TYPED_3(Type, of, __VA_ARGS__))
#define GEMOPS_TYPED_3(Type, of, a, ...) Type(of, 3) a __VA_OPT__(, GEMOPS_TYPED_4(Type, of, __VA_ARGS__))
#define GEMOPS_TYPED_4(Type, of, a, ...) Type(of, 4) a __VA_OPT__(, Type(of, 5) __VA_ARGS__)
// clang-format on
#define GEMOPS_AS_LANES(Lanes, index) [[maybe_unused]] Lanes
#define GEMOPS_LANE_ARGUMENTS(...) \
  (GEMOPS_TYPED(GEMOPS_AS_LANES, V, __VA_ARGS__))

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GEMOPS_DECLARE_FUNCTOR(Name, name, arguments, Result, outputs, ...) \
  struct Name##Functor {                                                    \
    static constexpr int kIndex = __COUNTER__ - kFirstCounter - 1;          \
    static constexpr MapRules kRules = __VA_ARGS__;                         \
    static constexpr int kOutputs = outputs;                                \
    static constexpr int kInputs =                                          \
        ArgumentNames(#arguments).count - kRules.parameters;                \
    template <class V>                                                      \
    static GEMOPS_LANES Result Apply GEMOPS_LANE_ARGUMENTS arguments;       \
  };                                                                        \
  template <>                                                               \
  struct FunctorAt<Name##Functor::kIndex> : Name##Functor {};

#define GEMOPS_ARITHMETIC_OF(Name, arguments, Result) \
  template <class V>                                  \
  GEMOPS_LANES Result Name##Functor::Apply GEMOPS_LANE_ARGUMENTS arguments
// NOLINTEND(bugprone-macro-parentheses)

#endif  // GEMOPS_ENGINES_MAP_OP_GROUP_H_
