workspace(name = "gemops")

load("//third_party:dependencies.bzl", "gemops_dependencies")

gemops_dependencies()
