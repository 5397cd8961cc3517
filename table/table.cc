#include "gemops/table/table.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gemops {

void AppendIndexRows(std::vector<const Op*>& table);
void AppendLossRows(std::vector<const Op*>& table);
void AppendNormalizeRows(std::vector<const Op*>& table);
void AppendOptimizeRows(std::vector<const Op*>& table);
void AppendPointwiseRows(std::vector<const Op*>& table);
void AppendProductRows(std::vector<const Op*>& table);
void AppendReduceRows(std::vector<const Op*>& table);
void AppendScanRows(std::vector<const Op*>& table);
void AppendShapeRows(std::vector<const Op*>& table);
void AppendWindowRows(std::vector<const Op*>& table);

namespace {

constexpr std::string_view kTypeNames[] = {
    "tensor", "operand", "condition", "number", "tensors", "int",
    "dims",   "flag",    "dtype",     "word",   "updated", "mask"};

std::string ToJson(DTypeSet set) {
  std::vector<std::string_view> names;
  for (int i = 0; i < kStoredDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (set.Has(dtype)) names.push_back(NameOf(dtype));
  }
  return absl::StrFormat(R"(["%s"])", absl::StrJoin(names, R"(", ")"));
}

void AppendParameter(std::string* json, const Parameter& parameter) {
  absl::StrAppendFormat(
      json, R"({"name": "%s", "type": "%s", "has_default": %v})",
      parameter.name, kTypeNames[static_cast<int>(parameter.type)],
      parameter.has_default);
}

void AppendOp(std::string* json, const Op* op) {
  absl::StrAppendFormat(
      json,
      R"({"name": "%s", "family": "%s", "outputs": %d, "dtypes": %s, )"
      R"("ints_become_floats": %v, "serves_pytorch": %v, "tests_bits": %v, )"
      R"("parameters": [%s]})",
      op->name, NameOf(op->facts.family), op->outputs, ToJson(op->facts.dtypes),
      op->facts.ints_become_floats, op->facts.serves_pytorch,
      op->facts.tests_bits,
      absl::StrJoin(op->parameters(), ", ", AppendParameter));
}

}  // namespace

absl::Span<const Op* const> AllOps() {
  static const absl::NoDestructor kTable([] {
    std::vector<const Op*> table;
    AppendIndexRows(table);
    AppendLossRows(table);
    AppendNormalizeRows(table);
    AppendOptimizeRows(table);
    AppendPointwiseRows(table);
    AppendProductRows(table);
    AppendReduceRows(table);
    AppendScanRows(table);
    AppendShapeRows(table);
    AppendWindowRows(table);
    std::ranges::sort(table, {}, [](const Op* op) {
      return std::tuple(op->facts.family, op->name, op->outputs);
    });
    return table;
  }());
  return *kTable;
}

const Op* FindOp(std::string_view name, size_t outputs) {
  for (const Op* op : AllOps()) {
    if (op->name == name && op->outputs == outputs) return op;
  }
  return nullptr;
}

std::string TableAsJson() {
  std::vector<int> codes(kStoredDTypeCount);
  for (int i = 0; i < kStoredDTypeCount; ++i) {
    codes[i] = internal::TraitsOf(static_cast<DType>(i)).dlpack_code;
  }
  return absl::StrFormat(R"({"dtypes": %s, "dlpack_codes": [%s], "ops": [%s]})",
                         ToJson(DTypeSet{~0U}), absl::StrJoin(codes, ", "),
                         absl::StrJoin(AllOps(), ",\n", AppendOp));
}

}  // namespace gemops
