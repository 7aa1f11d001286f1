"""Detection in a video and in a folder, against the usual loop of OpenCV and ONNX Runtime."""

from __future__ import annotations

import contextlib
import functools
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import deployed_models
import deployed_networks
import exports
import numpy as np
import onnxruntime
import timing
import torch
from clips import clip, ferrule, ffmpeg

from video import compare

SIDE, FRAMES, IOU, CANDIDATES = 640, 48, 0.7, 100


def whole_yolo() -> Any:
    """With the last step of YOLOv8, from distances in cells to centres and sizes in pixels."""
    cells = [
        (x + 0.5, y + 0.5, stride)
        for stride in (8, 16, 32)
        for y in range(SIDE // stride)
        for x in range(SIDE // stride)
    ]
    centres, strides = torch.tensor(cells).T.split([2, 1])

    def decoded(model: Any, pixels: Any) -> Any:
        before, after, scores = model(pixels).split([2, 2, model.CLASSES], 1)
        boxes = torch.cat([centres + (after - before) / 2, before + after], 1)
        return torch.cat([boxes * strides, scores], 1)

    return exports.Wrapped(deployed_networks.Yolo(), decoded)


def predict(session: Any, frame: Any) -> tuple[Any, Any, Any]:
    """Each cell's box in the frame, as left, top, width and height; its best score; its scores."""
    scale = SIDE / max(frame.shape[:2])
    small = cv2.resize(frame, None, fx=scale, fy=scale)
    rows, columns = SIDE - small.shape[0], SIDE - small.shape[1]
    top, left = rows // 2, columns // 2
    padded = cv2.copyMakeBorder(
        small, top, rows - top, left, columns - left, cv2.BORDER_CONSTANT, value=(114,) * 3
    )
    output = session.run(None, {"pixels": cv2.dnn.blobFromImage(padded, 1 / 255, swapRB=True)})[0][
        0
    ]
    output[:2] -= output[2:4] / 2 + np.array([[left], [top]])
    return output[:4].T / scale, output[4:].max(0), output[4:].T


def frames_of(source: str) -> Iterator[Any]:
    if Path(source).is_dir():
        yield from (cv2.imread(str(path)) for path in sorted(Path(source).iterdir()))
        return
    capture = cv2.VideoCapture(source)
    while (frame := capture.read()[1]) is not None:
        yield frame


def with_opencv(model: Path, source: str, confidence: float, draws: bool) -> None:
    """The usual script, with no loop in Python over the cells."""
    session = onnxruntime.InferenceSession(model)
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter("b.mp4", codec, 25, (1920, 1080)) if draws else None
    with open("b.jsonl", "w") as results:
        for frame in frames_of(source):
            boxes, best, scores = predict(session, frame)
            good = best >= confidence
            boxes, best, classes = boxes[good], best[good], scores[good].argmax(1)
            kept = cv2.dnn.NMSBoxesBatched(boxes, best, classes, 0, IOU)
            found = [[boxes[i].tolist(), float(best[i]), int(classes[i])] for i in kept]
            print(json.dumps({"detections": found}), file=results)
            for i in kept if writer else ():
                x, y, width, height = map(int, boxes[i])
                cv2.rectangle(frame, (x, y), (x + width, y + height), (0, 255, 0), 4)
                cv2.putText(frame, f"class {classes[i]} {best[i]:.2f}", (x, y), 0, 1, (0, 255, 0))
            if writer:
                writer.write(frame)
    if writer:
        writer.release()


def boxes_per_frame(path: str) -> float:
    lines = Path(path).read_text().splitlines()
    assert len(lines) == FRAMES
    return sum(len(json.loads(line)["detections"]) for line in lines) / FRAMES


def main() -> None:
    feeds = {"pixels": np.random.default_rng(0).random((1, 3, SIDE, SIDE), np.float32)}
    model = exports.cached(
        "whole-yolo", lambda path: deployed_models.seeded(whole_yolo, path, feeds)
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # Tagged, since OpenCV and players guess different colours for untagged video.
        clip("in.mp4", "-preset veryfast -colorspace smpte170m", "1920x1080", FRAMES)
        Path("photos").mkdir()
        ffmpeg("-i in.mp4 -q:v 2 photos/%03d.jpg")
        # The weights are seeded, so this lets as many cells through as a busy scene would.
        best = predict(onnxruntime.InferenceSession(model), next(frames_of("in.mp4")))[1]
        confidence = float(np.sort(best)[-CANDIDATES])
        options = f"--detect --confidence {confidence} --iou {IOU} --results a.jsonl"
        timing.print_header(
            "Detection, frames a second", "Ferrule", "OpenCV, ONNX Runtime", "Ratio"
        )
        counts = []
        for title, words, source in [
            ("1080p video", "video in.mp4 --model", "in.mp4"),
            (
                "1080p video, drawn and encoded",
                "video in.mp4 --codec mpeg4 -o a.mp4 --model",
                "in.mp4",
            ),
            ("A folder of 1080p JPEGs", "batch -i photos", "photos"),
        ]:
            own = functools.partial(ferrule, words, model, *options.split())
            peer = functools.partial(with_opencv, model, source, confidence, "-o" in words)
            compare(title, own, peer, FRAMES)
            counts.append(f"{boxes_per_frame('a.jsonl'):.0f} and {boxes_per_frame('b.jsonl'):.0f}")
        print("\nBoxes in a frame, on each side:", "; ".join(counts))


if __name__ == "__main__":
    main()
