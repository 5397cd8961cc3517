"""Lists the object files of libraries, for a link outside Bazel."""

load("@rules_cc//cc:defs.bzl", "CcInfo")

def _object_list_impl(ctx):
    inputs = depset(transitive = [dep[CcInfo].linking_context.linker_inputs for dep in ctx.attr.deps])
    objects = [
        file
        for each in inputs.to_list()
        for library in each.libraries
        for file in library.pic_objects or []
    ]
    listing = ctx.actions.declare_file(ctx.label.name + ".txt")
    ctx.actions.write(listing, "".join([file.path + "\n" for file in objects]))
    return DefaultInfo(files = depset([listing] + objects))

object_list = rule(
    implementation = _object_list_impl,
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
)
