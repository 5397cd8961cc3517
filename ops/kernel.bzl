"""Compiles arithmetic for every back end, and gathers a family's ops.

An engine has one source for each back end, <vendor>/loops.cc or .cu. It is
compiled once for each fragment of arithmetic, which a macro names, and defines
the function GEMOPS_ENTRY.
"""

load("//device:vendors.bzl", "CUDA_ONLY", "by_vendor")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

def _quoted(defines):
    return [define.replace('"', '\\"') for define in defines]

def gemops_accelerator_loops(name, entry, src, deps, defines, stub = "//engines/none:loops.cc"):
    """Defines the function `entry`: from `src` in a CUDA build, else as a stub.

    Args:
      name: the target.
      entry: the function.
      src: the .cu file.
      deps: what it includes and links.
      defines: further macros.
      stub: the source for other builds.
    """
    nvcc_object(
        name = name + "_nvcc",
        src = src,
        defines = defines + ["GEMOPS_ENTRY=" + entry],
        target_compatible_with = CUDA_ONLY,
        tags = ["manual"],
        deps = deps,
    )
    gemops_library(
        name = name,
        srcs = by_vendor(cuda = [name + "_nvcc"], otherwise = [Label(stub)]),
        implementation_deps = by_vendor(cuda = deps, otherwise = []),
        local_defines = ["GEMOPS_ENTRY=" + entry],
    )

def gemops_loops(name, engine, arithmetic, defines, **kwargs):
    """Defines the functions <name>OnCpu and <name>OnAccelerator.

    Args:
      name: the start of those names, and of the targets'.
      engine: the package that has cpu/ and cuda/.
      arithmetic: the library of the fragments.
      defines: the macros that name them.
      **kwargs: for gemops_accelerator_loops.

    Returns:
      The targets.
    """
    gemops_library(
        name = name + "_cpu",
        srcs = [Label(engine + "/cpu:loops.cc")],
        implementation_deps = [arithmetic, Label(engine + "/cpu:loops")],
        local_defines = _quoted(defines) + ["GEMOPS_ENTRY={}OnCpu".format(name)],
    )
    gemops_accelerator_loops(
        name = name + "_accelerator",
        entry = name + "OnAccelerator",
        src = Label(engine + "/cuda:loops.cu"),
        defines = defines,
        deps = [arithmetic, Label(engine + "/cuda:loops")],
        **kwargs
    )
    return [name + "_cpu", name + "_accelerator"]

def camel_case(name):
    return "".join([word.capitalize() for word in name.split("_")])

def rows_of(member):
    """The variable that holds a member's rows of the op table.

    It lacks the family's name, so no two families may have members of one name.
    """
    return "k{}Rows".format(camel_case(member))

def row_programs(name, fragments = []):
    """Compiles <name>-inl.h for the row engine. Returns what its user depends on."""
    gemops_library(name = name + "_arithmetic", hdrs = [name + "-inl.h"], deps = fragments)
    return [name + "_arithmetic", "//engines/row:job"] + gemops_loops(
        name = camel_case(name) + "Programs",
        engine = "//engines/row",
        arithmetic = name + "_arithmetic",
        defines = ['GEMOPS_PROGRAMS="gemops/{}/{}-inl.h"'.format(native.package_name(), name)],
        stub = "//engines/row/none:loops.cc",
    )

def gemops_op(name, functors = [], programs = False, fragments = [], uses = [], srcs = []):
    """The public target of an op that is written out in <name>.cc.

    Args:
      name: the op.
      functors: the reducers in <name>-inl.h, which are compiled into kernels.
      programs: whether that file is instead an op group for the row engine.
      fragments: the libraries of what that file includes.
      uses: the op groups, or other ops' functors, whose kernels it launches.
      srcs: further sources, such as one for its rows.
    """
    family = native.package_name()
    if programs:
        uses = uses + row_programs(name, fragments)
    elif functors:
        gemops_library(name = name + "_arithmetic", hdrs = [name + "-inl.h"], deps = fragments)
    for functor in functors:
        gemops_library(name = functor, deps = gemops_loops(
            name = functor,
            engine = "//engines/reduce",
            arithmetic = name + "_arithmetic",
            defines = [
                'GEMOPS_ARITHMETIC="gemops/{}/{}-inl.h"'.format(family, name),
                "GEMOPS_FUNCTOR=" + functor,
            ],
        ))
    gemops_library(
        name = name,
        srcs = [name + ".cc"] + srcs,
        public = ["{}/{}.h".format(family, name)],
        implementation_deps = [":front_end"] + functors + uses,
        local_defines = ["GEMOPS_MEMBER=" + rows_of(name)],
        visibility = ["//visibility:public"],
        deps = [":arguments"],
    )

def gemops_family(name, ops, others = [], aliases = []):
    """A target for each op, `name` for them all, and `rows` for the op table.

    Args:
      name: the family.
      ops: for each op, the other arguments of gemops_op.
      others: further targets that have rows.
      aliases: further targets that have none.
    """
    for op, arguments in ops.items():
        gemops_op(name = op, **arguments)
    members = ops.keys() + others
    gemops_library(name = name, visibility = ["//visibility:public"], deps = members + aliases)
    gemops_library(
        name = "rows",
        srcs = ["//ops:family_rows.cc"],
        implementation_deps = members + ["//ops:op"],
        local_defines = [
            "GEMOPS_ENTRY=Append{}Rows".format(camel_case(name)),
            "GEMOPS_MEMBERS=" + ",".join([rows_of(member) for member in members]),
        ],
        visibility = ["//table:__pkg__"],
    )
