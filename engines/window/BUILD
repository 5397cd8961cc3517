# The window engine computes each pixel of an image from a few nearby pixels of
# another. It runs pooling, upsampling and padding, and their gradients;
# geometry.h says which pixels each reads.

load("//engines:engine.bzl", "engine")

package(default_visibility = ["//:library"])

engine(
    name = "window",
    work_hdrs = [
        "geometry.h",
        "work.h",
    ],
)
