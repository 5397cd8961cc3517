# The select engine finds the first k elements of each dense row, in order. It
# runs top-k, and sorts, where k is the row's length. It compares elements as
# unsigned keys (see ranking.h), and ties keep their original order.

load("//engines:engine.bzl", "engine")

package(default_visibility = ["//:library"])

engine(
    name = "select",
    work_deps = ["//engines:dense_arrays"],
    work_hdrs = [
        "ranking.h",
        "work.h",
    ],
)
