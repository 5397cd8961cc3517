load("//device:vendors.bzl", "CUDA_ONLY")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "cuda",
    srcs = [
        "engine.cc",
        "workshop.cc",
        ":folds",
    ],
    hdrs = ["workshop.h"],
    target_compatible_with = CUDA_ONLY,
    deps = [
        ":compiler",
        "//device/cuda:launcher",
        "//device/cuda:runtime",
        "//fuse:fork",
        "//fuse:headers",
    ],
)

# From a program to a cubin, which needs no GPU.
gemops_library(
    name = "compiler",
    srcs = [
        "kernel_cache.cc",
        "layout.cc",
        "nvrtc.cc",
        "nvrtc_library.cc",
        "source.cc",
    ],
    hdrs = [
        "headers.inc",
        "kernel_cache.h",
        "layout.h",
        "nvrtc.h",
        "nvrtc_library.h",
        "source.h",
    ],
    implementation_deps = ["//device/cuda:runtime"],
    linkopts = ["-ldl"],
    target_compatible_with = CUDA_ONLY,
    deps = [
        ":kernels",
        "//fuse:program",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/strings",
    ],
)

gemops_library(
    name = "kernels",
    hdrs = [
        "folds.h",
        "geometry.h",
        "values.cuh",
        "walk.cuh",
    ],
    deps = [
        "//device/cuda:bad_index",
        "//engines/gather:lookup",
        "//fuse:form",
        "//ops/cuda:kernels",
    ],
)

nvcc_object(
    name = "folds",
    src = "folds.cu",
    target_compatible_with = CUDA_ONLY,
    deps = [":kernels"],
)

# All that NVRTC may include, as pairs of string literals.
genrule(
    name = "embedded",
    srcs = [
        "geometry.h",
        "standard.cuh",
        "values.cuh",
        "walk.cuh",
        "//device:dtype_set.h",
        "//device:lanes.h",
        "//device/cuda:bad_index.cuh",
        "//device/cuda:block.h",
        "//fuse:form.h",
        "//engines/gather:bounds.h",
        "//include:gemops/device/dtype.h",
        "//ops:algebra.h",
        "//ops:loop.h",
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
