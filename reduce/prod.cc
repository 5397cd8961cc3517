#include "gemops/reduce/prod.h"

#include "gemops/device/status_macros.h"
#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(NonzeroCount, "count_nonzero");
GEMOPS_KERNEL(Product, "prod");

namespace {

absl::StatusOr<DType> MultipliedDType(DType input, DType result) {
  GEMOPS_DECLARE_OR_RETURN(summed, reduce::SummedDType(input, result));
  return IsFloating(summed) ? summed : DType::kInt64;
}

absl::Status AlongDim(const Stream& stream, const View& input,
                      std::optional<int64_t> dim, bool keepdim,
                      std::optional<DType> dtype, const Output& out) {
  return ProdInto(stream, input, dim ? DimSpan(&*dim, 1) : DimSpan(), keepdim,
                  dtype, out);
}

}  // namespace

absl::Status ProdInto(const Stream& stream, const View& input, DimSpan dims,
                      bool keepdim, std::optional<DType> dtype,
                      const Output& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("prod", input, reduce::FirstOf(dims), keepdim, dtype, out)
          .If(dims.size() <= 1),
      ProdInto, input, dims, keepdim, dtype, out);
  reduce::ReduceRules rules =
      reduce::SumRules("prod", kProduct, input.dtype(), dtype);
  rules.compute_dtype = MultipliedDType;
  if (dtype == DType::kBool) {
    rules =
        reduce::TruthRules("prod", kNonzeroCount, Finish::kAll, DType::kBool);
  }
  rules.follows_out = false;
  return reduce::Reduce(rules, stream, input, dims, keepdim, {.values = &out});
}

absl::StatusOr<Tensor> Prod(const Stream& stream, const View& input,
                            DimSpan dims, bool keepdim,
                            std::optional<DType> dtype) {
  return Allocating(ProdInto, stream, input, dims, keepdim, dtype);
}

GEMOPS_ROWS(Declare<AlongDim>("prod(input, dim, keepdim, dtype)",
                              {.family = Family::kReduce}))

}  // namespace gemops
