load("@rules_cc//cc:defs.bzl", "cc_binary")

# The C API as the Python package carries it. The rest of the package is built
# by pip, and the adapter against the user's PyTorch.
cc_binary(
    name = "libgemops.so",
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-soname,libgemops.so",
        "-Wl,--gc-sections",
        "-Wl,--no-undefined",
        "-Wl,--strip-all",
        # The host's C++ runtime may be older than our compiler.
        "-l:libstdc++.a",
    ],
    linkshared = True,
    deps = ["//c_api"],
)
