# The count engine runs the ops that place each element by counting others:
# selection by a mask, repetition and histograms.

load("//engines:engine.bzl", "engine")

package(default_visibility = ["//:library"])

engine(
    name = "count",
    work_hdrs = ["work.h"],
)
