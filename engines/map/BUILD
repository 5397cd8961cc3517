# The map engine computes each output element from the input elements at the
# same position. It runs the pointwise ops, and the copies of the shape ops.
# Common dtypes and layouts get a kernel for each op, and an interpreter serves
# the rest.

load("//device:vendors.bzl", "by_vendor")
load("//ops:kernel.bzl", "gemops_accelerator_loops", "gemops_loops")
load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "op_group",
    hdrs = [
        "op_group.h",
        "op_group-inl.h",
    ],
    visibility = ["//:library"],
    deps = ["//ops:kernel"],
)

gemops_library(
    name = "copy",
    srcs = ["copy.cc"],
    hdrs = ["copy.h"],
    implementation_deps = [
        ":copy_accelerator",
        "//ops/cpu",
    ] + gemops_loops(
        name = "Float8",
        arithmetic = ":float8",
        defines = ['GEMOPS_OP_GROUP="gemops/engines/map/float8-inl.h"'],
        engine = "//engines/map",
    ),
    visibility = ["//:library"],
    deps = ["//ops:internal"],
)

gemops_library(
    name = "dense_stage",
    srcs = ["dense_stage.cc"],
    hdrs = ["dense_stage.h"],
    visibility = ["//:library"],
    deps = [":copy"],
)

gemops_library(
    name = "copy_accelerator",
    srcs = by_vendor(
        cuda = ["//engines/map/cuda:copy.cc"],
        otherwise = ["//engines/none:loops.cc"],
    ),
    implementation_deps = by_vendor(
        cuda = [
            ":identity_accelerator",
            "//ops/cuda:split",
            "//engines/map/cuda:transpose",
        ],
        otherwise = [],
    ),
    local_defines = ["GEMOPS_ENTRY=CopyOnAccelerator"],
)

gemops_library(
    name = "identity",
    hdrs = ["identity-inl.h"],
)

gemops_accelerator_loops(
    name = "identity_accelerator",
    src = "//engines/map/cuda:loops.cu",
    defines = ['GEMOPS_OP_GROUP="gemops/engines/map/identity-inl.h"'],
    entry = "IdentityOnAccelerator",
    deps = [
        ":identity",
        "//engines/map/cuda:loops",
    ],
)

gemops_library(
    name = "float8",
    hdrs = ["float8-inl.h"],
)

# For NVRTC.
filegroup(
    name = "sources",
    srcs = ["op_group.h"] + glob(["*-inl.h"]),
    visibility = ["//fuse/cuda:__pkg__"],
)
