"""A second device, `sim`, for a machine that has only a CPU. Importing this registers it for good.

Its tensors wrap real ones. As CUDA does, it refuses tensors from two devices in one operation and
follows the autocast lists of torch's own header. It notes what would make the host wait, and how
much memory is in use. With `float64` off, it refuses that type as Apple's GPUs do.
"""

import re
import threading
import traceback
import weakref
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import torch
from lightning.pytorch.accelerators import AcceleratorRegistry, CPUAccelerator
from lightning.pytorch.plugins import MixedPrecision
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.trainer.connectors.accelerator_connector import _AcceleratorConnector
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

aten, Key = torch.ops.aten, torch._C.DispatchKey


class Stream:
    """Work is done at once, so there is nothing to put in order."""

    def __init__(self, device=None):
        self.device = device

    def wait_stream(self, other):
        pass


class Backend(backend_registration._DummyBackendModule):
    """What `torch.get_device_module` gives, and the device's records."""

    Stream = current_stream = Stream
    stream = nullcontext
    float64 = True
    # The places of the waits, while someone counts them.
    waits = None
    held = peak = 0

    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]

    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        torch.set_rng_state(state)

    def synchronize(self):
        _wait("synchronize")

    def memory_allocated(self):
        return self.held

    def max_memory_allocated(self):
        return self.peak

    def reset_peak_memory_stats(self):
        self.peak = self.held

    def get_device_name(self):
        return "a simulated device"


backend = Backend()
backend_registration._setup_privateuseone_for_python_backend("sim", backend)
# The engine would start a thread for the device, which cannot take Python's lock at exit.
torch.autograd.set_multithreading_enabled(False)
DEVICE, HOST = torch.device("sim", 0), torch.device("cpu")

_counted, _pinned, _lock = set(), WeakIdKeyDictionary(), threading.RLock()


def _wait(cause):
    if backend.waits is not None:
        frames = [f for f in traceback.extract_stack() if "/zoo/" in Path(f.filename).as_posix()]
        places = [f"{Path(f.filename).name}:{f.lineno}" for f in frames[-3:]]
        backend.waits.append(f"{cause} at {' > '.join(places)}")


def _count(storage):
    def release(key, size):
        with _lock:
            _counted.discard(key)
            backend.held -= size

    with _lock:
        if id(storage) not in _counted:
            _counted.add(id(storage))
            backend.held += storage.nbytes()
            backend.peak = max(backend.peak, backend.held)
            weakref.finalize(storage, release, id(storage), storage.nbytes()).atexit = False


class Simulated(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, real):
        if real.dtype == torch.float64 and not backend.float64:
            raise TypeError("This device has no float64.")
        layout = {"layout": real.layout}
        if real.layout == torch.strided:
            layout = {"strides": real.stride(), "storage_offset": real.storage_offset()}
            _count(real.untyped_storage())
        tensor = cls._make_wrapper_subclass(
            cls, real.shape, dtype=real.dtype, device=DEVICE, **layout
        )
        tensor.real_values = real
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        # With no autograd, nothing has taken these apart yet.
        if _is_composite(op):
            return op.decompose(*args, **kwargs or {})
        cell = _CELLS.get(op.overloadpacket.__name__, partial(_run, op))
        return cell(*args, **kwargs or {})

    def __repr__(self):
        return f"{self.real_values} on sim"

    def __format__(self, spec):
        return format(self.detach().cpu(), spec)

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)

    def __deepcopy__(self, memo):
        twin = self.detach().clone().requires_grad_(self.requires_grad)
        return torch.nn.Parameter(twin, self.requires_grad) if hasattr(self, "_is_param") else twin

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        if not force:
            raise TypeError("A tensor on a device cannot be converted to numpy.")
        return self.detach().cpu().numpy()

    def record_stream(self, stream):
        pass


@cache
def _is_composite(op):
    has = op.has_kernel_for_dispatch_key
    return has(Key.CompositeImplicitAutograd) and not has(Key.CPU)


_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_COPYING = {"copy_", "_to_copy"}
# Their results' shapes or values are read by the host.
_READING = {"_local_scalar_dense", "equal", "allclose", "nonzero", "masked_select", "bincount"}
_READING |= {"_unique", "_unique2", "unique_dim", "unique_consecutive", "_linalg_check_errors"}
# Beside pointwise operations, these take a single number from the host.
_FILLING = {"masked_fill", "masked_fill_", "index_fill", "index_fill_", "fill_", "floor_divide"}


def _mapped(function, value):
    """Not a closure that calls itself: that cycle would keep tensors alive, and counted."""
    if isinstance(value, list | tuple):
        return type(value)(_mapped(function, each) for each in value)
    return function(value)


def _run(op, /, *args, **kwargs):
    name, wrappers, strangers = op.overloadpacket.__name__, {}, []

    def unwrapped(value):
        if isinstance(value, Simulated):
            wrappers[id(value.real_values)] = value
            return value.real_values
        if isinstance(value, torch.Tensor):
            strangers.append(value)
        if isinstance(value, torch.Generator):
            raise RuntimeError(f"{op} was given a generator of the host.")
        return HOST if isinstance(value, torch.device) else value

    def wrapped(value):
        if not isinstance(value, torch.Tensor):
            return value
        if op._schema.is_mutable and id(value) in wrappers:
            return _reshaped(wrappers[id(value)])
        return Simulated(value)

    real_args = _mapped(unwrapped, args)
    real_kwargs = {key: _mapped(unwrapped, x) for key, x in kwargs.items() if key != "pin_memory"}
    if name in _COPYING:
        if not _copies_to_device(name, args, kwargs):
            return op(*real_args, **real_kwargs)
    else:
        _check(op, name, args, kwargs, strangers)
    out = op(*real_args, **real_kwargs)
    # A view is an inference tensor only if its base is.
    with torch.inference_mode(args[0].is_inference()) if op.is_view else nullcontext():
        return _mapped(wrapped, out)


def _copies_to_device(name, args, kwargs):
    source = args[name == "copy_"]
    target = args[0].device if name == "copy_" else kwargs.get("device") or source.device
    is_queued = source in _pinned and (kwargs.get("non_blocking") or args[2:] == (True,))
    if source.device.type != target.type and source.numel() and not is_queued:
        _wait(f"a copy to {target.type}")
    return target.type == "sim"


def _check(op, name, args, kwargs, strangers):
    if name in _INDEXING and isinstance(args[0], Simulated):
        # Indices, and a single value to put, are copied over as they are needed.
        allowed = [*args[1], *(value for value in args[2:3] if not value.dim())]
        if any(x is not None and (x.is_cpu or x.dtype == torch.bool) for x in allowed):
            _wait(name)
        strangers = [x for x in strangers if not any(x is each for each in allowed)]
    elif torch.Tag.pointwise in op.tags or name in _FILLING or name.startswith("_foreach"):
        strangers = [x for x in strangers if x.dim() or (x is args[0] and name.endswith("_"))]
    if strangers:
        raise RuntimeError(f"{op} was given tensors on two devices.")
    if name in _READING or (name == "repeat_interleave" and kwargs.get("output_size") is None):
        _wait(name)


def _reshaped(tensor):
    """After an operation in place, which may have changed the real tensor's shape."""
    real = tensor.real_values
    if real.layout == torch.strided and (tensor.shape, tensor.stride()) != (
        real.shape,
        real.stride(),
    ):
        with torch.utils._mode_utils.no_dispatch(), torch._C._IncludeDispatchKeyGuard(Key.Meta):
            aten.resize_(tensor, [real.untyped_storage().nbytes() // real.element_size()])
            aten.as_strided_(tensor, real.shape, real.stride(), real.storage_offset())
    return tensor


def _copy_from(source, target, non_blocking=False):
    """Behind `torch.tensor(..., device=...)`."""
    return _run(aten.copy_.default, target, source, non_blocking)


def _gates(inputs, state, input_bias, state_bias, count):
    pairs = ((inputs, input_bias), (state, state_bias))
    return [(x if bias is None else x + bias).chunk(count, 1) for x, bias in pairs]


def _gru_cell(inputs, state, h, input_bias=None, state_bias=None):
    own, carried = _gates(inputs, state, input_bias, state_bias, 3)
    reset, update = ((own[n] + carried[n]).sigmoid() for n in (0, 1))
    return update * h + (1 - update) * (own[2] + reset * carried[2]).tanh(), inputs


def _lstm_cell(inputs, state, c, input_bias=None, state_bias=None):
    admit, forget, new, emit = map(torch.add, *_gates(inputs, state, input_bias, state_bias, 4))
    c = c * forget.sigmoid() + new.tanh() * admit.sigmoid()
    return c.tanh() * emit.sigmoid(), c, inputs


def _autocast(op, policy, /, *args, **kwargs):
    def cast(value):
        is_float = isinstance(value, Simulated) and value.is_floating_point()
        return value.to(dtype) if is_float and value.dtype != torch.float64 else value

    types = [x.dtype for x in tree_leaves(args) if isinstance(x, Simulated)]
    is_wide = policy == "PROMOTE" and torch.float32 in types
    dtype = torch.float32 if is_wide or "FP32" in policy else torch.get_autocast_dtype("sim")
    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(Key.AutocastPrivateUse1)):
        return op(*_mapped(cast, args), **{key: _mapped(cast, x) for key, x in kwargs.items()})


def _autocast_lists():
    header = Path(torch.__file__).parent / "include" / "ATen" / "autocast_mode.h"
    macros = dict(re.findall(r"#define AT_FORALL_(\w+)\(_\)((?:.*\\\n)*.*)", header.read_text()))
    for policy in ("LOWER_PRECISION_FP", "FP32", "FP32_SET_OPT_DTYPE", "PROMOTE"):
        for name, overload in re.findall(r"\b_\((\w+),? ?(\w*)\)", macros[policy]):
            yield getattr(getattr(aten, name), overload or "default"), policy


_everything, _aten = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
_everything.fallback(_run, "PrivateUse1")
_everything.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
_aten.impl("_copy_from", _copy_from, "PrivateUse1")
# These would otherwise resize an empty tensor, behind its wrapper's back.
for _name in ("empty", "empty_strided", "arange", "eye", "randperm", "linspace"):
    for _op in map(getattr(aten, _name).__getattr__, getattr(aten, _name).overloads()):
        if "out" not in _op._overloadname:
            _aten.impl(_op, partial(_run, _op), "PrivateUse1")
# Off the CPU, torch's recurrent layers call these.
_CELLS = {"_thnn_fused_gru_cell": _gru_cell, "_thnn_fused_lstm_cell": _lstm_cell}
for _name, _cell in _CELLS.items():
    _aten.impl(_name, _cell, "AutogradPrivateUse1")
for _op, _policy in _autocast_lists():
    _aten.impl(_op, partial(_autocast, _op, _policy), "AutocastPrivateUse1")


def _pin_memory(tensor):
    pinned = tensor if tensor in _pinned else tensor.clone()
    _pinned[pinned] = True
    return pinned


def _apply(module, function, recurse=True):
    """As on CUDA, a parameter that moves stays the same object, so that optimizers keep it."""
    for child in module.children() if recurse else ():
        child._apply(function)
    for weight in filter(lambda x: x is not None, module._parameters.values()):
        with torch.inference_mode(False), torch.no_grad():
            if (moved := function(weight)) is not weight:
                _become(weight, torch.nn.Parameter(moved, weight.requires_grad))
    module._buffers.update({k: function(x) for k, x in module._buffers.items() if x is not None})
    return module


def _become(tensor, other):
    """`torch.utils.swap_tensors` refuses a tensor that a finished backward pass still names."""
    tensor.__class__, other.__class__ = other.__class__, tensor.__class__
    tensor.__dict__, other.__dict__ = other.__dict__, tensor.__dict__
    torch._C._swap_tensor_impl(tensor, other)


torch.Tensor.pin_memory, torch.nn.Module._apply = _pin_memory, _apply


class Accelerator(CPUAccelerator):
    def setup_device(self, device):
        pass

    @staticmethod
    def get_parallel_devices(devices):
        return [DEVICE]


# Lightning knows its own devices by name, and takes any other for the CPU or for CUDA.
def _strategy(connector, usual=_AcceleratorConnector._choose_strategy):
    is_ours = connector._accelerator_flag == "sim"
    return SingleDeviceStrategy(DEVICE) if is_ours else usual(connector)


def _precision(connector, usual=_AcceleratorConnector._check_and_init_precision):
    if connector._accelerator_flag == "sim" and str(connector._precision_flag).endswith("mixed"):
        return MixedPrecision(connector._precision_flag, "sim")
    return usual(connector)


AcceleratorRegistry.register("sim", Accelerator)
_AcceleratorConnector._choose_auto_accelerator = staticmethod(lambda: "sim")
_AcceleratorConnector._choose_strategy = _strategy
_AcceleratorConnector._check_and_init_precision = _precision


@contextmanager
def counting_waits():
    backend.waits = waits = []
    try:
        yield waits
    finally:
        backend.waits = None


def interpret_triton():
    """Have Triton's interpreter run kernels on the real tensors."""
    from triton.runtime.interpreter import InterpretedFunction

    def run(kernel, *args, usual=InterpretedFunction.run, **kwargs):
        if any(isinstance(x, torch.Tensor) and not isinstance(x, Simulated) for x in args):
            raise ValueError("A kernel was given a tensor of the host.")
        return usual(kernel, *(getattr(x, "real_values", x) for x in args), **kwargs)

    InterpretedFunction.run = run


if find_spec("triton"):
    interpret_triton()
