package(default_visibility = ["//pointwise:__pkg__"])

exports_files(["loops.cu"])

# What loops.cu needs. Copies run on the same engine, so it lives in //ops.
alias(
    name = "loops",
    actual = "//ops/cuda:elementwise",
)
