# The bag engine combines runs of rows that indices pick from a table. It runs
# embedding_bag and its gradient.

load("//engines:engine.bzl", "engine")

package(default_visibility = ["//:library"])

engine(
    name = "bag",
    work_hdrs = ["work.h"],
)
