"""Video and pictures as tensors, through FFmpeg.

format = ferrule.video.ImageFormat.named("imagenet").for_model(model)
with ferrule.video.Reader("in.mp4", format) as reader:
    for frame in reader:
        print(frame.time, model.run({"pixels": frame.tensor}))
"""

from __future__ import annotations

import dataclasses
import functools
import math
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Final, Literal, Self

from . import _core, tensor
from ._core import Model, Tensor
from ._errors import ClosedError, InvalidArgumentError

__all__ = [
    "Codec",
    "Detection",
    "Detector",
    "Frame",
    "ImageFormat",
    "Info",
    "Picture",
    "Reader",
    "VideoWarning",
    "Writer",
    "codecs",
    "load_frame",
    "load_image",
]

Path = str | bytes | os.PathLike[str]
_FITS: Final = "stretch", "crop", "letterbox", "letterbox-top-left"
_CHANNELS: Final = "rgb", "bgr", "grey"


class VideoWarning(UserWarning):
    """An input is damaged or was reconnected, or the work goes on in software."""


def _position(name: str, names: tuple[str, ...]) -> int:
    if name not in names:
        raise InvalidArgumentError(f"{name!r} is not one of {names}")
    return names.index(name)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImageFormat:
    """How a picture becomes a tensor: by default float32 [1, 3, height, width], from 0 to 1.

    An element is (value - mean) / deviation. uint8 is 0 to 255, and is not normalized.

    With no `size`, the picture keeps its shape: its shorter side becomes `shorter_side`, unless the
    longer would then pass `longer_side`, and both are rounded up to `side_multiple`. With a size
    and the fit "crop", `shorter_side` is the length before the crop. Any other use of the three
    with a size is refused, so set `size=None` in a preset such as "yolo".
    """

    size: tuple[int, int] | None = None  # width and height; by default the picture's own
    fit: Literal["stretch", "crop", "letterbox", "letterbox-top-left"] = "stretch"
    channels: Literal["rgb", "bgr", "grey"] = "rgb"
    dtype: str = "float32"
    crop_fraction: float = 1.0
    background: float = 0.0
    mean: tuple[float, float, float] = (0.0, 0.0, 0.0)
    deviation: tuple[float, float, float] = (1.0, 1.0, 1.0)
    channels_last: bool = False
    batch_axis: bool = True
    shorter_side: int = 0
    longer_side: int = 0
    side_multiple: int = 0
    antialias: bool = True  # as Pillow; or else as OpenCV

    @classmethod
    def named(cls, name: str) -> Self:
        """Takes "unit", "signed", "raw", "imagenet", "clip", "yolo", "yolox", "detr", "rt-detr"."""
        return cls._from_fields(*_core._image_format_named(name))

    def for_model(self, model: Model, input: int = 0) -> Self:
        """With the type, the layout and any fixed size that the model's input declares."""
        return self._from_fields(*_core._image_format_for_model(self._fields(), model, input))

    def _fields(self) -> tuple[Any, ...]:
        codes = _position(self.fit, _FITS), _position(self.channels, _CHANNELS)
        return self.size or (0, 0), *codes, *dataclasses.astuple(self)[3:]

    @classmethod
    def _from_fields(cls, *fields: Any) -> Self:
        size, fit, channels, dtype, fraction, background, mean, deviation, last, batch = fields[:10]
        shorter, longer, multiple, antialias = fields[10:]
        return cls(
            size=size if any(size) else None,
            fit=_FITS[fit],
            channels=_CHANNELS[channels],
            dtype=dtype,
            crop_fraction=fraction or 1.0,
            background=background,
            mean=mean,
            deviation=(deviation[0] or 1.0, deviation[1] or 1.0, deviation[2] or 1.0),
            channels_last=bool(last),
            batch_axis=bool(batch),
            shorter_side=shorter,
            longer_side=longer,
            side_multiple=multiple,
            antialias=bool(antialias),
        )


@dataclasses.dataclass(frozen=True)
class Info:
    """A reader or a writer, now."""

    width: int
    height: int
    frame_rate: float
    frame_count: int  # a reader's estimate, or 0; what a writer has encoded
    reconnects: int
    codec: str
    hwaccel: str  # empty in software
    notice: str
    damaged: bool


@dataclasses.dataclass(frozen=True)
class Codec:
    """A decoder or an encoder; or, with no `codec`, a kind of device that does not open."""

    hwaccel: str
    codec: str
    name: str
    encodes: bool
    reason: str | None  # why it does not work


class _Handle:
    _kind = "picture"
    _handle = 0

    def _release(self, release: Any = _core._video_release) -> None:
        release(self._kind, self._handle)

    __del__ = _release

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"a video {self._kind} cannot be copied")


class Picture(_Handle):
    """A decoded frame in its own size and colours, for a Writer. Only a Reader makes one."""

    def __init__(self, handle: int) -> None:
        self._handle = handle


@dataclasses.dataclass(frozen=True)
class Frame:
    """`time` is in seconds, and the size is the upright picture's."""

    index: int
    time: float
    width: int
    height: int
    tensor: Tensor | None
    picture: Picture | None
    # The left, top, width and height that the whole picture takes in the tensor.
    area: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)


@dataclasses.dataclass(frozen=True)
class Detection:
    """`box` is left, top, right and bottom, in the pixels of the upright picture."""

    box: tuple[float, float, float, float]
    score: float
    index: int  # of the class
    label: str | None = None


def _frame_of(*fields: Any) -> Frame:
    index, time, width, height, pixels, picture, area = fields
    return Frame(index, time, width, height, pixels, Picture(picture) if picture else None, area)


class _Worker(_Handle):
    _notice = ""

    @property
    def info(self) -> Info:
        """Its size, rate and codec, and what has happened to it."""
        return Info(*_core._video_info(self._kind, self._handle))

    def _warn(self) -> None:
        previous, self._notice = self._notice, self.info.notice
        if self._notice != previous:
            warnings.warn(self._notice, VideoWarning, stacklevel=3)

    def __enter__(self) -> Self:
        return self


class Reader(_Worker):
    """Iterates over the frames of a file, a URL or "-", which it decodes a little ahead.

    `pictures` and `audio` keep what a Writer needs to pass the video on. `timeout` and `reconnects`
    are for a network input that goes silent. A server's certificate is checked against the
    authorities in `ca_file`, or the system's, unless `insecure` is set.
    """

    _kind = "reader"

    def __init__(
        self,
        input: Path,
        format: ImageFormat | None = None,
        *,
        hwaccel: str | None = None,
        threads: int | None = None,
        timeout: float | None = 10,
        reconnects: int = 5,
        tensors: bool = True,
        pictures: bool = False,
        audio: bool = False,
        ca_file: Path | None = None,
        insecure: bool = False,
    ) -> None:
        if reconnects < 0:
            raise InvalidArgumentError(f"reconnects cannot be {reconnects}")
        fields, seconds = (
            (format or ImageFormat())._fields(),
            math.inf if timeout is None else max(timeout, 1e-9),
        )
        self._handle = _core._video_open(
            input,
            fields,
            hwaccel,
            threads or 0,
            seconds,
            reconnects or -1,
            tensors,
            pictures,
            audio,
            ca_file,
            insecure,
        )
        self._warn()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Frame:
        fields = _core._video_read(self._handle)
        frame = fields and _frame_of(*fields)
        self._warn()
        if not frame:
            raise StopIteration
        return frame

    def close(self) -> None:
        """It may come from any thread, and does not wait for a stalled input."""
        self._release()

    def __exit__(self, *exception: object) -> None:
        self.close()


class Writer(_Worker):
    """Encodes frames into a file, which appears at close(). An exception in a `with` discards it.

    `source` gives the size, rate, colours and sound. With neither that nor `size`, the first frame
    gives the size. `format` says how the tensors to come are normalized.
    """

    _kind = "writer"

    def __init__(
        self,
        path: Path,
        source: Reader | None = None,
        *,
        size: tuple[int, int] | None = None,
        frame_rate: float | None = None,
        codec: str | None = None,
        codec_options: str | None = None,
        hwaccel: str | None = None,
        format: ImageFormat | None = None,
        font: Path | None = None,
        threads: int | None = None,
    ) -> None:
        self._format, self._is_closed = format or ImageFormat(), False
        self._rate_and_threads = frame_rate or 0, threads or 0
        self._create = functools.partial(
            _core._video_create,
            path,
            source._handle if source else 0,
            codec,
            codec_options,
            hwaccel,
            os.fsencode(font) if font else None,
            self._format._fields(),
        )
        if source or size:
            self._open(size or (0, 0))

    def _open(self, size: tuple[int, int]) -> None:
        if self._is_closed:
            raise ClosedError("the writer has been closed")
        self._handle = self._create(size, *self._rate_and_threads)
        self._warn()

    def _size_of(self, shape: tuple[int, ...]) -> tuple[int, int]:
        if len(shape) < 2:
            raise InvalidArgumentError(f"a tensor of shape {shape} is not a picture")
        is_last = len(shape) > 2 and shape[-1] in (1, 3)
        if is_last and (self._format.channels_last or shape[-3] not in (1, 3)):
            return shape[-2], shape[-3]
        return shape[-1], shape[-2]

    def write(
        self,
        frame: Any,
        time: float | None = None,
        caption: str | None = None,
        detections: Iterable[Detection] = (),
    ) -> None:
        """Queues a Frame, or an array with 1 or 3 channels; by default one frame after the last.

        `caption` and `detections` are drawn on it.
        """
        picture, own_time, size = None, 0.0, (0, 0)
        if isinstance(frame, Frame):
            picture, own_time, data = frame.picture, frame.time, frame.tensor
            size = frame.width, frame.height
        else:
            data = tensor(frame)
        if not self._handle:
            self._open(
                (frame.width, frame.height)
                if picture or data is None
                else self._size_of(tuple(data.shape))
            )
        time = own_time if time is None else time
        rows = tuple((tuple(each.box), each.score, each.index, each.label) for each in detections)
        _core._video_write(
            self._handle, picture._handle if picture else 0, data, time, caption, size, rows
        )
        self._warn()

    def close(self) -> None:
        """Encodes what is queued, and puts the file in its place."""
        if self._is_closed:
            return
        try:
            if not self._handle:
                raise InvalidArgumentError("no frame was written")
            _core._video_finish(self._handle)
            self._warn()
        finally:
            self.discard()

    def discard(self) -> None:
        """Closes it, and leaves no file."""
        self._is_closed = True
        self._release()

    def __exit__(self, kind: object, *exception: object) -> None:
        (self.discard if kind else self.close)()


class Detector(_Handle):
    """Finds boxes with a model of a known form, such as YOLO's or DETR's. Threads may share one.

    `labels` is a list, a file with one a line, or a config.json; by default the model's metadata
    names the classes. Boxes need a score of `confidence`, and one that overlaps a better box of its
    class by more than `iou` is dropped. Both, and the `format` of pictures, default to what is
    usual for the form.
    """

    _kind = "detector"

    def __init__(
        self,
        model: Model,
        format: ImageFormat | None = None,
        *,
        labels: Iterable[str] | Path = (),
        confidence: float | None = None,
        iou: float | None = None,
        top: int = 300,
        form: str | None = None,
    ) -> None:
        if top < 1:
            raise InvalidArgumentError(f"top cannot be {top}")
        names, file = (
            ((), labels) if isinstance(labels, str | bytes | os.PathLike) else (tuple(labels), None)
        )
        # To the library, 0 is the default.
        least, most = (0 if each is None else each or 1e-30 for each in (confidence, iou))
        self._handle = _core._detector_create(model, form, least, most, names, file)
        index, self._form, usual = _core._detector_describe(self._handle)
        self._format = (
            format.for_model(model, index) if format else ImageFormat._from_fields(*usual)
        )
        self._model, self._top = model, top
        self._input_names = [each.name for each in model.inputs]
        self._output_names = [each.name for each in model.outputs]

    @property
    def form(self) -> str:
        """Of the model's outputs, such as "yolov8" or "detr"."""
        return self._form

    @property
    def format(self) -> ImageFormat:
        """For the Reader whose frames it is to get."""
        return self._format

    def detect(self, source: Any) -> list[Detection]:
        """Runs the model on a Frame, or on what load_frame takes. The best comes first."""
        frame = source if isinstance(source, Frame) else load_frame(source, self._format)
        inputs = _core._detector_inputs(self._handle, _tensor_of(frame), len(self._input_names))
        return self.decode(
            frame, self._model.run(dict(zip(self._input_names, inputs, strict=True)))
        )

    def decode(self, frame: Frame, outputs: Mapping[str, Any]) -> list[Detection]:
        """The same from the model's outputs for that frame, for a caller who has run it."""
        tensors = tuple(tensor(outputs[name]) for name in self._output_names)
        rows = _core._detector_decode(
            self._handle,
            _tensor_of(frame),
            frame.width,
            frame.height,
            frame.area,
            tensors,
            self._top,
        )
        return [Detection(*row) for row in rows]


def _tensor_of(frame: Frame) -> Tensor:
    if frame.tensor is None:
        raise InvalidArgumentError("the frame has no tensor, since its reader has tensors=False")
    return frame.tensor


def load_frame(source: Any, format: ImageFormat | None = None) -> Frame:
    """A picture with its tensor, its size, and what a Writer needs to draw on it.

    `source` is a picture file, a video for its first frame, a Pillow image, or an array in RGB:
    uint8, or from 0 to 1.
    """
    if not isinstance(source, str | bytes | os.PathLike):
        if hasattr(source, "getbands"):
            rgb = source.convert("RGB")
            source = memoryview(rgb.tobytes()).cast("B", (rgb.height, rgb.width, 3))
        return _frame_of(*_core._video_frame(tensor(source), (format or ImageFormat())._fields()))
    with Reader(source, format, threads=1, pictures=True) as reader:
        return next(reader)


def load_image(path: Path, format: ImageFormat | None = None) -> Tensor:
    """A picture file, or a video's first frame."""
    return _tensor_of(load_frame(path, format))


def codecs() -> list[Codec]:
    """Tries the common codecs in software and on each kind of device."""
    return [Codec(*fields) for fields in _core._video_codecs()]
