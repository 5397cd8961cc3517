// Prints the op table as the Markdown of docs/op-list.md.

#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gemops/table/table.h"

namespace gemops {
namespace {

constexpr std::string_view kHead = R"(# List of ops

`./bazelw run //table:list_ops > docs/op-list.md` writes this page from the op table. [Ops](ops.md) has the semantics.

Ops are listed as PyTorch's kernels have them. Most C++ functions have that name in CamelCase, as in `CountNonzero` and
`CountNonzeroInto`; [Ops](ops.md) has those that differ, such as `FloorDiv`, `AdamStep` and the norms.
Arguments in brackets have defaults.

| Op | Outputs | Family | Computes in | Taken over in PyTorch |
|---|--:|---|---|---|
)";

std::string Signature(const Op& op) {
  const auto append = [](std::string* text, const Parameter& parameter) {
    absl::StrAppend(text, parameter.has_default ? "[" : "", parameter.name,
                    parameter.has_default ? "]" : "");
  };
  return absl::StrCat("`", op.name, "(",
                      absl::StrJoin(op.parameters(), ", ", append), ")`");
}

std::string DTypes(const OpFacts& facts) {
  std::vector<std::string_view> kinds;
  if (facts.dtypes.Has(DType::kBool)) kinds.emplace_back("bool");
  if (facts.dtypes.Has(DType::kInt64)) kinds.emplace_back("ints");
  if (facts.dtypes.Has(DType::kFloat32)) {
    kinds.emplace_back(facts.dtypes.Has(DType::kFloat64) ? "floats"
                                                         : "float32, halves");
  }
  return absl::StrCat(absl::StrJoin(kinds, ", "),
                      facts.ints_become_floats ? "; others as float32" : "");
}

}  // namespace
}  // namespace gemops

int main() {
  std::cout << gemops::kHead;
  for (const gemops::Op* op : gemops::AllOps()) {
    std::cout << "| " << gemops::Signature(*op) << " | " << op->outputs << " | "
              << NameOf(op->facts.family) << " | " << gemops::DTypes(op->facts)
              << " | " << (op->facts.serves_pytorch ? "Yes" : "No") << " |\n";
  }
}
