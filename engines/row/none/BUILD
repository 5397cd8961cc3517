exports_files(
    ["loops.cc"],
    visibility = ["//:library"],
)
