"""Compiles an op's arithmetic for every back end.

A family has one source for each back end, <vendor>/loops.cc or .cu. It is
compiled once for each functor, with these macros defined:

  GEMOPS_ARITHMETIC  the -inl.h file, to include inside the back end's namespace
  GEMOPS_FUNCTOR     the struct in it
  GEMOPS_ENTRY       the function to define, which GEMOPS_KERNEL declares
"""

load("//device:vendors.bzl", "CUDA_ONLY", "by_vendor")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

def gemops_accelerator_loops(name, functor, src, deps, defines = []):
    """Defines GEMOPS_ENTRY: from `src` in a CUDA build, else as a stub.

    Args:
      name: the target.
      functor: the struct that the entry is named after.
      src: the .cu file.
      deps: what it includes and links.
      defines: further macros.
    """
    entry = "GEMOPS_ENTRY={}OnAccelerator".format(functor)
    nvcc_object(
        name = name + "_nvcc",
        src = src,
        defines = defines + [entry],
        target_compatible_with = CUDA_ONLY,
        tags = ["manual"],
        deps = deps,
    )
    gemops_library(
        name = name,
        srcs = by_vendor(cuda = [name + "_nvcc"], otherwise = ["//ops/none:loops.cc"]),
        implementation_deps = ["//ops:kernel"] + by_vendor(cuda = deps, otherwise = []),
        local_defines = [entry],
    )

def _kernel(functor, arithmetic):
    family = native.package_name()
    defines = [
        'GEMOPS_ARITHMETIC="gemops/{}/{}"'.format(family, arithmetic),
        "GEMOPS_FUNCTOR=" + functor,
    ]
    fragments = ":" + arithmetic.replace("-inl.h", "_arithmetic")
    gemops_library(
        name = functor + "_cpu",
        srcs = ["//{}/cpu:loops.cc".format(family)],
        implementation_deps = [fragments, "//{}/cpu:loops".format(family)],
        local_defines = [d.replace('"', '\\"') for d in defines] + [
            "GEMOPS_ENTRY={}OnCpu".format(functor),
        ],
    )
    gemops_accelerator_loops(
        name = functor + "_accelerator",
        functor = functor,
        src = "//{}/cuda:loops.cu".format(family),
        defines = defines,
        deps = [fragments, "//{}/cuda:loops".format(family)],
    )
    return [functor + "_cpu", functor + "_accelerator"]

def gemops_op(name, functors = [], fragments = [], kernels_of = []):
    """An op's public target, from <name>.h, <name>.cc and <name>-inl.h.

    Args:
      name: the op.
      functors: the structs of <name>-inl.h that are compiled into kernels.
      fragments: other -inl.h files that it includes.
      kernels_of: other ops' functors whose kernels it launches.
    """
    kernels = [f + side for f in kernels_of for side in ["_cpu", "_accelerator"]]
    if functors:
        gemops_library(name = name + "_arithmetic", hdrs = [name + "-inl.h"] + fragments)
    for functor in functors:
        kernels += _kernel(functor, name + "-inl.h")
    gemops_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = [name + ".h"],
        implementation_deps = [":front_end"] + kernels,
        visibility = ["//visibility:public"],
        deps = [":arguments"],
    )

def gemops_family(name, ops):
    """A target for each op, and `name` for them all.

    Args:
      name: the family.
      ops: for each op, the other arguments of gemops_op.
    """
    for op, arguments in ops.items():
        gemops_op(name = op, **arguments)
    gemops_library(name = name, visibility = ["//visibility:public"], deps = ops.keys())
