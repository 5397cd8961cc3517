"""gemops for PyTorch: the takeover of eager ops, and the torch.compile back end.

takeover   enable(), disable() and use()
loader     loads the adapter, which `compiler` builds and `cache` keeps
schemas    matches the op table with PyTorch's overloads
adapter/   the C++ that registers kernels with PyTorch and runs compiled graphs
backend/   torch.compile(backend="gemops")

`import gemops` imports this package, and must not import PyTorch.
"""
