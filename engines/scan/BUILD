# The scan engine computes running results along one dim of a dense tensor. It
# runs cumsum, cumprod, logcumsumexp, cummax and cummin; scanners.h has their
# arithmetic.

load("//engines:engine.bzl", "engine")

package(default_visibility = ["//:library"])

engine(
    name = "scan",
    work_deps = ["//engines:dense_arrays"],
    work_hdrs = [
        "scanners.h",
        "work.h",
    ],
)
