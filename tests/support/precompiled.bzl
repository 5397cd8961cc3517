"""Precompiles a header with the flags that cc_library gives its sources."""

load("@rules_cc//cc:action_names.bzl", "CPP_COMPILE_ACTION_NAME")
load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain")

def _precompiled_header_impl(ctx):
    toolchain = find_cc_toolchain(ctx)
    context = cc_common.merge_cc_infos(
        cc_infos = [dep[CcInfo] for dep in ctx.attr.deps],
    ).compilation_context

    # GCC looks for <header>.gch beside the header. If the flags of a source do
    # not match it, as under a sanitizer, GCC reads the header itself.
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    ctx.actions.symlink(output = header, target_file = ctx.file.src)
    path = platform_common.TemplateVariableInfo({"PRECOMPILED_HEADER": header.path})
    if "clang" in toolchain.compiler:
        return [DefaultInfo(files = depset([header])), path]
    output = ctx.actions.declare_file(header.basename + ".gch")

    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = CPP_COMPILE_ACTION_NAME,
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
            include_directories = context.includes,
            quote_include_directories = context.quote_includes,
            system_include_directories = context.system_includes,
            preprocessor_defines = context.defines,
            use_pic = True,
        ),
    )
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        arguments = flags + ["-xc++-header", header.path, "-o", output.path],
        inputs = depset([header], transitive = [context.headers, toolchain.all_files]),
        outputs = [output],
        mnemonic = "CppPrecompile",
        progress_message = "Precompiling %{label}",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([header, output])), path]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    doc = "Makes the header $(PRECOMPILED_HEADER), which links to src, and with GCC its .gch file.",
    attrs = {
        "copts": attr.string_list(doc = "The copts of the libraries that will include it."),
        "deps": attr.label_list(providers = [CcInfo], doc = "Libraries whose headers src includes."),
        "src": attr.label(allow_single_file = [".h"], mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
