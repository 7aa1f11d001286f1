"""Video on a GPU's own decoder and encoder. Run by `make gpu-check`."""

import json
import shutil

import clips
import pytest
from capi import BUILD, ON_GPU
from ferrule import video

pytestmark = [
    pytest.mark.skipif(not ON_GPU, reason="FERRULE_TEST_DEVICE is not a GPU"),
    pytest.mark.skipif(
        not (shutil.which("ffmpeg") and any(BUILD.glob("libferrule_video.so*"))),
        reason="FFmpeg is not installed",
    ),
    pytest.mark.usefixtures("in_an_empty_folder"),
]
SIZE = "640x368"


def frames(name, hwaccel=None):
    with video.Reader(name, video.ImageFormat(), hwaccel=hwaccel) as reader:
        return [frame.tensor.numpy().copy() for frame in reader]


def transcode(hardware):
    """Returns the report, and the notices."""
    output, notices = clips.ferrule(f"video in.mp4 {hardware} -o out.mp4 --json")
    assert len(clips.times("out.mp4")) == 25
    return json.loads(output), notices


def test_the_gpu_decodes_the_pictures_that_software_does():
    clips.clip("in.mp4", "-c:v libx264 -pix_fmt yuv420p", SIZE)
    expected = frames("in.mp4")
    assert len(expected) == 25
    for actual, wanted in zip(frames("in.mp4", "cuda"), expected, strict=True):
        assert clips.distance(actual, wanted) <= 1e-3 * wanted.max()
    report, notices = transcode("--hwaccel-decode cuda")
    assert (report["decoder"]["hwaccel"], notices) == ("cuda", "")


def test_the_gpu_encodes_or_software_takes_over_and_says_why():
    """The largest GPUs have no encoder."""
    clips.clip("in.mp4", "-c:v libx264 -pix_fmt yuv420p", SIZE)
    report, notices = transcode("--hwaccel auto")
    assert report["decoder"]["hwaccel"] == "cuda"
    assert report["encoder"]["hwaccel"] == "cuda" or "nvenc" in notices
    for actual, wanted in zip(frames("out.mp4"), frames("in.mp4"), strict=True):
        assert clips.distance(actual, wanted) < 0.03 * wanted.max()
