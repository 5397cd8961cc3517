# The reduce engine runs the reductions that read each element once, such as sum
# and argmax, over any dims. An op supplies a functor; see reducer-inl.h.
# Partial results are merged in a fixed order, so results are reproducible.

load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "reducer",
    hdrs = ["reducer-inl.h"],
)
