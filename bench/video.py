"""Transcoding against the ffmpeg command, and inference against OpenCV with ONNX Runtime."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import timing
import zoo
from capi import BUILD, PROGRAM
from clips import clip, ferrule, ffmpeg

ROUNDS = 7
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def compare(title: str, own: timing.Call, peer: timing.Call, frames: int) -> None:
    times: list[list[float]] = [[], []]
    for index in range(2 * ROUNDS):
        side = (index + index // 2) % 2
        timing.settle()
        start = time.perf_counter()
        (own, peer)[side]()
        times[side].append(time.perf_counter() - start)
    rates = (f"{frames / np.median(each):.1f}" for each in times)
    timing.print_row([title, *rates, timing.ratio_text(times[1], times[0])])


def transcoding() -> None:
    timing.print_header("Transcoding, frames a second", "Ferrule", "ffmpeg", "Ratio")
    for source, preset, frames in [("640x368", "medium", 100), ("1920x1080", "ultrafast", 400)]:
        clip("in.mp4", "-preset veryfast", source, frames, "aac")
        own = f"video in.mp4 --size 1920x1080 --codec h264 --codec-options preset={preset} -o a.mp4"
        peer = f"-i in.mp4 -s 1920x1080 -c:v libx264 -preset {preset} -c:a copy b.mp4"
        calls = functools.partial(ferrule, own), functools.partial(ffmpeg, peer)
        compare(f"{source} to 1080p H.264, {preset}", *calls, frames)


def with_opencv(model: Path) -> None:
    """The usual script, with the cheapest resize: it does not antialias."""
    session, capture = onnxruntime.InferenceSession(model), cv2.VideoCapture("in.mp4")
    scale, bias = 1 / (255 * DEVIATION[:, None, None]), -(MEAN / DEVIATION)[:, None, None]
    with open("b.jsonl", "w") as results:
        while (frame := capture.read()[1]) is not None:
            side = round(min(frame.shape[:2]) * 224 / 256)
            top, left = ((extent - side) // 2 for extent in frame.shape[:2])
            middle = frame[top : top + side, left : left + side]
            pixels = cv2.dnn.blobFromImage(middle, size=(224, 224), swapRB=True) * scale + bias
            scores = session.run(None, {"pixels": pixels})[0][0]
            print(json.dumps(scores.argsort()[:-6:-1].tolist()), file=results)


def inference() -> None:
    timing.print_header("Inference, frames a second", "Ferrule", "OpenCV, ONNX Runtime", "Ratio")
    for size in ("640x368", "1920x1080"):
        for name, frames in [("mobilenetv2", 250), ("resnet18", 120), ("resnet50", 60)]:
            model = zoo.model_path(name)
            clip("in.mp4", "-preset veryfast", size, frames)
            words = "video in.mp4 --preprocess imagenet --top 5 --results a.jsonl --model"
            calls = functools.partial(ferrule, words, model), functools.partial(with_opencv, model)
            compare(f"{name}, {size}", *calls, frames)
            assert {len(Path(f"{side}.jsonl").read_text().splitlines()) for side in "ab"} == {
                frames
            }


def peak_memory(frames: int) -> float:
    clip("in.mp4", "-preset veryfast", "640x368", frames, "aac")
    words = "video in.mp4 --preprocess imagenet --draw --results a.jsonl -o a.mkv --model".split()
    peak = 0
    with subprocess.Popen(
        [PROGRAM, *words, zoo.model_path("mobilenetv2")], stderr=subprocess.DEVNULL
    ) as job:
        while job.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{job.pid}/status").read_text())
            peak = int(found[1]) if found else peak
            time.sleep(0.01)
    assert job.returncode == 0
    return peak / 1024


def main() -> None:
    sweep = [BUILD.resolve() / "lifetimes_video", "cpu", "a_failure_at_any_step_leaves_nothing"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print(f"{os.cpu_count()} cores, OpenCV {cv2.__version__}")
        transcoding()
        inference()
        print(
            f"\nPeak memory: {peak_memory(200):.0f} MiB for 200 frames, "
            f"{peak_memory(2000):.0f} for 2,000"
        )
    print(
        "After a failure at each step, the",
        subprocess.check_output(sweep, text=True).splitlines()[0],
    )


if __name__ == "__main__":
    main()
