"""Turns a group of pointwise ops into CPU and CUDA kernels, in any workspace."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//ops:kernel.bzl", "camel_case", "gemops_loops", "rows_of")
load("//tools:library.bzl", "gemops_library")

def _op_group(name, symbol, namespace, source, header, fragments, **kwargs):
    def quoted(macro, path):
        return '{}=\\"{}\\"'.format(macro, path)

    loops = gemops_loops(
        name = symbol,
        engine = "//engines/map",
        arithmetic = fragments,
        defines = ['GEMOPS_OP_GROUP="{}"'.format(source)],
    )
    gemops_library(
        name = name,
        srcs = [Label("//pointwise:op_group.cc")],
        implementation_deps = loops + [fragments, Label("//pointwise:front_end")],
        local_defines = [
            quoted("GEMOPS_OP_GROUP", source),
            quoted("GEMOPS_HEADER", header),
            "GEMOPS_NAMESPACE=" + namespace,
            "GEMOPS_CPU_ENTRY={}OnCpu".format(symbol),
            "GEMOPS_ACCELERATOR_ENTRY={}OnAccelerator".format(symbol),
            "GEMOPS_MEMBER=" + rows_of(symbol if namespace != "gemops" else name),
        ],
        **kwargs
    )

def gemops_pointwise(name, sheet, hdr, namespace, fragments = [], **kwargs):
    """A cc_library of your own pointwise ops; see docs/adding-an-op.md.

    Args:
      name: the target.
      sheet: the op group: a file of GEMOPS_MAP functors, in this package.
      hdr: the header that declares their functions, in this package.
      namespace: the C++ namespace of those functions. No two targets in one
        program may have the same namespace and name.
      fragments: other files that it includes.
      **kwargs: as for cc_library, such as `visibility`.
    """
    folder = native.package_name() + "/" if native.package_name() else ""
    cc_library(name = name + "_arithmetic", textual_hdrs = [sheet] + fragments)
    cc_library(name = name + "_header", hdrs = [hdr], deps = [Label("//pointwise:arguments")])
    _op_group(
        name = name,
        symbol = camel_case("_".join(namespace.split("::") + [name.replace("-", "_")])),
        namespace = namespace,
        source = folder + sheet,
        header = folder + hdr,
        fragments = name + "_arithmetic",
        deps = [name + "_header"],
        **kwargs
    )

def own_op_group(name, uses = None, deps = []):
    """For our own packages: the ops of <name>-inl.h, declared in the public <name>.h.

    Args:
      name: the target.
      uses: if the ops that choose among functors are in <name>.cc, what else they need.
      deps: what else the header needs.
    """
    package = native.package_name()
    generated = name if uses == None else name + "_functors"
    gemops_library(name = name + "_arithmetic", hdrs = [name + "-inl.h"], deps = ["//pointwise:fragments"])
    _op_group(
        name = generated,
        symbol = camel_case(name) + "Group",
        namespace = "gemops",
        source = "gemops/{}/{}-inl.h".format(package, name),
        header = "gemops/{}/{}.h".format(package, name),
        fragments = name + "_arithmetic",
        public = ["{}/{}.h".format(package, name)],
        visibility = ["//visibility:public" if uses == None else "//visibility:private"],
        deps = ["//pointwise:arguments"] + deps,
    )
    if uses != None:
        gemops_library(
            name = name,
            srcs = [name + ".cc"],
            implementation_deps = uses + ["//pointwise:front_end"],
            local_defines = ["GEMOPS_MEMBER=" + rows_of(name)],
            visibility = ["//visibility:public"],
            deps = [generated],
        )

def own_name(name, group):
    """For this package: a target and a header <name>.h that stand for an op group's."""
    native.genrule(
        name = name + "_forwarding",
        outs = [name + ".h"],
        cmd = "echo '#include \"gemops/pointwise/{}.h\"' >$@".format(group),
    )
    gemops_library(name = name, hdrs = [name + ".h"], visibility = ["//visibility:public"], deps = [group])
