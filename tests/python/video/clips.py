"""Making clips with `ffmpeg`, and asking `ffprobe` about them."""

import json
import os
import subprocess

import numpy as np
from capi import PROGRAM

BARS = np.uint8([[r, g, b] for r in (16, 200) for g in (30, 190) for b in (0, 255)])


def ffmpeg(words, *more, data=None):
    command = ["ffmpeg", "-v", "error", "-y", *words.split(), *more]
    return subprocess.run(command, input=data, check=True, stdout=subprocess.PIPE).stdout


def clip(name, options="", size="160x96", frames=25, sound=""):
    sound = sound and f"-f lavfi -i sine=d={frames / 25} -c:a {sound}"
    ffmpeg(f"-f lavfi -i testsrc2={size}:d={frames / 25} {sound} {options}", f"file:{name}")
    return name


def from_arrays(name, frames, options=""):
    height, width = frames[0].shape[:2]
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -i -"
    ffmpeg(f"{source} {options}", name, data=np.uint8(frames).tobytes())
    return name


def bars(width=256, height=64):
    return np.repeat(BARS, width // len(BARS), axis=0)[None].repeat(height, axis=0)


def bar_colours(image):
    """The middle of each bar."""
    step = image.shape[1] // len(BARS)
    return image[image.shape[0] // 2, step // 2 :: step].astype(int)


def probe(name, entries, stream="v:0"):
    words = f"ffprobe -v quiet -of json -select_streams {stream} -show_entries {entries}".split()
    report = json.loads(subprocess.check_output([*words, f"file:{name}"]))
    return report["frames" if entries.startswith("frame") else "streams"]


def times(name):
    key = "best_effort_timestamp_time"
    return [float(frame.get(key, "nan")) for frame in probe(name, f"frame={key}")]


def decoded(name, width, height):
    """As `ffmpeg` shows it: upright, in RGB, with no frame repeated or dropped."""
    flags = "-sws_flags bilinear+accurate_rnd+full_chroma_int -vsync passthrough"
    data = ffmpeg(f"-i {name} {flags} -f rawvideo -pix_fmt rgb24 -")
    return np.frombuffer(data, np.uint8).reshape(-1, height, width, 3)


def exactly_decoded(name, width, height):
    """The same by zimg, which unlike swscale puts each colour sample where the stream says."""
    convert = "-vf zscale=matrixin=170m:filter=bilinear,format=gbrp" * (not name.endswith("png"))
    data = ffmpeg(f"-i {name} {convert} -vsync passthrough -f rawvideo -pix_fmt rgb24 -")
    return np.frombuffer(data, np.uint8).reshape(-1, height, width, 3)


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).mean()


def ferrule(words, *more, status=0, **environment):
    """Returns stdout and stderr."""
    command = [PROGRAM, *words.split(), *more]
    result = subprocess.run(command, capture_output=True, env=os.environ | environment, timeout=240)
    assert result.returncode == status, result.stderr
    return result.stdout.decode(), result.stderr.decode()
