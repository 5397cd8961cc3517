load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//device:vendors.bzl", "CUDA_ONLY")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

cc_binary(
    name = "benchmarks",
    srcs = [
        "benchmarks_main.cc",
        "case.cc",
        "case.h",
        "cpu_testbed.cc",
        "measure.cc",
        "measure.h",
        "op_table.cc",
        "op_table.h",
        "operands.cc",
        "operands.h",
        "report.cc",
        "report.h",
        "testbed.h",
        ":built_in_cases",
    ] + select({
        "//device:cuda": [
            "cuda_testbed.cc",
            ":cuda_sum_object",
        ],
        "//conditions:default": ["no_accelerator_testbed.cc"],
    }),
    deps = [
        ":cpu_sum",
        "//:gemops",
        "//device:internal_headers",
        "//tests:reference",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/flags:parse",
        "@abseil-cpp//absl/flags:usage",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/random",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ] + select({
        "//device:cuda": [
            ":cuda_sum_header",
            "@abseil-cpp//absl/cleanup",
            "@cuda//:cuda_runtime",
        ],
        "//conditions:default": [],
    }),
)

# Embedded, so that the binary runs without Bazel's runfiles.
genrule(
    name = "built_in_cases",
    srcs = [
        "cases.txt",
        "neighbours.txt",
        "sweep.txt",
    ],
    outs = ["built_in_cases.cc"],
    cmd = """embed() {
      printf 'extern const char %s[] = R"cases(' "$$1"
      cat "$$2"
      echo ')cases";'
    }
    {
      echo 'namespace gemops::benchmarks {'
      embed kBuiltInCases $(location cases.txt)
      embed kBuiltInNeighbours $(location neighbours.txt)
      embed kBuiltInSweep $(location sweep.txt)
      echo '}'
    } >$@""",
)

cc_library(
    name = "cpu_sum",
    srcs = ["cpu_sum.cc"],
    hdrs = ["cpu_sum.h"],
    deps = [
        "//device/cpu:highway",
        "@abseil-cpp//absl/types:span",
    ],
)

# nvcc_object finds only headers that have an include prefix.
gemops_library(
    name = "cuda_sum_header",
    hdrs = ["cuda_sum.h"],
)

nvcc_object(
    name = "cuda_sum_object",
    src = "cuda_sum.cu",
    tags = ["manual"],
    target_compatible_with = CUDA_ONLY,
    deps = [":cuda_sum_header"],
)
