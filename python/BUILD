load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

# gemops behind the plain C boundary of c_api.h.
cc_library(
    name = "core",
    srcs = glob([
        "core/*.cc",
        "core/*.h",
    ]),
    hdrs = ["gemops/_torch/adapter/c_api.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//c_api",
        "//c_api:fusion_text",
        "//c_api:last_error",
        "//device:internal_headers",
        "//device/cuda:earlier_fault",
        "//device/cuda:launcher",
        "//fuse",
        "//ops:internal",
        "//table",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
    alwayslink = True,
)

# The library inside the Python package. The rest of the package is built by
# pip, and the adapter against the user's PyTorch.
cc_binary(
    name = "libgemops.so",
    additional_linker_inputs = ["core/exports.lds"],
    linkopts = [
        "-Wl,--version-script=$(location core/exports.lds)",
        "-Wl,-soname,libgemops.so",
        "-Wl,--gc-sections",
        "-Wl,--no-undefined",
        "-Wl,--strip-all",
        # The host's C++ runtime may be older than our compiler.
        "-l:libstdc++.a",
    ],
    linkshared = True,
    deps = [":core"],
)
