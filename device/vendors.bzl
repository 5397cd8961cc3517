"""Choosing dependencies by --//device:vendor."""

def by_vendor(cuda, otherwise):
    """`cuda` in a CUDA build. Any other vendor's kernels are reached through its Queue."""
    return select({
        Label("//device:cuda"): cuda,
        "//conditions:default": otherwise,
    })

# For target_compatible_with, so that //... builds without the toolkit.
CUDA_ONLY = by_vendor(cuda = [], otherwise = [Label("//device:needs_cuda")])
