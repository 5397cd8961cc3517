load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

# Each target multiplies build time and size, so only four are compiled.
cc_library(
    name = "highway",
    defines = ["HWY_DISABLED_TARGETS='~(HWY_SSE2|HWY_AVX2|HWY_AVX3|HWY_NEON_WITHOUT_AES|HWY_EMU128|HWY_SCALAR)'"],
    visibility = ["//:project"],
    deps = ["@highway//:hwy"],
)

gemops_library(
    name = "cpu",
    srcs = [
        "simd_target.cc",
        "thread_pool.cc",
    ],
    implementation_deps = [
        ":cpu_quota",
        ":highway",
        "//device:headers",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/strings",
    ],
    linkopts = ["-pthread"],
)

gemops_library(
    name = "cpu_quota",
    srcs = ["cpu_quota.cc"],
    hdrs = ["cpu_quota.h"],
    implementation_deps = ["@abseil-cpp//absl/strings"],
)

gemops_library(
    name = "lanes",
    hdrs = [
        "lanes-inl.h",
        "math-inl.h",
    ],
    deps = [
        ":highway",
        "//device:lanes",
    ],
)
