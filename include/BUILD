# The public headers. Each belongs to the target that implements it.

exports_files(
    glob(["gemops/**/*.h"]),
    visibility = ["//:project"],
)
