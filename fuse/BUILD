load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

# GCC 14 takes moving an empty InlinedVector for reading its elements.
COPTS = ["-Wno-maybe-uninitialized"]

# Fuse(), and the serving ops. It finds ops by name, so it links them all.
gemops_library(
    name = "fuse",
    srcs = ["serving.cc"],
    implementation_deps = [":planner"],
    public = ["fuse/serving.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        "//ops",
    ],
)

gemops_library(
    name = "headers",
    public = [
        "fuse/expr.h",
        "fuse/fused.h",
    ],
    deps = ["//ops:tensor"],
)

vendor_library(
    name = "accelerator",
    cuda = "//fuse/cuda",
    otherwise = "//fuse/none",
)

# From a recording to a graph, to groups, to a plan.
gemops_library(
    name = "planner",
    srcs = [
        "coordinates.cc",
        "fold.cc",
        "fused.cc",
        "group.cc",
        "invoke.cc",
        "plan.cc",
        "recording.cc",
        "rows.cc",
        "schedule.cc",
        "trace.cc",
        "tracer.cc",
        "views.cc",
    ],
    hdrs = [
        "coordinates.h",
        "graph.h",
        "group.h",
        "invoke.h",
        "plan.h",
        "recording.h",
        "rows.h",
        "schedule.h",
        "trace.h",
        "tracer.h",
        "views.h",
    ],
    copts = COPTS,
    implementation_deps = [
        ":accelerator",
        ":fork",
        "//fuse/cpu",
        "//ops/cpu",
        "//table",
    ],
    deps = [
        ":headers",
        ":program",
    ],
)

# What the engines are given, and the one that every device has.
gemops_library(
    name = "program",
    srcs = [
        "program.cc",
        "slabs.cc",
        "stepwise.cc",
    ],
    hdrs = [
        "engine.h",
        "program.h",
        "slabs.h",
        "stepwise.h",
        "tier_probe.h",
    ],
    copts = COPTS,
    deps = [
        ":form",
        "//engines/map:copy",
        "//index:front_end",
        "//ops:internal",
        "//ops/cpu",
        "@abseil-cpp//absl/container:fixed_array",
    ],
)

gemops_library(
    name = "fork",
    srcs = ["fork.cc"],
    hdrs = ["fork.h"],
)

gemops_library(
    name = "form",
    hdrs = ["form.h"],
)

exports_files(
    ["form.h"],
    visibility = ["//fuse/cuda:__pkg__"],
)
