// Includes GEMOPS_SHEET, and numbers its rows; see sheet.h.

template <int kRow>
struct FunctorAt;

constexpr int kBeforeRows = __COUNTER__;
#include GEMOPS_SHEET

struct Sheet {
  static constexpr int kRows = __COUNTER__ - kBeforeRows - 1;
  using EachRow = std::make_integer_sequence<int, kRows>;

  template <int kIndex>
  struct Row : FunctorAt<kIndex> {
    // The arithmetic, given the inputs and all of an iteration's parameters.
    template <class V, class... Inputs>
    static GEMOPS_LANES auto Call(const V* parameters, Inputs... inputs) {
      return CallWith(std::make_index_sequence<Row::kRules.parameters>(),
                      parameters, inputs...);
    }

   private:
    template <size_t... kEach, class V, class... Inputs>
    static GEMOPS_LANES auto CallWith(std::index_sequence<kEach...>,
                                      [[maybe_unused]] const V* parameters,
                                      Inputs... inputs) {
      return Row::template Apply<V>(inputs..., parameters[kEach]...);
    }
  };
};
