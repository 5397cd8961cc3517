# The search engine finds values in sorted rows. It runs searchsorted, bucketize
# and isin.

load("//engines:engine.bzl", "engine")

package(default_visibility = ["//:library"])

engine(
    name = "search",
    work_hdrs = ["work.h"],
)
