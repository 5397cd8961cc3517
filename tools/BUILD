exports_files(["install"])
