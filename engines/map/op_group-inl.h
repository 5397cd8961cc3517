// Includes GEMOPS_OP_GROUP, and numbers its functors; see op_group.h.

template <int kIndex>
struct FunctorAt;

constexpr int kFirstCounter = __COUNTER__;
#include GEMOPS_OP_GROUP

struct OpGroup {
  static constexpr int kCount = __COUNTER__ - kFirstCounter - 1;
  using EachIndex = std::make_integer_sequence<int, kCount>;

  template <int kIndex>
  struct Functor : FunctorAt<kIndex> {
    // Applies the functor to `inputs`, followed by as many of the iteration's
    // `parameters` as it takes.
    template <class V, class... Inputs>
    static GEMOPS_LANES auto Call(const V* parameters, Inputs... inputs) {
      return CallWith(std::make_index_sequence<Functor::kRules.parameters>(),
                      parameters, inputs...);
    }

   private:
    template <size_t... kEach, class V, class... Inputs>
    static GEMOPS_LANES auto CallWith(std::index_sequence<kEach...>,
                                      [[maybe_unused]] const V* parameters,
                                      Inputs... inputs) {
      return Functor::template Apply<V>(inputs..., parameters[kEach]...);
    }
  };
};
