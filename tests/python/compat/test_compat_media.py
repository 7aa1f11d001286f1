"""Ascend's media interfaces: the programs of tests/compat, judged by FFmpeg and by NumPy."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from capi import PROGRAM
from compat_programs import build, install, run
from PIL import Image
from programs import shell, symbols

pytestmark = [
    pytest.mark.sanitized,
    pytest.mark.skipif(not (PROGRAM.parent / "libacl_dvpp.so").exists(), reason="needs FFmpeg"),
]
WIDTH, HEIGHT, FRAMES = 200, 130, 75  # three seconds, with a width that needs padding
SIZE = str(WIDTH), str(HEIGHT)


def ffmpeg(folder, words, program="ffmpeg"):
    command = [program, "-v", "error", *words.split()]
    result = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout


@cache
def raw(folder, name, pixels="nv12"):
    words = f"-i {name} -vsync passthrough -f rawvideo -pix_fmt {pixels} -"
    return np.frombuffer(ffmpeg(folder, words), np.uint8)


def probe(folder, name, entries):
    return ffmpeg(folder, f"-of csv=p=0 -show_entries {entries} {name}", "ffprobe").decode().split()


def make_clip(folder, codec):
    """With B-frames and noise, the sizes of its packets, and the header that MP4 has for it."""
    encoder, box = {
        "h264": ("libx264 -preset veryfast", b"avcC"),
        "h265": ("libx265 -preset ultrafast -x265-params log-level=none", b"hvcC"),
    }[codec]
    source = f"testsrc2={WIDTH}x{HEIGHT}:d={FRAMES / 25},noise=alls=12:allf=t"
    ffmpeg(folder, f"-f lavfi -i {source} -c:v {encoder} -crf 20 {codec}.mp4")
    ffmpeg(folder, f"-i {codec}.mp4 -c copy in.{codec}")
    (folder / f"in.{codec}.sizes").write_text(" ".join(probe(folder, f"in.{codec}", "packet=size")))
    movie = (folder / f"{codec}.mp4").read_bytes()
    start = movie.rindex(box)
    size = int.from_bytes(movie[start - 4 : start], "big")
    (folder / f"in.{codec}.header").write_bytes(movie[start + 4 : start - 4 + size])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The installation, the programs and their clips."""
    folder = install(tmp_path_factory)
    headers = folder / "prefix/include/ferrule/compat/acl"
    flags = f"-I{headers}", f"-I{headers}/dvpp"
    libraries = {"plugin": ["-lacl_dvpp_mpi"], "samples": ["-lacl_dvpp"]}
    libraries["pictures"] = ["-lacl_dvpp", "-lacl_dvpp_mpi"]
    with ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(build, folder, f"acl_media_{n}", *flags, *libraries[n]) for n in libraries
        ]
        jobs += [pool.submit(make_clip, folder, codec) for codec in ("h264", "h265")]
    for job in jobs:
        job.result()
    return folder


def psnr(a, b):
    assert a.shape == b.shape
    return 10 * np.log10(255**2 / np.mean((a.astype(float) - b) ** 2))


def check_transcoding(folder, source, output, kilobits, least_share):
    pictures = raw(folder, source)
    assert pictures.size == FRAMES * WIDTH * HEIGHT * 3 // 2
    assert np.array_equal(np.fromfile(folder / f"{output}.nv12", np.uint8), pictures)
    assert psnr(raw(folder, output), pictures) > 28
    rate = (folder / output).stat().st_size * 8 / (FRAMES / 25) / 1000
    assert least_share * kilobits < rate < 1.1 * kilobits


@pytest.mark.parametrize(
    ("codec", "mode", "kilobits"),
    [("h264", "cbr", 200), ("h265", "vbr", 800)],
)
def test_a_plugin_gets_ffmpegs_pictures_and_every_frame_at_its_bit_rate(
    folder, codec, mode, kilobits
):
    source, output = f"in.{codec}", f"{mode}.{codec}"
    run(folder / "acl_media_plugin", "transcode", codec, source, *SIZE, mode, str(kilobits), output)
    check_transcoding(folder, source, output, kilobits, 0.9 if mode == "cbr" else 0.75)
    assert probe(folder, output, "stream=profile,has_b_frames") == ["Main,0"]


def test_failed_full_and_misused_channels_give_codes_and_words_and_close(folder):
    run(folder / "acl_media_plugin", "mishaps", "in", *SIZE)


def test_version_1_calls_back_for_every_frame_on_the_named_thread(folder):
    jpeg = ffmpeg(folder, "-i in.h264 -frames 1 -f mjpeg -")
    (folder / "cut.jpg").write_bytes(jpeg[: len(jpeg) // 2])
    run(folder / "acl_media_samples", "in.h264", *SIZE, "300", "samples.h265", "cut.jpg")
    check_transcoding(folder, "in.h264", "samples.h265", 300, 0.9)
    flags = probe(folder, "samples.h265", "packet=flags")
    assert [i for i, each in enumerate(flags) if "K" in each] == [0, 10]


# Each format's bytes along its first plane and its second, and the pixels to a chroma sample.
FORMATS = {
    0: ("Y", "", 1, 1),
    **{
        number + swapped: ("Y", "VU" if swapped else "UV", *pixels)
        for number, pixels in {1: (2, 2), 3: (2, 1), 5: (1, 1), 1000: (1, 2)}.items()
        for swapped in (0, 1)
    },
    **{7 + i: (order, "", 2, 1) for i, order in enumerate(["YUYV", "UYVY", "YVYU", "VYUY"])},
    **{
        11 + i: (order, "", 1, 1)
        for i, order in enumerate(["YUV", "RGB", "BGR", "ARGB", "ABGR", "RGBA", "BGRA"])
    },
}
GREY, NV12, NV21, YUV422, YUV444, YUYV, RGB, BGR, RGBA = 0, 1, 2, 3, 5, 7, 12, 13, 16
COLOUR = {"Y": 10, "U": 200, "V": 70, "R": 10, "G": 200, "B": 70, "A": 33}
TO_YUV = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])


def round_up(value, multiple):
    return -(-value // multiple) * multiple


class Picture:
    """A buffer of noise, and views of its components. Strides are `multiples` of pixels."""

    def __init__(self, format, width, height, multiples=(48, 10)):
        first, second, self.across, self.down = FORMATS[format]
        stride = round_up(width, multiples[0]) * len(first) // (first.count("Y") or 1)
        rows = round_up(height, multiples[1])
        chroma = rows // self.down, stride * 2 // self.across if second else 0
        self.fields = format, width, height, stride, rows
        self.whole = 0, 0, width, height
        random = np.random.default_rng(self.fields)
        self.buffer = random.integers(256, size=rows * stride + np.prod(chroma), dtype=np.uint8)
        before, after = np.split(self.buffer, [rows * stride])
        self.components = {
            name: plane[:, order.index(name) :: len(order) // order.count(name)]
            for plane, order in [(before.reshape(rows, -1), first), (after.reshape(chroma), second)]
            for name in order
        }

    def part(self, name, area=None):
        left, top, width, height = area or self.whole
        x, y = (self.across, self.down) if name in "UV" else (1, 1)
        return self.components[name][top // y :, left // x :][: -(-height // y), : -(-width // x)]


def resized(samples, shape, nearest):
    """OpenCV's two methods, in floating point."""
    for axis, outputs in enumerate(shape):
        inputs = samples.shape[axis]
        if nearest:
            samples = samples.take(
                (np.arange(outputs) * (1 / (outputs / inputs))).astype(int), axis
            )
        else:
            at = ((np.arange(outputs) + 0.5) * inputs / outputs - 0.5).clip(0, inputs - 1)
            weight = np.expand_dims(at % 1, 1 - axis)
            near, far = (samples.take(f(at).astype(int), axis) for f in (np.floor, np.ceil))
            samples = near * (1 - weight) + far * weight
    return samples


@dataclass
class Job:
    call: str
    source: Picture | str  # or a file's name
    target: Picture
    crop: tuple = ()
    paste: tuple = ()
    option: int = 0  # the interpolation, a JPEG's quality, or the colours that a header has
    border: int = 0  # or, to a decoder, whether the format is left to it

    def drawn(self, resize=resized):
        """The components of the paste area, as they should be."""
        parts = {name: self.source.part(name, self.crop) for name in self.source.components}
        shapes = {name: self.target.part(name, self.paste).shape for name in self.target.components}
        nearest = self.option == 1
        if ("R" in parts) != ("R" in shapes):
            size = shapes.get("Y") or shapes["R"]
            names = "RGB" if "R" in parts else "YUV"
            repeats = nearest or parts[names[0]].shape == size
            planes = np.stack(
                [resize(parts.get(n, np.full(size, 128)), size, repeats) for n in names], -1
            )
            if "R" in parts:
                planes = planes @ TO_YUV.T + [0, 128, 128]
            else:
                planes = (planes - [0, 128, 128]) @ np.linalg.inv(TO_YUV).T
            parts |= dict(
                zip(
                    "YUV" if "R" in parts else "RGB",
                    planes.clip(0, 255).transpose(2, 0, 1),
                    strict=True,
                )
            )
            nearest = False
        return {
            name: resize(parts[name], shape, nearest)
            if name in parts
            else np.full(shape, 255 if name == "A" else 128)
            for name, shape in shapes.items()
        }

    def check(self, result, tolerance, wanted=None):
        """Nothing but the paste area and its border may change."""
        before = self.target.buffer.copy()
        self.target.buffer[:] = result
        for name, samples in (wanted or self.drawn()).items():
            got = self.target.part(name, self.paste)
            assert np.abs(got - samples.astype(float)).max() <= tolerance, (self.call, name)
            if "order" in self.call:
                left, top = self.paste[:2]
                x, y = (self.target.across, self.target.down) if name in "UV" else (1, 1)
                whole = self.target.part(name)
                pads = [
                    (s, n - m - s)
                    for s, n, m in zip((top // y, left // x), whole.shape, got.shape, strict=True)
                ]
                mode = ["constant", "edge", "symmetric", "reflect"][self.border]
                colour = {"constant_values": COLOUR[name]} if mode == "constant" else {}
                assert np.array_equal(whole, np.pad(got, pads, mode, **colour)), (self.call, mode)
                got = whole
            got[:] = 0
        after, self.target.buffer[:] = self.target.buffer.copy(), before
        for name in self.target.components:
            self.target.part(name, () if "order" in self.call else self.paste)[:] = 0
        assert np.array_equal(after, self.target.buffer), self.call
        self.target.buffer[:] = before


def run_jobs(folder, name, jobs):
    lines = []
    for i, job in enumerate(jobs):
        if is_file := isinstance(job.source, str):
            words = [job.call, job.source, 0, 0, 0, 0, 0]
        else:
            job.source.buffer.tofile(folder / f"{name}{i}.in")
            words = [job.call, f"{name}{i}.in", *job.source.fields]
        job.target.buffer.tofile(folder / f"{name}{i}.out")
        words += [f"{name}{i}.out", *job.target.fields]
        words += job.crop or ((0, 0, 0, 0) if is_file else job.source.whole)
        words += [*(job.paste or job.target.whole), job.option, job.border]
        lines.append(" ".join(map(str, words)))
    (folder / f"{name}.jobs").write_text("\n".join(lines))
    run(folder / "acl_media_pictures", f"{name}.jobs")
    return [(job, np.fromfile(folder / f"{name}{i}.out", np.uint8)) for i, job in enumerate(jobs)]


def editing_jobs():
    source, target = Picture(NV12, 90, 62), Picture(NV21, 64, 44)
    crop, paste, corner = (10, 6, 38, 50), (16, 4, 42, 22), (0, 0, 42, 22)
    calls = {
        ((), ()): "resize resize_by_factors Resize",
        (crop, ()): "crop Crop CropResize BatchCrop BatchCropResize",
        (crop, corner): "crop_resize",
        (crop, paste): """crop_resize_paste batch_crop_resize_paste CropAndPaste CropResizePaste
            BatchCropAndPaste BatchCropResizePaste crop_resize_make_border
            batch_crop_resize_make_border BatchCropResizeMakeBorder""",
    }
    for areas, names in calls.items():
        for call in names.split():
            for nearest in range(1 + ("esize" in call)):
                yield Job(call, source, target, *areas, nearest, border=2 * nearest)
    for call, border, format in product(["copy_make_border", "MakeBorder"], range(4), [NV12, RGBA]):
        yield Job(
            call, Picture(format, 8, 6), Picture(format, 36, 20), (), (20, 4, 8, 6), 0, border
        )
    for format, size, nearest in product(FORMATS, [(45, 31), (133, 17)], (0, 1)):
        yield Job("resize", Picture(format, 90, 62), Picture(format, *size), option=nearest)


@pytest.fixture(scope="module")
def edits(folder):
    return run_jobs(folder, "edit", list(editing_jobs()))


def test_every_edit_draws_its_area_with_the_callers_strides_and_nothing_else(edits):
    for job, result in edits:
        job.check(result, 0 if job.option == 1 else 1)


def test_resizing_has_opencvs_bits(edits):
    cv2 = pytest.importorskip("cv2")

    def by_opencv(samples, shape, nearest):
        method = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
        return cv2.resize(np.ascontiguousarray(samples), shape[::-1], interpolation=method)

    for job, result in edits:
        job.check(result, 0, job.drawn(by_opencv))


def test_every_format_converts_to_and_from_nv12_and_rgb(folder):
    pairs = [pair for a, b in product(FORMATS, (NV12, BGR)) for pair in ((a, b), (b, a))]
    jobs = [Job("convert_color", Picture(a, 35, 21), Picture(b, 35, 21)) for a, b in pairs]
    jobs += [replace(job, call="ConvertColor") for job in jobs[::7]]
    for job, result in run_jobs(folder, "colour", jobs):
        job.check(result, 1.5)  # two roundings


def planes_of(folder, name, pixels, target):
    """As FFmpeg decodes them, in the shapes that `target` has."""
    data, planes = raw(folder, name, pixels), {}
    if "R" in target.components:
        pixels = data.reshape(*target.part("R").shape, 4)
        return {name: pixels[..., "RGBA".index(name)] for name in target.components}
    for component in sorted(target.components, key="YUV".index):
        part = target.part(component)
        planes[component], data = data[: part.size].reshape(part.shape), data[part.size :]
    assert data.size == 0
    return planes


def test_decoded_stills_equal_ffmpegs(folder):
    image = Image.frombytes("RGB", (141, 67), raw(folder, "in.h264 -s 141x67 -frames 1", "rgb24"))
    translucent = Image.merge("RGBA", [*image.split(), image.convert("L")])
    jpegs = {  # the format that is the file's own, FFmpeg's name for it, and the header's
        "444.jpg": (image, {"subsampling": 0}, YUV444, "yuvj444p", 0),
        "422.jpg": (image, {"subsampling": 1}, YUV422, "yuvj422p", 1),
        "420.jpg": (image, {"subsampling": 2, "progressive": True}, NV12, "yuvj420p", 2),
        "grey.jpg": (image.convert("L"), {}, GREY, "gray", 4),
    }
    pngs = {
        "rgb.png": (image, {}, RGB, "rgba", 2),
        "palette.png": (image.quantize(), {}, RGB, "rgba", 3),
        "grey.png": (image.convert("L"), {}, RGB, "rgba", 0),
        "alpha.png": (translucent, {}, RGBA, "rgba", 6),
    }
    jobs, wanted = [], []
    for name, (picture, options, format, pixels, colours) in (jpegs | pngs).items():
        picture.save(folder / name, **options)
        target = Picture(format, 141, 67, (128, 16))
        planes = planes_of(folder, name, pixels, target)
        for call, is_left in product(
            ("jpegd", "JpegDecode") if name in jpegs else ("pngd", "PngDecode"), (0, 1)
        ):
            jobs.append(Job(call, name, target, option=colours, border=is_left))
            wanted.append(planes)
        if format == YUV444:
            jobs.append(
                Job("jpegd", name, Picture(format, 50, 20), (30, 9, 50, 20), option=colours)
            )
            wanted.append({component: planes[component][9:29, 30:80] for component in "YUV"})
    for (job, result), planes in zip(run_jobs(folder, "still", jobs), wanted, strict=True):
        job.check(result, 0, planes)


def test_a_jpeg_is_larger_and_closer_at_a_higher_quality_and_noise_fits_its_prediction(folder):
    sources = {"yuvj420p": Picture(NV21, 141, 67), "yuvj422p": Picture(YUYV, 140, 67)}
    sources["yuvj444p"] = Picture(YUV444, 256, 256)
    cases = list(product(sources, ["jpege", "JpegEncode"], [40, 100]))
    jobs = [
        Job(call, sources[pixels], sources[pixels], option=level) for pixels, call, level in cases
    ]
    results = {
        case: file for case, (_, file) in zip(cases, run_jobs(folder, "jpeg", jobs), strict=True)
    }
    for pixels, source in sources.items():
        closeness = []
        for level in (40, 100):
            assert np.array_equal(
                results[pixels, "jpege", level], results[pixels, "JpegEncode", level]
            )
            results[pixels, "jpege", level].tofile(folder / f"{pixels}{level}.jpg")
            planes = planes_of(folder, f"{pixels}{level}.jpg", pixels, source)
            closeness.append(min(psnr(planes[name], source.part(name)) for name in "YUV"))
        assert closeness[0] + 10 < closeness[1] and closeness[1] > 40
        assert results[pixels, "jpege", 40].size < results[pixels, "jpege", 100].size / 2


def test_the_library_exports_what_its_c99_headers_declare(folder):
    (library,) = folder.rglob("libacl_dvpp.so")
    root = folder / "prefix/include/ferrule/compat/acl"
    headers = [*root.glob("dvpp/*.h"), root / "ops/acl_dvpp.h"]
    shell(
        "cc",
        "-std=c99",
        "-xc",
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fsyntax-only",
        *headers,
    )
    text = shell("cc", "-E", "-xc", *headers)
    declared = set(re.findall(r"\b((?:hi_|acldvpp|aclvdec|aclvenc)\w+)\(", text))
    exported = {s for s in symbols("-D", "--defined-only", library) if not s.startswith("__")}
    assert library.parent.match("ferrule/compat") and exported == declared
    assert (library.parent / "libacl_dvpp_mpi.so").resolve() == library
