"""The shared side of an engine whose kernels are the same for every op."""

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

def engine(name, work_hdrs, work_deps = []):
    """The targets `work`, `engine` and `accelerator` of a package under //engines.

    Args:
      name: the package's name.
      work_hdrs: the headers that describe its work. They are free of Abseil and
        Highway, for nvcc.
      work_deps: what those need.
    """
    gemops_library(name = "work", hdrs = work_hdrs, deps = ["//device:lanes"] + work_deps)
    gemops_library(name = "engine", hdrs = ["engine.h"], deps = [":work", "//ops:internal"])
    vendor_library(
        name = "accelerator",
        cuda = "//engines/{}/cuda".format(name),
        otherwise = "//engines/{}/none".format(name),
    )
