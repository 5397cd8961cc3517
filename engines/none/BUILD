# Public only because gemops_pointwise compiles it in its user's package.
exports_files(
    ["loops.cc"],
    visibility = ["//visibility:public"],
)
