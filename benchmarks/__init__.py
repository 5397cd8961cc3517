"""Times gemops. `python -m benchmarks --help` lists the commands."""
