import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self, final

from numpy import dtype as _NumpyType
from numpy.typing import NDArray

from ._records import Metadata, ValueInfo

__version__: str
_cublas_major: int
_Source = str | os.PathLike[str] | bytes | bytearray | memoryview

@final
class Tensor:
    """An array that can record operations for their gradients. See ferrule.tensor."""

    stop_gradient: bool
    persistable: bool
    grad: Tensor | None
    def __new__(
        cls, data: Any, dtype: Any = None, stop_gradient: bool = True, *, copy: bool = False
    ) -> Self: ...
    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
    @property
    def ndim(self) -> int:
        """The number of axes."""
    @property
    def size(self) -> int:
        """The number of elements."""
    @property
    def dtype(self) -> _NumpyType[Any]:
        """The element type, as NumPy names it."""
    @property
    def device(self) -> str:
        """Where the memory is: 'cpu' or 'cuda:N'."""
    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""
    @property
    def is_leaf(self) -> bool:
        """True if the user made the tensor, or stop_gradient is set."""
    @property
    def __array_priority__(self) -> int: ...
    def numpy(self) -> NDArray[Any]:
        """An array over the same memory. Strings, and a GPU's data, are copied."""
    def item(self) -> Any:
        """The only element, as a Python value."""
    def tolist(self) -> Any:
        """The elements, as nested lists."""
    def backward(self, grad_tensor: Any = None, retain_graph: bool = False) -> None:
        """Adds to the gradient of each leaf, starting from grad_tensor or from ones.

        It raises, and changes no gradient, if a value that it needs has been overwritten, or freed
        by an earlier pass without retain_graph.
        """
    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Fills the gradient with zeros, or else drops it."""
    def clear_gradient(self, set_to_zero: bool = True) -> None:
        """Fills the gradient with zeros, or else drops it."""
    def retain_grads(self) -> None:
        """Makes backward keep this tensor's gradient, though it is no leaf."""
    def softmax(self, axis: int = -1) -> Tensor:
        """Probabilities along an axis."""
    def layer_norm(self, weight: Any = None, bias: Any = None, epsilon: float = 1e-5) -> Tensor:
        """Normalizes along the last axis."""
    def reshape(self, *shape: int | Sequence[int]) -> Tensor:
        """A view if there is one, or else a copy. One size may be -1."""
    def transpose(self, *order: int | Sequence[int]) -> Tensor:
        """A view with the axes in that order; by default, reversed."""
    def sum(self, axis: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
        """The sum over one axis, several, or all."""
    def mean(self, axis: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
        """The mean over one axis, several, or all."""
    def max(self, axis: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
        """The largest over one axis, several, or all. Ties share the gradient."""
    def min(self, axis: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
        """The smallest over one axis, several, or all. Ties share the gradient."""
    def argmax(self, axis: int | None = None, keepdim: bool = False) -> Tensor:
        """The place of the largest along an axis, or in the flat tensor."""
    def argmin(self, axis: int | None = None, keepdim: bool = False) -> Tensor:
        """The place of the smallest along an axis, or in the flat tensor."""
    def abs(self) -> Tensor:
        """The magnitude of each element."""
    def sqrt(self) -> Tensor:
        """The square root of each element."""
    def exp(self) -> Tensor:
        """e to the power of each element."""
    def log(self) -> Tensor:
        """The natural logarithm of each element."""
    def tanh(self) -> Tensor:
        """The hyperbolic tangent of each element."""
    def sigmoid(self) -> Tensor:
        """1 / (1 + exp(-x)) of each element."""
    def relu(self) -> Tensor:
        """max(x, 0) of each element."""
    def gelu(self) -> Tensor:
        """The exact GELU of each element."""
    def clone(self) -> Tensor:
        """A contiguous copy, through which gradients flow."""
    def zero_(self) -> Tensor:
        """Fills the tensor with zeros, and returns it."""
    def detach(self) -> Tensor:
        """A new tensor outside the graph that shares this one's memory."""
    def detach_(self) -> Tensor:
        """Cuts this tensor from the graph, drops its gradient, and returns it."""
    def __neg__(self) -> Tensor: ...
    def __abs__(self) -> Tensor: ...
    def pow(self, exponent: Any, /) -> Tensor:
        """The same as `**`."""
    def matmul(self, other: Any, /) -> Tensor:
        """The same as `@`."""
    def cross_entropy(self, labels: Any, /) -> Tensor:
        """The mean loss of logits [n, classes] for labels [n]."""
    def astype(self, dtype: Any, /) -> Tensor:
        """A copy in another type."""
    def add_(self, other: Any, /) -> Tensor:
        """The same as `+=`; returns the tensor."""
    def subtract_(self, other: Any, /) -> Tensor:
        """The same as `-=`; returns the tensor."""
    def multiply_(self, other: Any, /) -> Tensor:
        """The same as `*=`; returns the tensor."""
    def divide_(self, other: Any, /) -> Tensor:
        """The same as `/=`; returns the tensor."""
    def copy_(self, other: Any, /) -> Tensor:
        """Overwrites the tensor with a value that broadcasts; returns it."""
    def __add__(self, other: Any, /) -> Tensor: ...
    def __radd__(self, other: Any, /) -> Tensor: ...
    def __iadd__(self, other: Any, /) -> Tensor: ...
    def __sub__(self, other: Any, /) -> Tensor: ...
    def __rsub__(self, other: Any, /) -> Tensor: ...
    def __isub__(self, other: Any, /) -> Tensor: ...
    def __mul__(self, other: Any, /) -> Tensor: ...
    def __rmul__(self, other: Any, /) -> Tensor: ...
    def __imul__(self, other: Any, /) -> Tensor: ...
    def __truediv__(self, other: Any, /) -> Tensor: ...
    def __rtruediv__(self, other: Any, /) -> Tensor: ...
    def __itruediv__(self, other: Any, /) -> Tensor: ...
    def __pow__(self, other: Any, /) -> Tensor: ...
    def __rpow__(self, other: Any, /) -> Tensor: ...
    def __ipow__(self, other: Any, /) -> Tensor: ...
    def __matmul__(self, other: Any, /) -> Tensor: ...
    def __rmatmul__(self, other: Any, /) -> Tensor: ...
    def __lt__(self, other: Any, /) -> Tensor: ...
    def __le__(self, other: Any, /) -> Tensor: ...
    def __gt__(self, other: Any, /) -> Tensor: ...
    def __ge__(self, other: Any, /) -> Tensor: ...
    def __getitem__(self, key: Any, /) -> Tensor: ...
    def __eq__(self, other: object, /) -> Tensor: ...  # type: ignore[override]
    def __ne__(self, other: object, /) -> Tensor: ...  # type: ignore[override]
    def __setitem__(self, key: Any, value: Any, /) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    def __hash__(self) -> int: ...
    def __float__(self) -> float: ...
    def __int__(self) -> int: ...
    def __index__(self) -> int: ...
    def __format__(self, specification: str, /) -> str: ...
    def __bool__(self) -> bool: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Predictor:
    """The working memory of one run at a time, from Model.predictor(). It keeps its model alive,
    and follows its reloads.
    """

    @property
    def version(self) -> int | None:
        """The model's version that served the last run, or None."""
    @property
    def closed(self) -> bool:
        """Whether close() has been called."""
    @property
    def length(self) -> int:
        """The length of its shortest cache, or 0."""
    def clone(self) -> Predictor:
        """Another predictor of the same model. It shares the weights, and has no state."""
    def tie(self, output: str, input: str, initial: Any) -> None:
        """Makes each run's output the next run's input. Runs then neither take nor give them. An
        initial value with an axis of length 0 makes a cache, which grows in place.
        """
    def reset(self) -> None:
        """Gives every state its initial value, and moves to the model's current version."""
    def truncate(self, length: int, /) -> None:
        """Cuts every cache back to its first entries."""
    def get_state(self, input: str, /) -> Tensor:
        """A copy of a tied input's value."""
    def set_state(self, input: str, value: Any, /) -> None:
        """Replaces a tied input's value with a copy of this one."""
    def cancel(self) -> None:
        """Makes the run in flight raise CancelledError, even within a long CPU kernel."""
    def run(
        self,
        inputs: Mapping[str, Any] | Any,
        outputs: Iterable[str] | None = None,
        *,
        timeout: float | None = None,
        outputs_on_device: bool = False,
    ) -> dict[str, Tensor]:
        """As Model.run, but for one thread at a time: another gets BusyError."""
    def close(self) -> None:
        """Frees it. A run in flight finishes."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

@final
class Model:
    """A network from a path or from bytes. It serves many threads at once.

    `device` is cpu, cuda, cuda:N or auto. `memory_limit` is in bytes. `data_folder` holds the
    external data of a model given as bytes. `overridable` names the defaults that runs may feed.
    `weights` maps names to arrays, which replace the file's. `infer_outputs` completes the types
    and shapes in `outputs`. `inner_values` names values of the file that become outputs too.
    `operator_libraries` are shared libraries with operators of your own. `reference` runs every
    node as written, on the slow reference kernels. `validate` raises at once what is sure to fail a
    run.
    """

    def __new__(
        cls,
        source: _Source,
        device: str = "cpu",
        threads: int | None = None,
        precision: Literal["fp32", "tf32", "fp16", "bf16"] = "fp32",
        *,
        memory_limit: int | None = None,
        data_folder: str | os.PathLike[str] | None = None,
        overridable: Iterable[str] = (),
        weights: Mapping[str, Any] | None = None,
        infer_outputs: bool = False,
        inner_values: Iterable[str] = (),
        operator_libraries: Iterable[str | os.PathLike[str]] = (),
        reference: bool = False,
        validate: bool = False,
    ) -> Self: ...
    @property
    def inputs(self) -> list[ValueInfo]:
        """A ValueInfo for each input."""
    @property
    def outputs(self) -> list[ValueInfo]:
        """A ValueInfo for each output."""
    @property
    def defaults(self) -> list[ValueInfo]:
        """A ValueInfo for each input that the file has a value for."""
    @property
    def metadata(self) -> Metadata:
        """What the file says of itself."""
    @property
    def version(self) -> int:
        """1 after the load, and one more after each reload."""
    @property
    def device(self) -> str:
        """Where it runs: 'cpu' or 'cuda:N'."""
    @property
    def closed(self) -> bool:
        """Whether close() has been called."""
    def reload(self, source: _Source, /) -> None:
        """Makes another file, or bytes, the current version.

        Runs in flight finish on the old one. If it raises, the old one serves on.
        """
    def predictor(self) -> Predictor:
        """A Predictor: for cancelling runs, and for knowing which version served."""
    def trim(self) -> None:
        """Frees the device's cached plans and idle arenas."""
    def run(
        self,
        inputs: Mapping[str, Any] | Any,
        outputs: Iterable[str] | None = None,
        *,
        timeout: float | None = None,
        outputs_on_device: bool = False,
    ) -> dict[str, Tensor]:
        """Runs the current version, from any thread, and returns the outputs by name.

        `inputs` maps names to arrays, tensors or lists; a lone input needs no name. `outputs` names
        the ones to compute. `timeout` is in seconds. With `outputs_on_device`, results stay on the
        GPU.
        """
    def close(self) -> None:
        """Frees the model, once its runs in flight and its predictors are done."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

def concat(tensors: Iterable[Any], axis: int = 0) -> Tensor:
    """Joins tensors along an axis that they have."""

def live_handles() -> int:
    """How many objects of the C library are alive: for leak tests."""

def _from_capsule(capsule: object, /) -> Tensor: ...
def _pause_recording(change: int, /) -> int: ...
def _share_buffer(exporter: object, /) -> Tensor | None: ...
def _reinterpret(source: Tensor, dtype: str, /) -> Tensor: ...
def _host_copy(source: Tensor, /) -> Tensor: ...
def _from_strings(texts: tuple[object, ...], shape: bytes, /) -> Tensor | None: ...
def _to_strings(source: Tensor, /) -> list[str]: ...
def _zeros(device: int, dtype: str, shape: bytes, /) -> Tensor: ...
def _open_memory(device: str, /) -> int: ...
def _at_address(device: int, dtype: str, shape: bytes, address: int, /) -> Tensor: ...
def _address(source: Tensor, /) -> int: ...
def _copy(source: Tensor, destination: Tensor, /) -> None: ...
def _comm_create_id() -> bytes: ...
def _comm_join(
    id: bytes | None,
    rank: int,
    rank_count: int,
    device: str,
    join_timeout: float,
    timeout: float,
    /,
) -> tuple[int, int, int, int, str]: ...
def _comm_release(comm: int, device: int, /) -> None: ...
def _comm_refuse(comm: int, reason: bytes, /) -> None: ...
def _comm_call(
    comm: int,
    name: str,
    send: Tensor | None,
    receive: Tensor | None,
    reduction: int,
    root: int,
    source: int,
    /,
    *lists: bytes | None,
) -> None: ...
def _image_format_named(name: str, /) -> tuple[Any, ...]: ...
def _image_format_for_model(
    format: tuple[Any, ...], model: Model, index: int, /
) -> tuple[Any, ...]: ...
def _video_open(
    path: object,
    format: tuple[Any, ...],
    hwaccel: str | None,
    threads: int,
    timeout: float,
    reconnects: int,
    tensors: bool,
    pictures: bool,
    audio: bool,
    ca_file: object,
    insecure: bool,
    /,
) -> int: ...
def _video_read(reader: int, /) -> tuple[Any, ...] | None: ...
def _video_frame(rgb: Tensor, format: tuple[Any, ...], /) -> tuple[Any, ...]: ...
def _video_create(
    path: object,
    source: int,
    codec: str | None,
    codec_options: str | None,
    hwaccel: str | None,
    font: bytes | None,
    format: tuple[Any, ...],
    size: tuple[int, int],
    frame_rate: float,
    threads: int,
    /,
) -> int: ...
def _video_write(
    writer: int,
    picture: int,
    tensor: Tensor | None,
    time: float,
    caption: str | None,
    size: tuple[int, int],
    detections: tuple[Any, ...],
    /,
) -> None: ...
def _video_finish(writer: int, /) -> None: ...
def _video_info(kind: str, handle: int, /) -> tuple[Any, ...]: ...
def _video_release(kind: str, handle: int, /) -> None: ...
def _video_codecs() -> list[tuple[str, str, str, bool, str | None]]: ...
def _detector_create(
    model: Model,
    form: str | None,
    confidence: float,
    iou: float,
    labels: tuple[str, ...],
    labels_file: object,
    /,
) -> int: ...
def _detector_describe(detector: int, /) -> tuple[int, str, tuple[Any, ...]]: ...
def _detector_inputs(detector: int, pixels: Tensor, count: int, /) -> list[Tensor]: ...
def _detector_decode(
    detector: int,
    pixels: Tensor,
    width: int,
    height: int,
    area: tuple[float, ...],
    outputs: tuple[Tensor, ...],
    capacity: int,
    /,
) -> list[tuple[Any, ...]]: ...
def _compare(actual: Tensor, expected: Tensor, tolerance: float, /) -> tuple[Any, ...]: ...
def _profiler_create() -> int: ...
def _profiler_release(profiler: int, /) -> None: ...
def _profiler_totals(profiler: int, grouping: int, /) -> list[tuple[Any, ...]]: ...
def _profiler_save(profiler: int, path: object, /) -> None: ...
