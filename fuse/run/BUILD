# Plans, executables, and the Fused that keeps them.

load("//fuse:defs.bzl", "stage")

stage(
    name = "run",
    implementation_deps = [
        "//engines/matvec",
        "//fuse:accelerator",
        "//fuse:fork",
        "//fuse/cpu",
        "//table",
    ],
    deps = ["//fuse/schedule"],
)
