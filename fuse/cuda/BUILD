load("//device:vendors.bzl", "CUDA_ONLY")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "cuda",
    srcs = [
        "back_end.cc",
        "kernel_cache.cc",
        ":reduce",
    ],
    hdrs = ["kernel_cache.h"],
    target_compatible_with = CUDA_ONLY,
    deps = [
        ":compiler",
        "//device/cuda:launcher",
        "//device/cuda:runtime",
        "//engines/matvec/cuda",
        "//fuse:fork",
        "//fuse:headers",
    ],
)

# From a kernel to a cubin, which needs no GPU.
gemops_library(
    name = "compiler",
    srcs = [
        "body.cc",
        "disk_cache.cc",
        "inlinable.cc",
        "launch_config.cc",
        "nvrtc.cc",
        "nvrtc_library.cc",
        "source.cc",
    ],
    hdrs = [
        "body.h",
        "disk_cache.h",
        "headers.inc",
        "launch_config.h",
        "nvrtc.h",
        "nvrtc_library.h",
        "source.h",
    ],
    implementation_deps = ["//device/cuda:runtime"],
    linkopts = ["-ldl"],
    target_compatible_with = CUDA_ONLY,
    deps = [
        ":kernels",
        "//engines/matvec/cuda:launch_config",
        "//fuse/kernel",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/strings",
    ],
)

gemops_library(
    name = "kernels",
    hdrs = [
        "geometry.h",
        "reduce.h",
        "thread_tile.cuh",
        "values.cuh",
        "walk.cuh",
    ],
    deps = [
        "//device/cuda:bad_index",
        "//engines/gather:lookup",
        "//fuse/kernel:traversal",
        "//ops/cuda:kernels",
    ],
)

nvcc_object(
    name = "reduce",
    src = "reduce.cu",
    target_compatible_with = CUDA_ONLY,
    deps = [":kernels"],
)

# All that NVRTC may include, as pairs of string literals.
genrule(
    name = "embedded",
    srcs = [
        "geometry.h",
        "products.cuh",
        "standard.cuh",
        "thread_tile.cuh",
        "values.cuh",
        "walk.cuh",
        "//device:dtype_set.h",
        "//device:lanes.h",
        "//device/cuda:bad_index.cuh",
        "//device/cuda:block.h",
        "//device/cuda:intrinsics.cuh",
        "//fuse/kernel:traversal.h",
        "//engines/gather:bounds.h",
        "//include:gemops/device/dtype.h",
        "//ops:algebra.h",
        "//ops:loop.h",
        "//ops:matvec.h",
        "//engines/matvec/cuda:sources",
        "//ops:iteration.h",
        "//ops:names.h",
        "//ops/cuda:packs.cuh",
        "//ops/cuda:walker.h",
        "//engines/map:sources",
        "//ops/math:sources",
        "//pointwise:sources",
    ],
    outs = ["headers.inc"],
    cmd = r"""
for file in $(SRCS); do
  name=$${file#external/*/}
  echo "{\"gemops/$${name#include/gemops/}\", R\"gemops($$(cat $$file))gemops\"},"
done >$@
""",
)
