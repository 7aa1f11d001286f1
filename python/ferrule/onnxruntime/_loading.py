"""From a session's arguments to its ferrule.Model: the source, its weights and the device."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import ferrule

from . import _settings
from ._devices import CPU, CUDA, Provider
from ._errors import InvalidArgument, ModelLoadCanceled, failure, translated
from ._options import SessionOptions

_FOLDER_ENTRY = "session.model_external_initializers_file_folder_path"
# A file with defaults is kept in memory up to this size, so that it may be deleted after the load.
_MOST_KEPT_BYTES = 64 << 20


@contextlib.contextmanager
def _folder_of(files: Mapping[str, memoryview]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            path = Path(os.path.normpath(Path(folder, name)))
            if not path.is_relative_to(folder):
                raise failure(InvalidArgument, f"{name} lies outside the model's folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        yield folder


def _stamp(path: str) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns
    return None


class Loader:
    """It loads again for other providers, and for a run that replaces a default."""

    def __init__(self, source: Any, options: SessionOptions) -> None:
        is_content = isinstance(source, bytes | bytearray | memoryview)
        self.content = bytes(source) if is_content else None
        given = "" if is_content else os.fsdecode(source)
        self.path = given and str(Path(given).absolute())
        self._options, self._stamp = options, _stamp(self.path)
        self._folder = os.path.dirname(self.path) or options._entries.get(_FOLDER_ENTRY)

    def _read(self) -> bytes:
        try:
            return Path(self.path).read_bytes() if self.content is None else self.content
        except FileNotFoundError as error:
            raise ferrule.MissingFileError(str(error)) from None
        except OSError as error:
            raise ferrule.FileError(str(error)) from None

    def _model(self, device: str, overridable: Iterable[str] = ()) -> ferrule.Model:
        is_unchanged = self._stamp is not None and _stamp(self.path) == self._stamp
        options = self._options
        source = self.path if self.content is None or is_unchanged else self.content
        own_pool = options.use_per_session_threads
        threads = max(options.intra_op_num_threads if own_pool else _settings.global_threads, 0)
        weights = {name: value._tensor for name, value in options._weights.items()}
        source = self._read() if options._files else source
        in_place = contextlib.nullcontext(self._folder if isinstance(source, bytes) else None)
        with _folder_of(options._files) if options._files else in_place as folder:
            settings: Any = {"data_folder": folder, "overridable": overridable, "weights": weights}
            while True:
                try:
                    return ferrule.Model(source, device, threads, infer_outputs=True, **settings)
                except ferrule.InvalidArgumentError as error:
                    # Sessions share options, which then hold the weights of other models too.
                    foreign = re.search('has no weight "(.*)" to replace', str(error))
                    if not foreign or weights.pop(foreign[1], None) is None:
                        raise

    def _on_first(self, providers: Sequence[Provider], settings: list[Any]) -> ferrule.Model:
        for index, provider in enumerate(providers):
            given = settings[index] if index < len(settings) else None
            name, given = (provider, given) if isinstance(provider, str) else provider
            if name == CPU:
                break
            try:
                if name != CUDA:
                    raise ferrule.DeviceError("Ferrule runs on the CPU and on CUDA")
                return self._model(f"cuda:{(given or {}).get('device_id', 0)}")
            except ferrule.DeviceError as error:
                warnings.warn(f"{name} is not available: {error}", stacklevel=5)
        return self._model("cpu")

    def load(self, providers: Sequence[Provider] | None, settings: Any) -> ferrule.Model:
        """ONNX Runtime survives a lone provider and lone options, so programs pass them."""
        providers = providers or self._options._providers
        try:
            model = self._on_first(
                [providers] if isinstance(providers, str) else providers,
                [settings] if isinstance(settings, Mapping) else list(settings or ()),
            )
            if self._stamp and self._stamp[0] <= _MOST_KEPT_BYTES and model.defaults:
                self.content = self._read()
        except ferrule.Error as error:
            raise translated(error) from None
        if self._options._load_is_cancelled:
            raise ModelLoadCanceled("the session options have the load cancellation flag set")
        return model

    def load_overriding(self, model: ferrule.Model, names: Iterable[str]) -> ferrule.Model:
        """The same model, with those defaults as inputs."""
        if model.version > 1:
            raise ferrule.UnsupportedError("a model that was reloaded keeps its defaults")
        if self.content is None and _stamp(self.path) != self._stamp:
            raise ferrule.FileError(f"replacing a default needs {self.path} as it was at the load")
        return self._model(model.device, names)

    def save(self, path: str) -> None:
        """Ferrule optimizes at each load, so a program that caches the result gets the original."""
        if path.endswith(".ort") or self._options._weights:
            reason = "the ORT format, and added initializers"
            warnings.warn(f"Ferrule writes no {path}: it cannot save {reason}", stacklevel=3)
            return
        if self.path and os.path.exists(path) and os.path.samefile(self.path, path):
            return
        if self.content is None:
            shutil.copyfile(self.path, path)
        else:
            Path(path).write_bytes(self.content)
        try:
            ferrule.Model(path)
        except ferrule.Error as error:  # its external data is not beside it
            os.remove(path)
            warnings.warn(f"Ferrule writes no optimized_model_filepath: {error}", stacklevel=3)
