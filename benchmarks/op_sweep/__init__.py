"""The parts of the command `op-sweep`."""
