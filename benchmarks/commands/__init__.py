"""One module for each command, with the functions add_flags and main."""
