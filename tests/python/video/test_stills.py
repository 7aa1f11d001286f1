"""Picture files whose tags FFmpeg may pass over, against Pillow."""

import dataclasses
import struct
import subprocess
from pathlib import Path

import clips
import ferrule
import numpy as np
import pytest
from capi import PROGRAM
from ferrule.video import load_image
from PIL import Image, ImageOps
from test_reading import BYTES, noise

pytestmark = [
    pytest.mark.filterwarnings("error::ferrule.video.VideoWarning"),
    pytest.mark.usefixtures("in_an_empty_folder"),
]
FORMATS = {
    "a.jpg": {"quality": 98, "subsampling": 0},
    "a.png": {},
    "animated.png": {"save_all": True, "append_images": [Image.new("RGB", (37, 22))]},
    "a.tiff": {"compression": "tiff_lzw"},
    "a.webp": {"lossless": True},
    "a.avif": {"quality": 100, "subsampling": "4:4:4", "speed": 10},
}


def save_turned(name, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    Image.fromarray(noise(37, 22)).save(name, exif=exif, **FORMATS[name])
    with Image.open(name) as image:
        return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", FORMATS)
def test_the_orientation_tag_is_applied(name, orientation):
    upright = save_turned(name, orientation)
    assert upright.shape[:2] == ((22, 37) if orientation < 5 else (37, 22))
    assert clips.distance(load_image(name, BYTES).numpy(), upright) < 1
    boxed = load_image(name, dataclasses.replace(BYTES, size=(37, 37), fit="letterbox")).numpy()
    inner = boxed[7:29] if orientation < 5 else boxed[:, 7:29]
    assert clips.distance(inner, upright) < 1


@pytest.mark.sanitized
@pytest.mark.parametrize("name", ["a.png", "a.avif"])
def test_a_picture_from_a_pipe_is_turned_too(name):
    upright = save_turned(name, 6)
    command = [PROGRAM, "video", "-", "-o", "o.png"]
    subprocess.run(command, input=Path(name).read_bytes(), check=True)
    with Image.open("o.png") as image:
        assert image.size == upright.shape[1::-1]


def box(name, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), name) + b"".join(parts)


def contents(data, name):
    at = data.index(name)
    return data[at + 4 : at - 4 + int.from_bytes(data[at - 4 : at])]


def save_in_tiles(name):
    """An AVIF whose picture, item 3, is the items 1 and 2 side by side."""
    Image.fromarray(noise(64, 64)).save(name, speed=10)
    single, pack, plain = Path(name).read_bytes(), struct.pack, bytes(4)
    tile, grid = contents(single, b"mdat"), pack(">4B2H", 0, 0, 0, 1, 128, 64)
    items = {1: (b"av01", 0, len(tile)), 2: (b"av01", 0, len(tile)), 3: (b"grid", len(tile), 8)}
    kinds = [box(b"infe", pack(">B3xHH4sx", 2, i, 0, item[0])) for i, item in items.items()]
    sizes = [box(b"ispe", pack(">4x2I", width, 64)) for width in (64, 128)]
    properties = box(b"ipco", *sizes, box(b"av1C", contents(single, b"av1C")))
    links = box(b"ipma", pack(">4xIH3BH3BH2B", 3, 1, 2, 1, 0x83, 2, 2, 1, 0x83, 3, 1, 2))

    def head(start):
        places = [pack(">3H2I", i, 0, 1, start + at, size) for i, (_, at, size) in items.items()]
        return box(b"ftyp", b"avif", plain, b"avifmif1miaf") + box(
            b"meta",
            plain,
            box(b"hdlr", contents(single, b"hdlr")),
            box(b"pitm", pack(">4xH", 3)),
            box(b"iloc", pack(">4xBxH", 0x44, 3), *places),
            box(b"iinf", pack(">4xH", 3), *kinds),
            box(b"iref", plain, box(b"dimg", pack(">4H", 3, 2, 1, 2))),
            box(b"iprp", properties, links),
        )

    Path(name).write_bytes(head(len(head(0)) + 8) + box(b"mdat", tile, grid))


def test_a_picture_in_tiles_is_refused_and_does_not_become_its_first_tile():
    save_in_tiles("a.avif")
    assert Image.open("a.avif").convert("RGB").size == (128, 64)
    with pytest.raises(ferrule.UnsupportedError, match=r"^a\.avif: .*in tiles"):
        load_image("a.avif")


@pytest.mark.parametrize(
    ("mode", "options", "cause"),
    [
        ("RGB", {"compression": "jpeg"}, "compressed as JPEG"),
        ("L", {"compression": "jpeg"}, "compressed as JPEG"),
        ("I;16", {"tiffinfo": {339: 2}}, "signed samples"),
        ("I;16B", {"tiffinfo": {339: 2}}, "signed samples"),
        ("I;16", {"tiffinfo": {339: 3}}, "floating-point samples"),
    ],
)
def test_a_tiff_that_ffmpeg_would_get_wrong_is_refused(mode, options, cause):
    Image.new(mode, (32, 16), 99).save("a.tiff", **options)
    with pytest.raises(ferrule.UnsupportedError, match=cause):
        load_image("a.tiff")
