"""Choosing dependencies by --//device:vendor."""

load("//tools:library.bzl", "gemops_library")

def by_vendor(cuda, otherwise):
    """`cuda` in a CUDA build. Any other vendor's kernels are reached through its Queue."""
    return select({
        Label("//device:cuda"): cuda,
        "//conditions:default": otherwise,
    })

def vendor_library(name, cuda, otherwise):
    """Links one of two libraries and hides its headers, so that its users compile alike for every vendor."""
    gemops_library(name = name, implementation_deps = by_vendor([cuda], [otherwise]))

# For target_compatible_with, so that //... builds without the toolkit.
CUDA_ONLY = by_vendor(cuda = [], otherwise = [Label("//device:needs_cuda")])
