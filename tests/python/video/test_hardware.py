"""Hardware that is missing or fails, on tests/support/mock_ascend.c."""

import json
import os

import clips
import numpy as np
import pytest
from capi import BUILD
from clips import clip

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def ferrule(words, failure="", status=0):
    mock = {"LD_PRELOAD": str(BUILD.resolve() / "libmock_ascend.so"), "MOCK_ASCEND": failure}
    return clips.ferrule(words, status=status, **mock)


def test_a_vendors_device_and_codec_are_used_by_name():
    clip("in.mp4")
    for words, sides in [
        ("--hwaccel ascend", ["ascend"] * 2),
        ("--codec h264_ascend", ["", "ascend"]),
    ]:
        output, notices = ferrule(f"video in.mp4 {words} -o o.mp4 --json")
        assert [json.loads(output)[side]["hwaccel"] for side in ("decoder", "encoder")] == sides
        assert notices == "" and len(clips.times("o.mp4")) == 25


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (
            "no-device",
            [
                "decoding h264 on ascend",
                "opening the device: No such device",
                "no card is installed",
            ],
        ),
        ("no-encoder", ["encoding h264 on ascend", "no such encoder", "software (libx264)"]),
        (
            "encoder-opening",
            [
                "opening the encoder h264_ascend at 160x96",
                "(FFmpeg: hi_mpi_sys_init failed, ret is -1610448875)",
                "0xA0028015, from SYS: an internal failure",
                "What works here: software (libx264)",
            ],
        ),
        ("decoder@0", ["decoding h264 on ascend", "hi_mpi_vdec_send_stream"]),
        ("encoder@9", ["encoding h264 on ascend", "hi_mpi_venc_send_frame"]),
    ],
)
def test_named_hardware_that_fails_says_why_and_leaves_no_file(failure, words):
    clip("in.mp4")
    (message,) = ferrule("video in.mp4 --hwaccel ascend -o o.mp4", failure, 1)[1].splitlines()
    assert [word for word in words if word not in message] == []
    assert os.listdir() == ["in.mp4"]


def test_a_driver_that_takes_no_bit_rate_is_given_none_unless_the_user_asks():
    words = f"video {clip('in.mp4', frames=3)} --hwaccel ascend -o o.mp4"
    assert (
        json.loads(ferrule(f"{words} --json", "no-bit-rate")[0])["encoder"]["hwaccel"] == "ascend"
    )
    assert "rate control" in ferrule(f"{words} --codec-options b=1M", "no-bit-rate", 1)[1]


FAILURES = ["no-device", "no-encoder", "encoder-opening"]
FAILURES += [f"{side}@{count}" for side in ("decoder", "encoder") for count in (0, 7, 22, 53, 70)]


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize(
    ("source", "options"), [("in.mp4", "-x264-params open-gop=1"), ("in.264", "")]
)
def test_auto_goes_on_in_software_with_one_notice_and_no_frame_lost(failure, source, options):
    """Each frame's shade is its number."""
    shades = np.arange(70) * 3 + 20
    clips.from_arrays(
        source,
        [np.full((48, 64, 3), shade) for shade in shades],
        f"-g 10 -sc_threshold 0 -b_strategy 0 -qp 4 {options}",
    )
    output, notices = ferrule(
        f"video {source} --hwaccel auto -o o.mp4 --codec-options qp=4 --json", failure
    )
    assert len(notices.splitlines()) == 1 and "in software" in notices
    assert np.abs(clips.decoded("o.mp4", 64, 48).mean(axis=(1, 2, 3)) - shades).max() < 1.5
    assert clips.times("o.mp4") == pytest.approx(np.arange(70) / 25)
    report = json.loads(output)
    assert not report["damaged"] and (report["decoder"]["hwaccel"] == "") == (
        "encoder" not in failure
    )


def test_devices_lists_what_works_and_why_the_rest_does_not():
    rows = json.loads(ferrule("devices --json", "encoder-opening")[0])["video"]
    working = {
        (row["hwaccel"], row["codec"]) for row in rows if row["usable"] and not row["encodes"]
    }
    assert working >= {
        ("ascend", "h264"),
        *(("", c) for c in ["h264", "hevc", "vp9", "av1", "mjpeg", "png"]),
    }
    assert [row["name"] for row in rows if "0xA0028015" in row.get("reason", "")] == ["h264_ascend"]
    assert "ascend   not usable. opening the device" in ferrule("devices", "no-device")[0]


def test_auto_works_with_the_installed_ffmpeg():
    notices = clips.ferrule(f"video {clip('in.mp4', size='320x240')} --hwaccel auto -o o.mp4")[1]
    assert len(notices.splitlines()) <= 1 and len(clips.times("o.mp4")) == 25
