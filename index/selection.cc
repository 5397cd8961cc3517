#include "gemops/index/selection.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/iteration.h"
#include "gemops/ops/layout.h"

namespace gemops::index {
namespace {

constexpr int64_t kPicked = -1;

absl::Status CheckIndex(const View& index, Device device) {
  GEMOPS_RETURN_IF_ERROR(CheckView("index", index, device));
  if (index.dtype() == DType::kInt64 || index.dtype() == DType::kInt32) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("index has dtype ", index.dtype(), ", not int64 or int32"));
}

// With `count` more dims of size 1 at its end.
View Padded(const View& index, size_t count) {
  Dims sizes(index.sizes().begin(), index.sizes().end());
  Dims strides(index.strides().begin(), index.strides().end());
  sizes.resize(sizes.size() + count, 1);
  strides.resize(sizes.size(), 0);
  return {index.data(), index.dtype(), sizes, strides, index.device()};
}

void Walk(DimSpan table, int64_t dim, Selection& selection) {
  selection.sizes.push_back(table[dim]);
  selection.table_dims.push_back(dim);
}

void Pick(DimSpan sizes, Selection& selection) {
  selection.sizes.insert(selection.sizes.end(), sizes.begin(), sizes.end());
  selection.table_dims.resize(selection.sizes.size(), kPicked);
}

absl::StatusOr<Dims> Broadcast(absl::Span<const View> indices) {
  Dims sizes;
  for (const View& index : indices) {
    const DimSpan own = index.sizes();
    if (own.size() > sizes.size()) {
      sizes.insert(sizes.begin(), own.size() - sizes.size(), 1);
    }
    for (int64_t* size = sizes.end() - own.size(); const int64_t each : own) {
      if (*size == 1) *size = each;
      if (*size++ == each || each == 1) continue;
      return absl::OutOfRangeError(
          absl::StrCat("an index of sizes ", DimsToString(own),
                       " does not broadcast with those before it"));
    }
  }
  return sizes;
}

}  // namespace

View Selection::Base(const View& table) const {
  Dims strides;
  for (const int64_t dim : table_dims) {
    strides.push_back(dim == kPicked ? 0 : table.strides()[dim]);
  }
  return {table.data(), table.dtype(), sizes, strides, table.device()};
}

Bounds Selection::BoundsOf(const View& table, const Key& key) const {
  return {
      SizeAlong(table, key.dim),
      table.rank() == 0 || table.numel() == 0 ? 0 : ByteStride(table, key.dim),
      wraps};
}

absl::StatusOr<Selection> SelectRows(DimSpan table, const View& indices,
                                     Device device) {
  GEMOPS_RETURN_IF_ERROR(CheckIndex(indices, device));
  if (table.size() != 2) {
    return absl::InvalidArgumentError(absl::StrCat(
        "weight has sizes ", DimsToString(table), ", and is no matrix"));
  }
  Selection selection;
  Pick(indices.sizes(), selection);
  Walk(table, 1, selection);
  selection.keys.push_back({Padded(indices, 1), 0});
  return selection;
}

absl::StatusOr<Selection> SelectSlices(DimSpan table, int64_t dim,
                                       const View& index, Device device) {
  GEMOPS_RETURN_IF_ERROR(CheckIndex(index, device));
  const int rank = static_cast<int>(table.size());
  GEMOPS_DECLARE_OR_RETURN(along, WrapDim(dim, rank));
  if (index.rank() > 1) {
    return absl::OutOfRangeError(absl::StrCat(
        "index has sizes ", DimsToString(index.sizes()), ", and is no vector"));
  }
  Selection selection;
  for (int each = 0; each < std::max(rank, 1); ++each) {
    each == along ? Pick({index.numel()}, selection)
                  : Walk(table, each, selection);
  }
  selection.keys.push_back(
      {Padded(index, selection.sizes.size() - 1 - along), along});
  return selection;
}

absl::StatusOr<Selection> SelectElements(DimSpan table, int64_t dim,
                                         const View& index, Device device) {
  GEMOPS_RETURN_IF_ERROR(CheckView("index", index, device));
  const int rank = static_cast<int>(table.size());
  GEMOPS_DECLARE_OR_RETURN(along, WrapDim(dim, rank));
  Selection selection;
  Pick(index.sizes(), selection);
  selection.keys.push_back({index, along});
  if (index.numel() == 0) return selection;

  GEMOPS_RETURN_IF_ERROR(CheckIndex(index, device));
  bool fits = std::max(rank, 1) == std::max(index.rank(), 1);
  for (int each = 0; fits && each < index.rank(); ++each) {
    if (each == along) continue;
    selection.table_dims[each] = each;
    fits = index.sizes()[each] <= table[each];
  }
  if (fits) return selection;
  return absl::InvalidArgumentError(
      absl::StrCat("index has sizes ", DimsToString(index.sizes()),
                   ", which apart from dim ", along,
                   " do not fit within the input's ", DimsToString(table)));
}

absl::StatusOr<Selection> SelectByMany(DimSpan table,
                                       absl::Span<const View> indices,
                                       DimSpan dims, Device device) {
  const int rank = static_cast<int>(table.size());
  if (indices.empty() || indices.size() >= kMaxSlots) {
    return absl::UnimplementedError(absl::StrCat(
        "there are ", indices.size(), " indices, not 1 to ", kMaxSlots - 1));
  }
  if (indices.size() > table.size()) {
    return absl::OutOfRangeError(absl::StrCat("there are ", indices.size(),
                                              " indices for ", rank, " dims"));
  }
  Dims picked;
  for (size_t i = 0; i < indices.size(); ++i) {
    GEMOPS_RETURN_IF_ERROR(CheckIndex(indices[i], device));
    GEMOPS_DECLARE_OR_RETURN(dim, WrapDim(i < dims.size() ? dims[i] : i, rank));
    if ((!dims.empty() && dims.size() != indices.size()) ||
        (i > 0 && dim <= picked.back())) {
      return absl::InvalidArgumentError(absl::StrCat(
          "dims ", DimsToString(dims), " do not ascend, one for each index"));
    }
    picked.push_back(dim);
  }
  GEMOPS_DECLARE_OR_RETURN(shared, Broadcast(indices));

  const bool are_adjacent = picked.back() - picked.front() < std::ssize(picked);
  const int64_t first = are_adjacent ? picked.front() : 0;
  Selection selection;
  for (int dim = 0; dim < rank; ++dim) {
    if (dim == first) Pick(shared, selection);
    if (std::ranges::count(picked, dim) == 0) Walk(table, dim, selection);
  }
  for (size_t i = 0; i < indices.size(); ++i) {
    selection.keys.push_back(
        {Padded(indices[i], selection.sizes.size() - first - shared.size()),
         static_cast<int>(picked[i])});
  }
  selection.wraps = true;
  return selection;
}

}  // namespace gemops::index
