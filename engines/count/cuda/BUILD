load("//engines:cuda.bzl", "cuda_engine")

cuda_engine(
    name = "cuda",
    kernel_deps = [
        "//device/cuda:bad_index",
        "//engines/count:work",
    ],
    deps = [
        "//engines/count:engine",
    ],
)
