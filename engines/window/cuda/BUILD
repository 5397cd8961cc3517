load("//engines:cuda.bzl", "cuda_engine")

cuda_engine(
    name = "cuda",
    kernel_deps = ["//engines/window:work"],
    deps = [
        "//engines/window:engine",
    ],
)
