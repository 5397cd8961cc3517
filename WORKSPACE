workspace(name = "gemops")

load("//third_party:dependencies.bzl", "gemops_dependencies")

gemops_dependencies()

# For tools/test_embedding, which runs our tests on this vendor.
local_repository(
    name = "opencl_vendor",
    path = "examples/vendor",
)

load("@opencl_vendor//:opencl.bzl", "opencl_sdk")

opencl_sdk(name = "opencl")
