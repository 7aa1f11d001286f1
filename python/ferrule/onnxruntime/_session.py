"""InferenceSession, over a ferrule.Model."""

from __future__ import annotations

import functools
import os
import sys
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import ferrule
from ferrule._arrays import as_feeds, from_texts, numpy_dtype

from ._binding import IOBinding
from ._devices import CPU, CUDA, OrtDevice, OrtEpDevice, OrtMemoryInfo, Provider, device_of
from ._errors import InvalidArgument, failure, translated
from ._loading import Loader
from ._options import RunOptions, SessionOptions
from ._profile import Profile
from ._types import as_python, shape_of, type_of
from ._values import OrtValue, OrtValueVector

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SHRINK_ENTRY = "memory.enable_memory_arena_shrinkage"


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]
    graph_description: str


@functools.cache
def _workers(process: int) -> Executor:
    """One for each process, since a forked child has none of its parent's threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_name_prefix="run_async")


def _each_once(names: Iterable[str]) -> Iterable[str]:
    if isinstance(names, str):
        raise TypeError(f"output_names is a list of names, such as [{names!r}]")
    return dict.fromkeys(names)


def _as_text(item: object) -> str | bytes:
    """Whatever else an array of objects holds, such as a table's missing values, is printed."""
    return item if isinstance(item, str | bytes) else str(item)


def _as_input(value: Any, port: ferrule.ValueInfo | None) -> Any:
    """What ONNX Runtime takes for an input and Ferrule does not."""
    if isinstance(value, OrtValue):
        value = value._content
    if not port or port.kind not in ("dense", "string") or port.dtype == "undefined":
        return value
    if isinstance(value, list):
        try:
            value = np.array(value, numpy_dtype(port.dtype))
        except (TypeError, ValueError, OverflowError) as error:
            raise failure(InvalidArgument, f'input "{port.name}": {error}') from None
    if port.shape == () and getattr(value, "shape", None) == (1,):
        value = np.asarray(value).reshape(())
    if port.kind == "string" and type(value) is np.ndarray and value.dtype.kind in "OU":
        return from_texts(value, _as_text)
    return value


class InferenceSession:
    """A model on the first of `providers` that can be had, or else on the CPU with a warning.

    `model` is the ferrule.Model behind it, for what ONNX Runtime lacks, such as `reload`.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_others: Any,
    ) -> None:
        options = SessionOptions() if sess_options is None else sess_options
        if not isinstance(options, SessionOptions):
            raise TypeError(f"sess_options must be SessionOptions, not {type(options).__name__}")
        self._loader = Loader(path_or_bytes, options)
        # Applications read the private attributes that have ONNX Runtime's names: these three,
        # _providers, _provider_options, _inputs_meta and _outputs_meta.
        self._model_path = os.fsdecode(path_or_bytes) if self._loader.path else None
        self._model_bytes = self._loader.content
        self._sess_options = options
        self._profile = Profile(options.profile_file_prefix)
        self._is_profiling = options.enable_profiling
        self._load(providers, provider_options)
        if self._is_profiling:  # the trace is written though nobody ends it
            self._write_profile = weakref.finalize(self, self._profile.write)
        if options.optimized_model_filepath:
            self._loader.save(os.fspath(options.optimized_model_filepath))

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Loads the model again, from where it first came."""
        if self._model.version > 1:
            raise ferrule.UnsupportedError("that would undo a reload. Make a new session instead")
        self._load(providers, provider_options)

    def _load(self, providers: Sequence[Provider] | None, settings: Any) -> None:
        model = self._loader.load(providers, settings)
        # A subclass may use the public name for something else.
        self.model = self._model = model
        self._described = 0
        self._defaults = {port.name for port in model.defaults}
        # The defaults that runs have replaced so far, and a model that takes them.
        self._overriding = set[str](), model
        self._ports = {port.name: port for port in model.inputs + model.defaults}
        self._output_types = {port.name: type_of(port) for port in model.outputs}
        self._text_outputs = [port.name for port in model.outputs if port.kind == "string"]
        # The inputs for which even an array may need _as_input.
        self._unusual = {
            name for name, port in self._ports.items() if port.kind == "string" or port.shape == ()
        }
        self._is_on_gpu = model.device != "cpu"
        self._providers = [CUDA, CPU] if self._is_on_gpu else [CPU]
        self._provider_options = {
            name: {"device_id": model.device.partition(":")[2]} if name == CUDA else {}
            for name in self._providers
        }

    def _feeds(self, feeds: Mapping[str, Any]) -> Mapping[str, Any]:
        if not hasattr(feeds, "items"):  # a lone input needs no name
            feeds = as_feeds(feeds, tuple(port.name for port in self.get_inputs()))
        return {
            name: value
            if type(value) in (np.ndarray, ferrule.Tensor) and name not in self._unusual
            else _as_input(value, self._ports.get(name))
            for name, value in feeds.items()
        }

    def _model_for(self, feeds: Mapping[str, Any]) -> ferrule.Model:
        """Runs that replace no default keep the first model, in which those are folded and packed.

        There is no lock: threads that race here each load a model that suits them.
        """
        fed = self._defaults.intersection(feeds)
        names, model = self._overriding
        if not fed <= names or self._model.version > 1:
            names = names | fed
            model = self._loader.load_overriding(self._model, sorted(names)) if fed else model
            self._overriding = names, model
        return model if fed else self._model

    def _run(
        self,
        feeds: Mapping[str, Any],
        names: Iterable[str] | None,
        options: RunOptions | None,
        **keywords: Any,
    ) -> dict[str, Any]:
        try:
            feeds = self._feeds(feeds)
            model = self._model_for(feeds) if self._defaults else self._model
            if options is None and not self._is_profiling:
                return model.run(feeds, names, **keywords)
            return self._run_watched(model, feeds, names, options, keywords)
        except ferrule.Error as error:
            raise translated(error) from None

    def _run_watched(
        self,
        model: ferrule.Model,
        feeds: Mapping[str, Any],
        names: Iterable[str] | None,
        options: RunOptions | None,
        keywords: dict[str, Any],
    ) -> dict[str, Any]:
        if options is not None:
            if not isinstance(options, RunOptions):
                raise TypeError(f"run_options must be RunOptions, not {type(options).__name__}")
            if options.terminate:
                raise ferrule.CancelledError("the run options have the terminate flag set")
            keywords["_stop"] = options._is_terminated
        if self._is_profiling:
            keywords["_steps"] = []
        start = time.time_ns()
        results = model.run(feeds, names, **keywords)
        if "_steps" in keywords:
            self._profile.add_run(start, keywords["_steps"], self._providers[0])
        if options and options._entries.get(_SHRINK_ENTRY):
            model.trim()
        return results

    def _as_value(self, name: str, content: Any) -> OrtValue:
        return OrtValue(content, _type=self._output_types.get(name, "undefined"))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """From any thread. It computes only what the named outputs need."""
        if not output_names:
            return list(map(as_python, self._run(input_feed, None, run_options).values()))
        results = self._run(input_feed, _each_once(output_names), run_options)
        return [as_python(results[name]) for name in output_names]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        names = output_names or self._output_types
        results = self._run(input_dict_ort_values, _each_once(names), run_options)
        return [self._as_value(name, results[name]) for name in names]

    def run_with_ortvaluevector(
        self,
        run_options: RunOptions | None,
        feed_names: Sequence[str],
        feeds: OrtValueVector,
        fetch_names: Sequence[str],
        fetches: OrtValueVector,
        fetch_devices: Sequence[OrtDevice],
    ) -> None:
        binding = IOBinding(self)
        for name, value in zip(feed_names, feeds, strict=True):
            binding.bind_ortvalue_input(name, value)
        for index, (name, device) in enumerate(zip(fetch_names, fetch_devices, strict=True)):
            if index < len(fetches) and fetches[index].has_value():
                binding.bind_ortvalue_output(name, fetches[index])
            else:
                binding.bind_output(name, device)
        binding._run(self, run_options)
        fetches[:] = binding.get_outputs()

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread runs it, and calls back with the outputs, `user_data` and any error.

        The interpreter waits for such runs before it exits.
        """
        feeds, names = dict(input_feed), list(output_names or ())
        for port in self._inputs_meta:
            if port.name not in feeds and not port.type.startswith("optional"):
                raise ferrule.InvalidArgumentError(f"the input {port.name!r} is missing")

        def work() -> None:
            try:
                results, text = InferenceSession.run(self, names, feeds, run_options), ""
            except Exception as error:
                results, text = [], str(error)
            try:
                callback(results, user_data, text)
            except Exception:  # nobody waits for it, so it would go unseen
                sys.excepthook(*sys.exc_info())

        _workers(os.getpid()).submit(work)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._run(self, run_options)

    def _describe(self, ports: Iterable[ferrule.ValueInfo]) -> list[NodeArg]:
        sizes: Mapping[Any, int] = self._sess_options._sizes
        return [
            NodeArg(port.name, type_of(port), [sizes.get(each, each) for each in shape_of(port)])
            for port in ports
        ]

    def _descriptions(self) -> tuple[list[NodeArg], ...]:
        """Kept, since applications ask before each run; but a reload may change the shapes."""
        model = self._model
        if self._described != (version := model.version):
            self._kept = tuple(map(self._describe, (model.inputs, model.outputs, model.defaults)))
            self._described = version
        return self._kept

    def get_inputs(self) -> list[NodeArg]:
        return list(self._descriptions()[0])

    def get_outputs(self) -> list[NodeArg]:
        return list(self._descriptions()[1])

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._descriptions()[2])

    _inputs_meta = property(get_inputs)
    _outputs_meta = property(get_outputs)

    def get_modelmeta(self) -> ModelMetadata:
        own = self._model.metadata
        return ModelMetadata(
            own.producer,
            own.graph_name,
            own.domain,
            own.description,
            own.declared_version,
            own.properties,
            own.graph_description,
        )

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def _memory(self) -> OrtMemoryInfo:
        ordinal = self._model.device.partition(":")[2]
        return OrtMemoryInfo("Cuda", device_id=int(ordinal)) if ordinal else OrtMemoryInfo()

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [self._memory() for _ in self.get_inputs()]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [self._memory() for _ in self.get_outputs()]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [device_of(self._providers[0]) for _ in self.get_inputs()]

    def create_ortvalue_from_shape_and_type(
        self,
        shape: Sequence[int],
        element_type: Any,
        device_type: str,
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type, device_id)

    def end_profiling(self) -> str:
        """Writes the trace and returns its path; "" if the session was not profiling."""
        was_profiling, self._is_profiling = self._is_profiling, False
        return (self._write_profile() or "") if was_profiling else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_ns if self._sess_options.enable_profiling else 0

    def get_tuning_results(self) -> list[dict[str, Any]]:
        """None: Ferrule chooses kernels by a cost model."""
        return []

    def _ignore(self, *_arguments: Any, **_keywords: Any) -> None:
        """It tunes ONNX Runtime's own workings, and changes nothing here."""

    disable_fallback = enable_fallback = _ignore
    release_captured_graph = set_ep_dynamic_options = set_tuning_results = _ignore
