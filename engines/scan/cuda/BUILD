load("//engines:cuda.bzl", "cuda_engine")

cuda_engine(
    name = "cuda",
    kernel_deps = ["//engines/scan:work"],
    deps = [
        "//engines/map:copy",
        "//engines/scan:engine",
    ],
)
