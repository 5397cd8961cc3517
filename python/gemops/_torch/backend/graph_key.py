"""The key of a graph in the cache: a digest of all that compiling it depends on.

Only what is known to be harmless is left out. Anything that cannot be put into words,
such as the code of a user's function, keeps the graph out of the cache.
"""

import enum
import functools
import hashlib
import os
import re
import struct
import sys
import types
from collections.abc import Iterator, Sequence
from importlib import metadata, util
from pathlib import Path
from typing import Any

import torch
from torch._functorch import config as functorch_config
from torch._guards import TracingContext
from torch._inductor import config as inductor_config
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket
from torch.fx import GraphModule, Node
from torch.fx.experimental import _config as fx_config
from torch.utils._device import DeviceContext

from gemops import _core
from gemops._torch import takeover
from gemops._torch.backend import eager, nodes
from gemops._torch.backend.compiled import Settings

_PACKAGE = Path(__file__).parents[2]
_SOURCE_FOLDERS = (f"{Path(torch.__file__).parent}/", f"{_PACKAGE}/")

_LITERALS = (
    *(type(None), type(...), bool, int, str, bytes),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format),
)
# The modules whose functions do what their arguments say, and call no user's code.
_KNOWN_MODULES = {
    *("builtins", "_operator", "math", "torch", "torch._C", "torch._tensor"),
    *("torch._C._nn", "torch._C._fft", "torch._C._linalg", "torch._C._special"),
    *("torch.functional", "torch.nn.functional", "torch.nn.attention"),
    *("torch.amp.autocast_mode", "torch.autograd.grad_mode", "torch.autograd.function"),
    *("gemops._torch.backend.attention", "gemops._torch.backend.one_token"),
}
_KNOWN_NAMESPACES = ("aten", "prims")
# Dynamo has traced all that these run into subgraphs.
_KNOWN_HIGHER_ORDER_OPS = ("tag_activation_checkpoint", "autograd_function_apply")
# A kernel that a program has registered for an ATen op, and that tracing runs.
_TRACED_KERNEL = re.compile(r"aten/.*/(Autograd|Autocast|CompositeImplicit|$)")

# Keys of the meta of a node or a graph, which follow from the rest of the key, or only
# serve messages. Stack traces have had their effect on masks before the key is made.
_IGNORED_META = {
    *("example_value", "grapharg", "unbacked_bindings", "mutation_region_id"),
    *("stack_trace", "source_fn_stack", "nn_module_stack", "creation_timestamp"),
    *("seq_nr", "dynamo_compile_id", "dynamo_flat_name_to_original_fqn", "backend_id"),
}
# Inductor sets this one when it first compiles.
_IGNORED_OPTIONS = ("compile_threads",)
_PACKAGES = ("sympy", "networkx", "opt_einsum")


class UncacheableError(Exception):
    """Says why a graph must bypass the cache."""


def key_of(
    module: GraphModule,
    inputs: Sequence[Any],
    settings: Settings,
    assumptions: list[str],
) -> str:
    """`assumptions` are those on the graph's sizes. Raises UncacheableError."""
    _check_context(module)
    lines = [
        _software(),
        repr(settings),
        *assumptions,
        *_graph_lines(module),
        *_input_lines(module, inputs),
        *map(_text, (_modes(), _options(), _hardware(module))),
    ]
    return hashlib.sha256(repr(lines).encode()).hexdigest()


def _check_context(module: GraphModule) -> None:
    modes = torch.overrides._get_current_function_mode_stack()  # type: ignore[no-untyped-call]
    hooks = torch._C._autograd._top_saved_tensors_default_hooks(True) or ()
    for holds, reason in (
        (not isinstance(module, GraphModule), "it is compiled autograd's"),
        (TracingContext.get().fakify_first_call, "DistributedDataParallel split it"),
        (any(type(each) is not DeviceContext for each in modes), "a mode is active"),
        (torch._C._len_torch_dispatch_stack(), "a dispatch mode is active"),
        (torch._C._are_functorch_transforms_active(), "a transform is active"),
        # Other hooks are not traced, and run on a cached graph as on any.
        (any(isinstance(each, GraphModule) for each in hooks), "hooks join the graph"),
        (any(map(_TRACED_KERNEL.match, torch.library._impls)), "an op is overridden"),
        (functorch_config._sync_decision_cross_ranks, "all ranks partition it at once"),
        (
            functorch_config.bundled_autograd_cache
            or torch._dynamo.config.caching_precompile,
            "PyTorch is precompiling it",
        ),
    ):
        if holds:
            raise UncacheableError(reason)


def _text(value: Any) -> str:
    """Equal texts mean values that behave alike, in any process."""
    kind = type(value)
    if kind is Node:
        return f"%{value.name}"
    if kind in _LITERALS:
        return repr(value)
    if kind in (float, complex):  # All NaNs print alike.
        return kind.__name__ + struct.pack("dd", value.real, value.imag).hex()
    if isinstance(value, (list, tuple)):
        return f"{kind.__name__}({','.join(map(_text, value))})"
    if isinstance(value, dict):
        return "dict" + _text(list(value.items()))
    if kind in (set, frozenset):
        return "set" + repr(sorted(map(_text, value)))
    if kind is slice:
        return "slice" + _text((value.start, value.stop, value.step))
    if kind in nodes.SYMBOLIC_NUMBERS:
        return _symbolic_text(value.node.expr)
    if isinstance(value, enum.Enum) and kind.__module__.startswith("torch."):
        return repr(value)
    return _callable_text(value)


@functools.lru_cache(maxsize=1024)
def _symbolic_text(expression: Any) -> str:
    """Printing is slow, and many tensors have the same sizes."""
    return f"symbolic({expression})"


def _callable_text(function: Any) -> str:
    if isinstance(function, (OpOverload, OpOverloadPacket)):
        if str(function).partition(".")[0] in _KNOWN_NAMESPACES:
            return f"op {function}"
    elif isinstance(function, HigherOrderOperator):
        if function.__name__ in _KNOWN_HIGHER_ORDER_OPS:
            return f"op {function.__name__}"
    elif isinstance(
        function, (types.MethodDescriptorType, types.WrapperDescriptorType)
    ):
        if function.__objclass__ is torch._C.TensorBase:
            return function.__qualname__
    elif (
        isinstance(function, (types.FunctionType, types.BuiltinFunctionType, type))
        and function.__module__ in _KNOWN_MODULES
    ):
        # A user's wrapper may have taken the name of the function that it wraps.
        code = getattr(function, "__code__", None)
        if code is None or code.co_filename.startswith(_SOURCE_FOLDERS):
            return f"{function.__module__} {function.__qualname__} {function.__name__}"
    raise UncacheableError(f"it depends on {function!r:.200}")


def _graph_lines(module: GraphModule) -> Iterator[str]:
    target_text = functools.cache(_text)
    for name, each in module.named_modules(remove_duplicate=False):
        if not isinstance(each, GraphModule):
            raise UncacheableError(f"it holds a {type(each).__name__}")
        yield f"graph {name} {_meta_text(each.meta)}"
        for node in each.graph.nodes:
            target = target_text(_target_of(each, node))
            arguments = _text((node.args, node.kwargs))
            yield f"{node.name} {node.op} {target} {arguments} {_meta_text(node.meta)}"


def _meta_text(meta: dict[str, Any]) -> str:
    keys = sorted(meta.keys() - _IGNORED_META)
    return _text([(key, meta[key]) for key in keys]) if keys else ""


def _target_of(module: GraphModule, node: Node) -> Any:
    target: Any = node.target
    # A program may have replaced one of Tensor's methods.
    if node.op == "call_method":
        return target, getattr(torch.Tensor, str(target), None)
    if getattr(target, "__module__", None) == "_operator":
        name = target.__name__.rstrip("_")
        methods = (f"__{name}__", f"__r{name}__")
        return target, *(getattr(torch.Tensor, each, None) for each in methods)
    if node.op == "get_attr" and not isinstance(
        getattr(module, str(target), None), GraphModule
    ):
        raise UncacheableError(f"it holds {target}, which the program may change")
    return target


def _input_lines(module: GraphModule, inputs: Sequence[Any]) -> Iterator[str]:
    # For each tensor and each storage, the first input that has it.
    firsts: dict[tuple[str, int], int] = {}
    placeholders = module.graph.find_nodes(op="placeholder")
    for position, (node, given) in enumerate(zip(placeholders, inputs, strict=True)):
        if not isinstance(given, torch.Tensor):
            yield _text(given)
            continue
        if type(given) not in (torch.Tensor, torch.nn.Parameter):
            raise UncacheableError(f"an input is a {type(given).__name__}")
        if not nodes.is_strided(given) or given.is_quantized:
            raise UncacheableError("an input is not a plain strided tensor")
        base = given if given._base is None else given._base
        shared = [("base", id(base)), ("storage", nodes.storage_of(given))]
        yield repr([firsts.setdefault(each, position) for each in shared])
        yield _tensor_text(given)
        if base is not given:
            yield f"{_tensor_text(base)} {torch._C._autograd._get_creation_meta(given)}"
        traced = nodes.example(node)
        yield _text((traced.shape, traced.stride(), traced.storage_offset()))


def _tensor_text(tensor: Any) -> str:
    layout = (tensor.shape, tensor.stride(), tensor.storage_offset())
    memory = (tensor.dtype, tensor.device, tensor.untyped_storage().nbytes())
    flags = (tensor.is_inference(), tensor.is_conj(), tensor.is_neg())
    gradient = (tensor.requires_grad, tensor.is_leaf and (tensor.grad_dtype,))
    return repr((type(tensor), layout, memory, flags, gradient))


def _modes() -> list[Any]:
    """The state that decides which ops a call becomes, and their dtypes and strides."""
    native: Any = torch._C
    attention: Any = torch.backends.cuda
    einsum: Any = torch.backends.opt_einsum
    return [
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.is_anomaly_enabled(),
        torch.autograd.forward_ad._current_level,
        native._is_fwd_grad_enabled(),
        native._is_view_replay_enabled(),
        native._is_torch_function_enabled(),
        [
            (torch.is_autocast_enabled(each), torch.get_autocast_dtype(each))
            for each in ("cpu", "cuda")
        ],
        torch.is_autocast_cache_enabled(),
        torch.get_default_dtype(),
        torch.get_default_device(),
        native._get_default_device(),  # As set_default_tensor_type leaves it.
        torch.get_deterministic_debug_mode(),
        native._get_deterministic_fill_uninitialized_memory(),
        # A CPU convolution's kernel, and so its strides, depend on this.
        torch.get_num_threads() > 1,
        attention.flash_sdp_enabled(),
        attention.mem_efficient_sdp_enabled(),
        attention.cudnn_sdp_enabled(),
        attention.math_sdp_enabled(),
        attention.fp16_bf16_reduction_math_sdp_allowed(),
        native._get_sdp_priority_order(),
        torch.nn.attention.current_flash_attention_impl(),
        native._get_cudnn_enabled(),
        native._get_cudnn_benchmark(),
        native._get_cudnn_deterministic(),
        native._get_mkldnn_enabled(),
        native._get_nnpack_enabled(),
        einsum.enabled,
        einsum.strategy,
        takeover.is_enabled(),
        sorted(
            e for e in os.environ.items() if e[0].startswith(("TORCH_", "PYTORCH_"))
        ),
    ]


def _options() -> list[Any]:
    """All of AOTAutograd's options, and the flags and numbers of the parts it calls."""
    others: Any = (fx_config, torch._dynamo.config, inductor_config)
    numbers = [
        (name, value)
        for config in others
        for name, value in config.get_config_copy().items()
        if isinstance(value, (int, float)) and name not in _IGNORED_OPTIONS
    ]
    return [functorch_config.get_config_copy(), repr(numbers)]


def _hardware(module: GraphModule) -> list[Any]:
    devices = {
        nodes.example(node).fake_device
        for each in eager.graphs_in(module)
        for node in each.graph.nodes
        if hasattr(nodes.example(node), "fake_device")
    }
    found: list[Any] = [torch.backends.cpu.get_cpu_capability(), _core.simd_target()]
    for device in sorted(devices, key=str):
        if device.type == "cuda":
            gpu = torch.cuda.get_device_properties(device)
            cudnn = torch.backends.cudnn.version()  # type: ignore[no-untyped-call]
            found += (
                device,
                gpu.name,
                gpu.major,
                gpu.minor,
                cudnn,
                torch.cuda.current_device(),
            )
        elif device.type != "cpu":
            raise UncacheableError(f"it uses the device {device}")
    return found


@functools.cache
def _software() -> str:
    pytorch = (torch.__version__, torch.version.git_version, torch.version.cuda)
    packages = [metadata.version(each) for each in _PACKAGES if util.find_spec(each)]
    described = (sys.version, os.uname().machine, pytorch, packages, _core.table())
    return hashlib.sha256(repr((described, _SOURCES)).encode()).hexdigest()


def _digest_sources() -> str:
    digest = hashlib.sha256(metadata.version("gemops").encode())
    for source in sorted(_PACKAGE.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


# Taken as the back end is imported, since gemops may be upgraded while a process runs.
_SOURCES = _digest_sources()
