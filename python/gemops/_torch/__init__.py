"""gemops for PyTorch: the takeover of eager ops, and the torch.compile back end.

takeover     enable(), disable() and use()
loader       loads the adapter, which `compiler` builds and `cache` keeps
cache_files  reads and writes the files of that cache and of the graphs'
schemas      matches the op table with PyTorch's overloads
report       what `python -m gemops` prints, from `measurements`; `report_page` draws it
adapter/     the C++ that registers kernels with PyTorch and runs compiled graphs
backend/     torch.compile(backend="gemops")
optimizers/  makes an eager optimizer's step one pass
generation/  gemops.generate, a decoding loop for transformers
quantization/  gemops.quantize

`import gemops` imports this package, and must not import PyTorch.
"""
