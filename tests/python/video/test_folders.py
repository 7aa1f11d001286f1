"""Many pictures through one command."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from capi import PROGRAM
from clips import clip
from clips import ferrule as command
from detectors import finder, scene
from graphs import Builder
from PIL import Image

pytestmark = [pytest.mark.usefixtures("in_an_empty_folder"), pytest.mark.sanitized]
NAMES = ["-x=%d.png", 'a "b" \\ é\n.JPG', "deep/er/a.png", "no suffix", "z.webp"]


def box_of(index):
    return 10 + 20 * index, 20, 60 + 20 * index, 90


def photos(names=NAMES):
    for index, name in enumerate(names):
        path = Path("in", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        kind = None if path.suffix else "png"
        Image.fromarray(scene(box_of(index), (200 + 8 * (index % 2), 120))).save(path, kind)
    return [f"in/{name}" for name in names]


def lines_of(words, *more, status=0):
    printed, notices = command(words, *more, status=status)
    return [json.loads(line) for line in printed.splitlines()], notices


def check_boxes(lines, files):
    assert [line["file"] for line in lines] == files
    for index, line in enumerate(lines):
        np.testing.assert_allclose(line["detections"][0]["box"], box_of(index), atol=3.5)


@pytest.mark.parametrize(
    ("words", "shape"),
    [
        ("run --threads 1", (1, 3, 64, 64)),
        ("batch --batch-size 4", (1, 3, 64, 64)),
        ("batch --batch-size 2 --threads 2", ("n", 3, 64, 64)),
        ("batch --batch-size 4 --longer-side 100 --side-multiple 1", ("n", 3, "h", "w")),
    ],
)
def test_a_folder_gives_a_line_for_each_picture_in_order(words, shape):
    files = photos()
    photos([".hidden.png", ".git/a.png"])
    Path("in/notes.txt").write_text("BMW, MM and other words")
    os.mkfifo("in/pipe.png")
    os.symlink("..", "in/deep/loop")
    lines, notices = lines_of(f"{words} {finder(shape=shape)} -i in/ --detect")
    check_boxes(lines, files)
    assert "passed over: 2" in notices
    assert ("one picture" in notices) == ("batch" in words and shape[0] == 1)


def test_pictures_of_one_shape_share_a_run():
    g = Builder()
    pixels = g.input(np.float32(0), ["n", 3, "h", "w"])
    count = g.Shape(pixels, end=1)
    model = g.model(g.Expand(count, count))
    model.graph.output[0].type.CopyFrom(onnx.helper.make_tensor_type_proto(7, ["n"]))
    onnx.save(model, "m.onnx")
    photos()
    lines, _ = lines_of("batch m.onnx -i in --batch-size 4")
    assert [value for line in lines for value in line["outputs"].values()] == [[2]] * 4 + [[1]]


def test_an_unreadable_picture_is_reported_and_the_rest_go_on():
    files = photos()
    Path("in/b.jpg").write_text("no picture")
    Path("in/c.png").touch()
    os.symlink("nowhere", "in/d.png")
    words = f"batch {finder()} -i in --detect --batch-size 3 --results r.jsonl --json"
    (report,), notices = lines_of(words, status=1)
    lines = [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()]
    assert report == {"picture_count": 8, "failed_count": 3}
    check_boxes(lines[:2] + lines[5:], files)
    for line in lines[2:5]:
        assert line["file"] in line["error"] and line["error"] in notices


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_is_read_as_any_editor_saves_it(encoding):
    files = photos(["é 1.png", "2.png", "sub/3.png", "sub/4.png"])
    text = 'in/é 1.png\r\n\r\n2.png \r\n"sub\\3.png"\r\nin/sub/4.png\r\nmissing.png'
    Path("in/list.txt").write_bytes(text.encode(encoding))
    lines, _ = lines_of(f"batch {finder()} -i in/list.txt --detect", status=1)
    check_boxes(lines[:4], files)
    assert "No such file" in lines[4]["error"]


def test_a_shells_pattern_and_a_piped_list_name_pictures_too():
    files = photos(["a.png", "b.png", "c.png"])
    check_boxes(lines_of(f"run {finder()} --detect -i", *files)[0], files)
    words = [PROGRAM, "batch", "m.onnx", "--detect", "-i", "-"]
    printed = subprocess.check_output(words, input="\n".join(files), text=True)
    check_boxes([*map(json.loads, printed.splitlines())], files)


def test_drawn_pictures_keep_their_names_and_replace_no_input():
    files = photos(["a.png", "sub/a.png", "z.webp"])
    before = [Path(file).read_bytes() for file in files]
    for _ in range(2):
        lines, _ = lines_of(f"batch {finder()} -i in --detect -o in/boxes")
        names = [line["output"].removeprefix("in/boxes/") for line in lines]
        assert names == ["a.png", "sub/a.png", "z.webp.jpg"]
    for line in lines:
        picture = np.asarray(Image.open(line["output"]))
        assert (
            picture.shape[:2] == (line["height"], line["width"]) and picture[55, :, 1].max() > 150
        )
    lines, _ = lines_of("run m.onnx --detect -o out -i", *files[:2])
    assert [line["output"] for line in lines] == ["out/a.png", "out/2-a.png"]
    lines, _ = lines_of("run m.onnx --detect -o in -i", *files[1::-1], status=1)
    assert "would be overwritten" in lines[0]["error"] and lines[0]["detections"]
    assert "overwritten" in command("batch m.onnx -i in --results in/a.png", status=1)[1]
    assert "Give a folder" in command("batch m.onnx -i in --detect -o one.png", status=2)[1]
    assert [Path(file).read_bytes() for file in files] == before


def test_a_classifier_gives_its_best_classes_or_its_outputs():
    g = Builder()
    colours = g.Flatten(g.GlobalAveragePool(g.input(np.float32(0), [1, 3, 8, 8])))
    onnx.save(g.model(colours), "m.onnx")
    Path("in").mkdir()
    for colour in ("red", "blue"):
        Image.new("RGB", (30, 20), colour).save(f"in/{colour}.png")
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    lines, _ = lines_of("batch m.onnx -i in --labels labels.txt -o out")
    assert [line["top"][0]["label"] for line in lines] == ["blue", "red"]
    np.testing.assert_allclose(np.load(f"out/blue.png/{colours}.npy"), [[0, 0, 1]], atol=1e-6)
    Path("empty").mkdir()
    assert "has no pictures" in command("run m.onnx -i empty", status=1)[1]
    assert "one process" in command("batch m.onnx -i in --ranks 2", status=2)[1]


def test_a_video_is_sent_to_its_own_command():
    words = f"run {finder()} --detect -i {clip('in.avi', frames=3)}"
    assert "only its first frame" in command(words)[1]
    assert "ferrule video" in command(f"{words} -o out.mp4", status=2)[1]
