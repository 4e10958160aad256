"""A CUDA device played on the CPU, which refuses what a real one would.

The numbers are real. A tensor is "on the GPU" if its storage is marked, and each torch function
passes the mark on. It cannot show a kernel's rounding, a race, a full card, Inductor or NCCL, nor
what happens inside a backward pass.

    python -m tests.played_gpu 04    runs that lesson's cells on it
"""

import sys
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

GPU, REAL_GENERATOR = torch.device("cuda", 0), torch.Generator
T4 = (7, 5)  # the oldest card that CUDA 13 takes, and one without bf16 or our Triton kernels
# These take a tensor for its shape or type alone, or are made for crossing between devices.
CROSSING = {"copy_", "expand_as", "view_as", "reshape_as", "__set__", "module_load", "is_same_size"}
CROSSING |= {"_has_compatible_shallow_copy_type", "backward", "grad", "__deepcopy__"}
INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
TO_NUMPY = {"numpy", "__array__"}
WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Refused(AssertionError):
    """No RuntimeError, which code may catch in order to go on without the GPU."""


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def storage_of(tensor):
    if tensor.layout != torch.strided:
        tensor = tensor._values() if tensor.is_sparse else tensor.values()
    return tensor.untyped_storage()


def on_gpu(tensor):
    return hasattr(storage_of(tensor), "played_gpu")


def marked(result, inputs=()):
    """Marks the tensors in `result`, unless they are views of `inputs`."""
    for tensor in tensors_in(result):
        if all(storage_of(tensor) is not storage_of(each) for each in inputs):
            storage_of(tensor).played_gpu = True
    return result


def names_gpu(device):
    return isinstance(device, int) or str(device).startswith("cuda")


class NoWaiting(TorchDispatchMode):
    """Below the functions, where the operations that they are made of show."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        waits = WAITING & set(operation.tags)
        if operation is torch.ops.aten.index.Tensor:
            waits = any(each.dtype == torch.bool for each in tensors_in(args[1]))
        if waits:
            raise Refused(f"{operation} waits for the GPU while a CUDA graph is captured")
        return operation(*args, **(kwargs or {}))


class PlayedGPU(TorchFunctionMode):
    operations, capturing = 0, False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return self.attribute(function, args[0])
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        if name == "pin_memory":
            return args[0].clone()
        if name == "as_tensor" and hasattr(args[0], "__cuda_array_interface__"):
            return marked(args[0].owner.clone())  # as `adjacency.place` wraps pinned memory
        if move := self.destination(name, args, kwargs):
            return self.moved(args[0], *move)
        given = tensors_in(args, kwargs)
        there = [each for each in given if on_gpu(each)]
        here = [each for each in given if not on_gpu(each)]
        gpu = bool(there)
        if kwargs.get("device") is not None:
            gpu, kwargs["device"] = names_gpu(kwargs["device"]), "cpu"
        elif there:
            self.check(name, args, kwargs, here)
            gpu = on_gpu(args[0]) if name == "__getitem__" else True
        if (generator := kwargs.get("generator")) and names_gpu(generator.device) != gpu:
            raise Refused(f"{name} has its generator on another device")
        self.operations += gpu
        capturing = gpu and self.capturing
        if capturing and (name in ("tensor", "as_tensor", "tolist") or any(map(Tensor.dim, here))):
            raise Refused(f"{name} copies between host and GPU while a CUDA graph is captured")
        with NoWaiting() if capturing and not name.startswith("_fused") else nullcontext():
            result = function(*args, **kwargs)
        return marked(result, here) if gpu else result

    def attribute(self, getter, tensor):
        name, value = getter.__self__.__name__, getter(tensor)
        if name not in ("device", "is_cuda", "is_cpu", "grad") or not on_gpu(tensor):
            return value
        return {"device": GPU, "is_cuda": True, "is_cpu": False}.get(name, marked(value))

    def destination(self, name, args, kwargs):
        """For a function that may move a tensor: whether to the GPU, its type, and if it copies."""
        if name in ("cuda", "cpu"):
            return name == "cuda", None, False
        if name in ("to", "type_as") and (like := tensors_in(args[1:], kwargs)):
            return on_gpu(like[0]), like[0].dtype, False
        if name == "to":
            copy = kwargs.pop("copy", False)
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
        elif name == "as_tensor" and isinstance(args[0], Tensor):
            device, dtype, copy = kwargs.get("device"), kwargs.get("dtype"), False
        else:
            return None
        return on_gpu(args[0]) if device is None else names_gpu(device), dtype, copy

    def moved(self, tensor, gpu, dtype, copy):
        if (crosses := on_gpu(tensor) != gpu) and self.capturing:
            raise Refused("A tensor moves between host and GPU while a CUDA graph is captured")
        result = tensor.to(dtype or tensor.dtype, copy=copy or crosses)
        return marked(result) if gpu else result

    def check(self, name, args, kwargs, here):
        """Of a call with a tensor on the GPU. A host's single number may join any."""
        arrays = [each for each in here if each.dim() or name in ("cat", "stack")]
        if name in TO_NUMPY and not kwargs.get("force"):
            raise Refused("A tensor on the GPU cannot become a NumPy array")
        if name in INDEXING:
            places, values = tensors_in(args[1]), tensors_in(args[2:])
            by_array = any(each.dim() for each in places)
            if not on_gpu(args[0]) and any(on_gpu(each) and each.dim() for each in places):
                raise Refused("A tensor on the host is indexed by one on the GPU")
            if by_array and any(on_gpu(v) != on_gpu(args[0]) and v.dim() for v in values):
                raise Refused("Values are put into a tensor on another device")
        elif arrays and name not in CROSSING:
            raise Refused(f"{name} has tensors on both the host and the GPU")
        elif name in ("matmul", "mm", "bmm") and not args[0].is_floating_point():
            raise Refused("CUDA has no product of integer matrices")

    @contextmanager
    def capture(self, *_, **__):
        with patch.object(self, "capturing", True):
            yield


class Generator(REAL_GENERATOR):
    device = None

    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.device = torch.device(device)
        return generator


@contextmanager
def played_gpu(capability=T4):
    """One card. A CUDA graph is checked as it is captured, and its replays do nothing."""
    import torch._dynamo  # these inspect torch as they load

    import fraudlab.pyg  # noqa: F401

    def giving(value=None):
        return lambda *_, **__: value

    mode, autocast = PlayedGPU(), torch.autocast
    stream = SimpleNamespace(device=GPU, synchronize=giving())
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_arch_list": ["sm_75"],
        "get_device_capability": capability,
        "get_device_name": "a played GPU",
        "max_memory_allocated": 0,
        "Stream": stream,
        "stream": nullcontext(),
        "device": nullcontext(),
        "CUDAGraph": SimpleNamespace(register_generator_state=giving(), replay=giving()),
    } | dict.fromkeys(["synchronize", "reset_peak_memory_stats", "_lazy_init"])
    optimizer = torch.optim.Optimizer
    with ExitStack() as stack:
        for target, name, value in [
            *((torch.cuda, name, giving(answer)) for name, answer in answers.items()),
            *((optimizer, name, giving()) for name in dir(optimizer) if "health_check" in name),
            (torch.cuda, "graph", mode.capture),
            (torch, "Generator", Generator),
            (torch, "compile", lambda function, **_: function),
            (torch, "autocast", lambda _, *args, **kwargs: autocast("cpu", *args, **kwargs)),
        ]:
            stack.enter_context(patch.object(target, name, value))
        yield stack.enter_context(mode)


def play_lesson(number, **parameters):
    """Runs its cells, but not its claims. Returns how many operations ran on the GPU."""
    import matplotlib

    from fraudlab.course.building import build_notebook
    from fraudlab.course.lessons import find_lessons

    matplotlib.use("agg")
    [source], names = find_lessons([number]), {"__name__": "__main__", "display": print}
    with played_gpu() as gpu:
        for place, cell in enumerate(build_notebook(source).cells):
            if cell.cell_type == "code":
                exec(compile(cell.source, f"{source.stem}, cell {place}", "exec"), names)
            if "parameters" in cell.metadata.get("tags", []):
                names |= {name: value for name, value in parameters.items() if name in names}
    return gpu.operations


if __name__ == "__main__":
    print(play_lesson(sys.argv[1], rows=int(sys.argv[2]) if sys.argv[2:] else 30_000))
