load("//engines:cuda.bzl", "cuda_engine")

cuda_engine(
    name = "cuda",
    kernel_deps = ["//engines/search:work"],
    deps = [
        "//engines/search:engine",
    ],
)
