workspace(name = "gemops")

load("//third_party:dependencies.bzl", "gemops_dependencies")

gemops_dependencies()

# For tools/test_embedding, which runs our tests on the first.
local_repository(
    name = "toy",
    path = "examples/vendor",
)
