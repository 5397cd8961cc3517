# What tools/install_tree makes its tree from.

load(":objects.bzl", "object_list")

object_list(
    name = "objects",
    deps = [
        "//:gemops",
        "//c_api",
        "//ops:dlpack",
    ],
)
