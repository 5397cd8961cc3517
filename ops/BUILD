load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

# Views, tensors, lists of calls, and copies between devices.
gemops_library(
    name = "ops",
    srcs = [
        "for_each.cc",
        "transfer.cc",
    ],
    implementation_deps = [
        ":internal",
        "//ops/cpu",
    ],
    public = [
        "ops/for_each.h",
        "ops/transfer.h",
    ],
    visibility = ["//visibility:public"],
    deps = [":tensor"],
)

# Apart, so that only its users need DLPack.
gemops_library(
    name = "dlpack",
    srcs = ["dlpack.cc"],
    implementation_deps = [
        ":kernel",
        "//device:internal_headers",
        "@abseil-cpp//absl/strings",
    ],
    public = ["ops/dlpack.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":tensor",
        "@dlpack",
    ],
)

gemops_library(
    name = "tensor",
    srcs = [
        "output.cc",
        "print.cc",
        "tensor.cc",
    ],
    implementation_deps = [
        ":layout",
        ":view",
        "//device:internal_headers",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
    deps = [":headers"],
)

gemops_library(
    name = "headers",
    public = [
        "ops/operand.h",
        "ops/output.h",
        "ops/tensor.h",
    ],
    deps = [
        ":view_headers",
        "//device",
    ],
)

# A call as an external vendor is offered it. //device links the vendor, so
# nothing that this needs may depend on //device itself.
gemops_library(
    name = "vendor_call",
    implementation_deps = [":view"],
    public = ["ops/vendor_call.h"],
    visibility = ["//visibility:public"],
    deps = [":view_headers"],
)

gemops_library(
    name = "view",
    srcs = ["view.cc"],
    implementation_deps = [
        ":layout",
        "//device:basics",
    ],
)

gemops_library(
    name = "view_headers",
    public = [
        "ops/scalar.h",
        "ops/view.h",
    ],
    deps = [
        "//device:headers",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/types:span",
    ],
)

gemops_library(
    name = "layout",
    srcs = [
        "layout.cc",
        "named.cc",
    ],
    hdrs = [
        "layout.h",
        "named.h",
    ],
    deps = [
        ":kernel",
        ":view_headers",
        "@abseil-cpp//absl/strings",
    ],
)

gemops_library(
    name = "iterate",
    srcs = ["iterate.cc"],
    hdrs = ["iterate.h"],
    deps = [
        ":headers",
        ":kernel",
        ":layout",
    ],
)

# What the families' front ends and engines share.
gemops_library(
    name = "internal",
    srcs = [
        "batch.cc",
        "checks.cc",
        "dim_order.cc",
        "host_fallback.cc",
        "host_image.cc",
        "infer.cc",
        "launch.cc",
        "offer.cc",
        "overlap.cc",
    ],
    hdrs = [
        "batch.h",
        "checks.h",
        "dim_order.h",
        "footprint.h",
        "host_fallback.h",
        "host_image.h",
        "infer.h",
        "launch.h",
        "overlap.h",
        "promote.h",
    ],
    implementation_deps = [
        ":vendor_call",
        "//ops/cpu",
    ],
    deps = [
        ":iterate",
        ":matvec",
        ":op",
        ":tensor",
        "//device:internal_headers",
    ],
)

# The schema of the op table.
gemops_library(
    name = "op",
    hdrs = [
        "declare.h",
        "offer.h",
        "op.h",
        "view_list.h",
    ],
    deps = [
        ":headers",
        ":kernel",
        "//device:internal_headers",
    ],
)

gemops_library(
    name = "loss_reduction",
    public = ["ops/loss_reduction.h"],
)

gemops_library(
    name = "loss_rows",
    hdrs = ["loss_rows.h"],
    deps = [
        ":loss_reduction",
        ":op",
    ],
)

exports_files(["family_rows.cc"])

# Free of Abseil and Highway, for nvcc.
gemops_library(
    name = "kernel",
    hdrs = [
        "algebra.h",
        "iteration.h",
        "kernel.h",
        "loop.h",
        "names.h",
    ],
    deps = ["//device:lanes"],
)

gemops_library(
    name = "matvec",
    hdrs = ["matvec.h"],
    deps = ["//device:lanes"],
)

# For NVRTC.
exports_files(
    [
        "algebra.h",
        "iteration.h",
        "loop.h",
        "matvec.h",
        "names.h",
    ],
    visibility = ["//fuse/cuda:__pkg__"],
)
