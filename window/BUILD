load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "window",
    ops = {
        "edge_pad": {},
        "pool": {},
        "upsample": {},
    },
)

gemops_library(
    name = "arguments",
    deps = ["//ops"],
)

gemops_library(
    name = "front_end",
    srcs = ["front_end.cc"],
    hdrs = ["front_end.h"],
    deps = [
        "//engines/map:dense_stage",
        "//engines/window:accelerator",
        "//engines/window/cpu",
    ],
)
