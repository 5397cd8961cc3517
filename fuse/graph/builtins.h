// The steps that are not rows of the op table: views, casts, fills and lists.
// docs/fusion.md has those that users may write.

#ifndef GEMOPS_FUSE_GRAPH_BUILTINS_H_
#define GEMOPS_FUSE_GRAPH_BUILTINS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "gemops/fuse/graph/builder.h"

namespace gemops::fuse {

struct Builtin {
  std::string_view name;
  // As CheckTypes() takes them. Empty if the step checks its own arguments.
  std::string_view types;
  absl::StatusOr<SymValue> (*build)(GraphBuilder& builder,
                                    SymValue::List arguments);
};

// Null if there is none of that name.
const Builtin* FindBuiltin(std::string_view name);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GRAPH_BUILTINS_H_
