"""From files to tensors, against ffmpeg, ffprobe and Pillow."""

import os
import shutil
import struct
from pathlib import Path

import clips
import ferrule
import numpy as np
import pytest
from ferrule.video import ImageFormat, Reader, VideoWarning, load_image
from graphs import Builder
from PIL import Image

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("in_an_empty_folder")]
BYTES = ImageFormat(dtype="uint8", channels_last=True, batch_axis=False)


def read(name, format=BYTES, **options):
    with Reader(name, format, **options) as reader:
        frames = list(reader)
    assert [frame.index for frame in frames] == list(range(len(frames)))
    return [frame.tensor.numpy() for frame in frames], [frame.time for frame in frames]


def noise(width, height, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-c:v libx264"),
        ("a.ts", "-c:v libx264"),
        ("a.mov", "-c:v libx265 -x265-params log-level=none -pix_fmt yuv420p10le"),
        ("a.webm", "-c:v libvpx-vp9 -cpu-used 8"),
        ("a.mkv", "-c:v libaom-av1 -cpu-used 8 -usage realtime"),
        ("a.avi", "-c:v mjpeg"),
        ("variable.mp4", "-vf setpts=N*N/100/TB -vsync passthrough -enc_time_base 1/1000 -r 100"),
        ("a.jpg", "-frames 1"),
        ("a.png", "-frames 1"),
    ],
)
def test_frames_and_times_are_ffmpegs(name, options):
    images, times = read(clips.clip(name, options))
    assert times == pytest.approx(clips.times(name), abs=1e-6)
    assert clips.distance(np.stack(images), clips.exactly_decoded(name, 160, 96)) < 0.5


@pytest.mark.parametrize("matrix", ["bt709", "smpte170m", "bt2020nc"])
@pytest.mark.parametrize("levels", ["tv", "pc"])
@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le"])
def test_colour_bars_are_within_three_levels(matrix, levels, layout):
    scale = (
        f"scale=out_color_matrix={matrix.removesuffix('nc')}:out_range={levels}:flags=accurate_rnd"
    )
    tags = f"-colorspace {matrix} -color_range {levels} -pix_fmt {layout}"
    name = clips.from_arrays("a.mp4", [clips.bars()], f"-vf {scale} {tags} -qp 0")
    assert np.abs(clips.bar_colours(read(name)[0][0]) - clips.BARS).max() <= 3


LAYOUTS = """nv12 nv21 yuv410p yuv411p yuv440p yuv444p12le yuv420p10be yuva420p yuyv422
    uyvy422 gray gray16le gray16be ya8 rgb24 bgr24 argb bgra rgb48le rgb48be gbrp
    gbrp10le rgb565le pal8 monob""".split()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_at_an_odd_size(layout):
    smooth = np.asarray(Image.fromarray(noise(4, 3)).resize((101, 75), Image.BICUBIC))
    name = clips.from_arrays("a.nut", [smooth], f"-c:v rawvideo -pix_fmt {layout}")
    limit = (
        4 if layout.startswith(("nv", "yuv41", "yuv42", "yuva", "yuv440")) else 2
    )  # chroma siting
    assert clips.distance(read(name)[0][0], clips.decoded(name, 101, 75)[0]) < limit


@pytest.mark.parametrize("seed", range(30))
def test_resizing_is_pillows(seed):
    random = np.random.default_rng(seed)
    width, height, *size = map(int, random.integers(1, [300, 200, 90, 70]))
    image = Image.fromarray(noise(width, height, seed))
    image.save("a.png")
    fit, box = ["stretch", "crop"][seed % 2], (0, 0, width, height)
    if fit == "crop":
        scale = 0.8 * min(width / size[0], height / size[1])
        left, top = (width - size[0] * scale) / 2, (height - size[1] * scale) / 2
        box = left, top, width - left, height - top
    format = ImageFormat(
        size=tuple(size),
        fit=fit,
        channels="bgr",
        crop_fraction=0.8,
        mean=(0.1, 0.2, 0.3),
        deviation=(2, 3, 4),
    )
    planes = [plane.convert("F").resize(size, Image.BILINEAR, box) for plane in image.split()[::-1]]
    expected = (np.stack(planes, -1) / 255 - format.mean) / format.deviation
    np.testing.assert_allclose(
        load_image("a.png", format).numpy()[0], expected.transpose(2, 0, 1), atol=2e-5
    )


def test_a_letterbox_keeps_the_shape_that_is_shown():
    clips.from_arrays("a.mkv", [np.full((40, 40, 3), 255)], "-vf setsar=2 -c:v ffv1")
    format = ImageFormat(
        size=(20, 30), fit="letterbox", channels="grey", dtype="float16", background=0.5
    )
    column = load_image("a.mkv", format).numpy()[0, 0, :, 7]
    assert column.dtype == np.float16 and column.tolist() == [0.5] * 10 + [1] * 10 + [0.5] * 10


def rotate(name, quarters):
    """Sets an MP4's display matrix, as a phone does."""
    data = bytearray(Path(name).read_bytes())
    cos, sin = [(1, 0), (0, 1), (-1, 0), (0, -1)][quarters]
    at = data.index(b"tkhd") + 44
    data[at : at + 20] = struct.pack(">5i", *(n << 16 for n in (cos, sin, 0, -sin, cos)))
    Path(name).write_bytes(data)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_phones_rotation_is_applied_once(quarters):
    stored = np.stack(read(clips.clip("a.mp4", frames=3))[0])
    rotate("a.mp4", quarters)
    size = (96, 160) if quarters % 2 else (160, 96)
    expected = clips.decoded("a.mp4", *size)
    assert np.array_equal(read("a.mp4")[0], np.rot90(stored, -quarters, (1, 2)))
    clips.ferrule("video a.mp4 -o b.mp4 --codec-options qp=0")
    assert clips.distance(clips.decoded("b.mp4", *size), expected) < 2


def test_the_size_may_change_in_mid_stream():
    parts = [clips.clip(f"{size}.264", size=size, frames=5) for size in ("160x96", "64x64")]
    Path("a.264").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    images, times = read("a.264")
    assert [image.shape[:2] for image in images] == [(96, 160)] * 5 + [(64, 64)] * 5
    assert times == pytest.approx(np.arange(10) / 25)
    assert clips.distance(images[-1], clips.exactly_decoded(parts[1], 64, 64)[-1]) < 0.5
    clips.ferrule("video a.264 -o b.mp4")
    last = clips.decoded("b.mp4", 160, 96)[9]
    assert last[:, :28].max() < 12 and last[:, 34:126].mean() > 80


# A bare stream has no lengths, so there bytes that are overwritten may just decode as something.
HARMS = [(name, harm) for name in ("a.mp4", "a.mkv", "a.ts") for harm in ("cut", "overwritten")]


@pytest.mark.parametrize(("name", "harm"), [*HARMS, ("a.264", "cut"), ("a.y4m", "cut")])
def test_a_damaged_file_gives_its_good_frames_and_a_warning(name, harm):
    options = "-g 10 -bf 0 -qp 10" + " -movflags faststart" * name.endswith("mp4")
    whole = read(clips.clip(name, options, frames=50))[0]
    data = Path(name).read_bytes()
    middle = len(data) // 2 + 500 * name.endswith("y4m")
    rest = b"" if harm == "cut" else bytes(range(256)) * 16 + data[middle + 4096 :]
    Path(name).write_bytes(data[:middle] + rest)
    with pytest.warns(VideoWarning, match=f"{name} is cut short or damaged") as caught:
        images, _ = read(name)
    assert len(caught) == 1 and len(images) == len(clips.times(name))
    assert np.array_equal(images[:15], whole[:15])
    assert harm == "cut" or np.array_equal(images[-5:], whole[-5:])


def test_what_is_no_video_is_refused_in_words():
    Path("empty.mp4").touch()
    Path("text.mp4").write_text("hello " * 100)
    Path("cut.mp4").write_bytes(Path(clips.clip("a.mp4")).read_bytes()[:3000])
    clips.ffmpeg("-f lavfi -i sine=d=0.1 sound.wav")
    causes = {
        "missing.mp4": "No such file",
        ".": "a folder",
        "empty.mp4": "empty",
        "text.mp4": "not a video",
        "cut.mp4": "moov atom not found",
        "sound.wav": "no video",
    }
    for name, cause in causes.items():
        with pytest.raises(ferrule.Error, match=f"^{name}: .*{cause}"):
            Reader(name)


@pytest.mark.parametrize(
    "name", ["12:30 é.png", "100%d.png", "concat:a.png", os.fsdecode(b"\xff.png")]
)
def test_a_name_is_a_file(name):
    shutil.move(clips.from_arrays("made.png", [clips.bars()]), name)
    assert np.array_equal(load_image(name, BYTES).numpy(), clips.bars())


def test_a_model_declares_the_layout():
    def format_for(shape, dtype=np.float32):
        g = Builder()
        model = ferrule.Model(g.model(g.Identity(g.input(dtype(0), shape))).SerializeToString())
        return ImageFormat.named("imagenet").for_model(model)

    Image.fromarray(noise(50, 40)).save("a.png")
    for shape, dtype, made in [
        (["n", 3, "h", "w"], np.float32, (1, 3, 224, 224)),
        ([1, 20, 30, 3], np.uint8, (1, 20, 30, 3)),
        ([1, 28, 28], np.float16, (1, 28, 28)),
    ]:
        tensor = load_image("a.png", format_for(shape, dtype)).numpy()
        assert (tensor.shape, tensor.dtype) == (made, dtype)
    for shape in ([1, 128], [1, 5, 9, 9], [8, 3, 9, 9]):
        with pytest.raises(ferrule.InvalidArgumentError, match="does not take"):
            format_for(shape)
