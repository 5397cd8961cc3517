load("//engines:cuda.bzl", "cuda_engine")

cuda_engine(
    name = "cuda",
    kernel_deps = ["//engines/select:work"],
    deps = [
        "//engines/select:engine",
        "//engines/sort:pairs",
    ],
)
