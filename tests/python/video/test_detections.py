"""Preparing pictures for detectors, decoding their outputs, and drawing the boxes."""

import dataclasses
import json
from pathlib import Path

import clips
import detectors
import numpy as np
import onnx
import pytest
from clips import ferrule as command
from detectors import CELLS, HEIGHT, OBJECTS, WIDTH, finder, save, scene
from ferrule import InvalidArgumentError, Model, UnsupportedError
from ferrule.video import Detection, Detector, ImageFormat, Reader, VideoWarning, Writer, load_frame
from graphs import Builder
from PIL import Image

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
FORMS = detectors.forms()
BOX = 70, 40, 130, 100


def blank(width=WIDTH, height=HEIGHT):
    Image.new("RGB", (width, height)).save("blank.png")
    return "blank.png"


def table(found):
    return np.float32([[*each.box, each.score, each.index] for each in found])


@pytest.mark.parametrize("family", FORMS)
def test_each_form_is_told_and_gives_its_boxes_in_the_pictures_pixels(family):
    form, outputs, more = FORMS[family]
    model = Model(save(outputs, **more))
    for detector in (Detector(model), Detector(model, form=form)):
        assert detector.form == form
        found = table(detector.detect(blank(3 * WIDTH, 3 * HEIGHT)))
        np.testing.assert_allclose(found, OBJECTS * [3, 3, 3, 3, 1, 1], atol=1e-3)


@pytest.mark.sanitized
@pytest.mark.parametrize("family", ["yolox", "yolov8 with masks", "detr", "tensorflow", "paddle"])
def test_the_command_gives_what_python_does(family):
    _, outputs, more = FORMS[family]
    line = json.loads(command("run", save(outputs, **more), blank(), "--detect", "--json")[0])
    found = [[*each["box"], each["score"], each["index"]] for each in line["detections"]]
    np.testing.assert_allclose(found, OBJECTS, atol=1e-3)


@pytest.mark.parametrize("iou", [0, 0.3, 0.7, 1])
def test_suppression_keeps_what_the_reference_does(iou):
    random = np.random.default_rng(1)
    start = random.random((len(CELLS), 2), np.float32) * 30
    corners = np.hstack([start, start + 10 + random.random(start.shape, np.float32) * 20])
    scores = random.random((len(CELLS), 3), np.float32)
    model = Model(save({"y": np.hstack([detectors.centred(corners), scores]).T[None].copy()}))
    kept, classes = detectors.suppress(corners, scores, 0.6, iou)
    expected = np.column_stack([corners[kept], scores.max(1)[kept], classes])
    for top in (300, 2):
        found = Detector(model, confidence=0.6, iou=iou, top=top).detect(blank())
        np.testing.assert_allclose(table(found), expected[:top], atol=1e-4)


def test_what_is_no_number_or_outside_the_picture_is_left_out():
    rows = np.float32([[[np.nan, 30, 9, 40, 0.9, 0], [0, 30, np.inf, 40, 0.9, 0],
                        [0, 30, 9, 40, np.nan, 0], [0, 30, 9, 40, 0.9, -1], [0, 0, 9, 9, 0.9, 0],
                        [-5, 10, 20, 30, 0.8, 7]]])  # fmt: skip
    found = Detector(Model(save({"y": rows})), labels=["a"]).detect(blank(WIDTH, HEIGHT // 2))
    assert found == [Detection((0, 0, 20, 14), pytest.approx(0.8), 7, None)]


@pytest.mark.parametrize("count", [0, 1, 4])
def test_any_number_of_final_boxes_is_understood(count):
    rows = np.float32([[10 * i, 0, 10 * i + 9, 9, 0.9, i] for i in range(count)]).reshape(-1, 6)
    outputs = {"x": rows[:, :4].copy(), "y": np.int64(rows[:, 5]), "z": rows[:, 4].copy()}
    found = Detector(Model(save(outputs))).detect(blank())
    np.testing.assert_allclose(table(found).reshape(-1, 6), rows, atol=1e-5)


@pytest.mark.parametrize("orientation", [1, 6, 7])
@pytest.mark.parametrize(
    "fields",
    [
        {"size": (128, 128), "fit": "stretch"},
        {"size": (128, 128), "fit": "letterbox"},
        {"size": (128, 96), "fit": "letterbox-top-left"},
        {"size": (96, 96), "fit": "crop", "shorter_side": 110},
        {"shorter_side": 100, "longer_side": 150},
        {"longer_side": 150, "side_multiple": 32, "fit": "letterbox"},
        {"side_multiple": 32},
    ],
    ids=str,
)
def test_a_box_comes_back_through_any_fit_and_rotation(fields, orientation):
    exif, stored = Image.Exif(), Image.fromarray(scene(BOX))
    exif[0x112] = orientation
    turn = {6: Image.Transpose.ROTATE_90, 7: Image.Transpose.TRANSVERSE}.get(orientation)
    (stored.transpose(turn) if turn else stored).save("a.png", exif=exif)
    detector = Detector(Model(finder(shape=(1, 3, "h", "w"))), ImageFormat(**fields))
    (found,) = detector.detect(source="a.png")
    np.testing.assert_allclose(found.box, BOX, atol=1.6)


@pytest.mark.parametrize(
    ("own", "expected"), [((200, 120), (100, 60)), ((90, 300), (36, 120)), ((50, 50), (60, 60))]
)
def test_resizing_by_the_sides_is_pillows(own, expected):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*own[::-1], 3), np.uint8))
    image.save("a.png")
    format = ImageFormat(shorter_side=60, longer_side=120, dtype="uint8", channels_last=True)
    resized = np.asarray(image.resize(expected, Image.Resampling.BILINEAR))
    assert clips.distance(load_frame("a.png", format).tensor.numpy()[0], resized) < 0.5
    with pytest.raises(InvalidArgumentError, match="longer one would pass"):
        load_frame(blank(900, 1), dataclasses.replace(format, longer_side=0))


def test_a_yolos_pictures_are_shrunk_from_the_nearest_four_pixels():
    array = np.random.default_rng(0).integers(0, 256, (4 * HEIGHT, 4 * WIDTH, 3), np.uint8)
    middles = array.reshape(HEIGHT, 4, WIDTH, 4, 3)[:, 1:3, :, 1:3].mean((1, 3))
    pixels = load_frame(array, Detector(Model(save(FORMS["yolov8"][1]))).format).tensor.numpy()
    np.testing.assert_allclose(pixels[0].transpose(1, 2, 0) * 255, middles, atol=1e-3)


@pytest.mark.parametrize("side", ["shorter_side", "longer_side", "side_multiple"])
def test_a_side_is_refused_beside_a_size_and_honoured_without_one(side):
    format = dataclasses.replace(ImageFormat.named("yolo"), **{side: 64})
    with pytest.raises(InvalidArgumentError, match=f"640x640.*{side}.*clear the size"):
        load_frame(blank(50, 50), format)
    frame = load_frame(blank(50, 50), dataclasses.replace(format, size=None))
    assert tuple(frame.tensor.shape) == (1, 3, 64, 64)


def test_a_models_size_replaces_a_presets_sides():
    format = ImageFormat.named("detr").for_model(Model(finder()))
    assert (format.size, format.shorter_side, format.longer_side) == ((64, 64), 0, 0)


def pixels_of(options, shape=(1, 3, "h", "w"), status=0):
    g = Builder()
    onnx.save(g.model(g.Identity(g.input(np.float32(0), shape))), "same.onnx")
    Image.new("RGB", (200, 100), (255, 102, 51)).save("a.png")
    notices = command(f"run same.onnx -i a.png -o out {options}", status=status)[1]
    return None if status else np.load(next(Path("out").iterdir()))[0], notices


@pytest.mark.parametrize(
    ("options", "shape", "first"),
    [
        ("--mean 0.5 --deviation 0.25,0.5,1", (100, 200), [2, -0.2, -0.3]),
        ("--mean 0.5 --deviation 2", (100, 200), [0.25, -0.05, -0.15]),
        ("--preprocess raw --mean [0,0.2,1] --bgr", (100, 200), [51, 51, 0]),
        (
            "--mean 0.5 --deviation 0.5 --shorter-side 30 --antialias off",
            (30, 60),
            [1, -0.2, -0.6],
        ),
        ("--preprocess yolo --longer-side 100", (64, 128), [114 / 255] * 3),
        ("--preprocess yolox --bgr --input-size 64x64", (64, 64), [51, 102, 255]),
        ("--preprocess detr --input-size 8x4", (4, 8), [2.249, -0.25, -0.916]),
        ("--preprocess detr --longer-side 80", (40, 80), [2.249, -0.25, -0.916]),
    ],
)
def test_the_command_takes_any_size_mean_and_deviation(options, shape, first):
    pixels, notices = pixels_of(options)
    assert (pixels.shape[1:], notices) == (shape, "")
    np.testing.assert_allclose(pixels[:, 0, 0], first, atol=2e-3)


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ("--mean 1,2,5", [254, 100, 46]),
        ("--mean 127.5 --deviation 127.5", [1, -0.2, -0.6]),
        ("--deviation 51", [5, 2, 1]),
    ],
)
def test_numbers_for_pixels_up_to_255_are_refused_with_those_to_write(options, first):
    advice = pixels_of(options, status=2)[1].split("Write ")[1].splitlines()[0]
    np.testing.assert_allclose(pixels_of(advice)[0][:, 0, 0], first, atol=2e-3)


def test_a_crop_is_never_silent_and_never_a_detectors():
    assert "crops each picture to 224x224" in pixels_of("--preprocess imagenet")[1]
    assert not pixels_of("--preprocess imagenet --shorter-side 40", (1, 3, 32, 32))[1]
    assert "no use" in pixels_of("--longer-side 40", (1, 3, 32, 32), status=2)[1]
    Image.fromarray(scene((0, 0, 20, 20))).save("a.png")
    words = "run", finder(shape=(1, 3, "h", "w")), "a.png", "--preprocess", "imagenet"
    (found,) = json.loads(command(*words, "--detect", "--json")[0])["detections"]
    np.testing.assert_allclose(found["box"], [0, 0, 20, 20], atol=1)


def test_inputs_that_tell_the_size_are_filled_in():
    g = Builder()
    g.input(np.float32(0), [1, 3, HEIGHT, WIDTH])
    kinds = {"orig_target_sizes": (7, [1, 2]), "im_shape": (1, [1, 2]),
             "pixel_mask": (7, [1, 4, "w"]), "scale_factor": (1, [1, 2])}  # fmt: skip
    g.inputs += [onnx.helper.make_tensor_value_info(name, *kind) for name, kind in kinds.items()]
    ones = g.ReduceSum(g.Cast("pixel_mask", to=1), np.int64([1, 2]), keepdims=0)
    corner = g.Div(g.Cast("orig_target_sizes", to=1), "scale_factor")
    boxes = g.Concat(g.Div("im_shape", 8.0), corner, axis=1)
    onnx.save(g.model(g.Unsqueeze(boxes, np.int64([0])), g.Div(ones, 480.0)), "m.onnx")
    found = table(Detector(Model("m.onnx")).detect(blank()))
    np.testing.assert_allclose(found, [[HEIGHT / 8, WIDTH / 8, WIDTH, HEIGHT, 0.8, 0]])


def test_labels_come_from_the_metadata_a_list_or_a_file():
    def labels(**options):
        return [each.label for each in Detector(model, **options).detect(blank())]

    names = ["a", 'it\'s "b" \\ \x7f', "猫, 🐈: {c}"]
    model = Model(save(FORMS["yolov8"][1], names=repr(dict(enumerate(names)))))
    assert labels() == names[:0:-1]
    assert labels(labels="x y z".split()) == ["z", "y"]
    Path("config.json").write_text(
        json.dumps({"id2label": dict([*enumerate(names)][::-1])}, indent=1)
    )
    Path("labels.txt").write_text("x\r\n\r\nz\r\n\r\n", "utf-16")
    assert labels(labels="config.json") == names[:0:-1]
    assert labels(labels=Path("labels.txt")) == ["z", None]
    with pytest.raises(InvalidArgumentError, match="2 labels, but the model has 3 classes"):
        labels(labels=["x", "y"])


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "names", ["{0: 'a", "{99999999999999999999: 'a'}", "['\\", "{0:'\\ud800\\u"]
)
def test_names_that_make_no_sense_leave_the_classes_unnamed(names):
    printed = command("run", save(FORMS["yolov8"][1], names=names), blank(), "--detect")[0]
    assert printed.split()[:3] == ["0.9000", "2", "from"]


def test_300_final_boxes_are_not_taken_for_a_grid_of_300_cells():
    assert Detector(Model(save(FORMS["yolov10"][1], shape=(1, 3, 192, 320)))).form == "end-to-end"


def test_imgsz_gives_the_size_of_a_model_that_leaves_it_open():
    path = save(FORMS["yolov10"][1], shape=("n", 3, "h", "w"), imgsz="[320, 480]")
    assert Detector(Model(path)).format.size == (480, 320)


@pytest.mark.parametrize(
    "shapes", [[(1, 1000)], [(1, 7)], [(1, 3, 20, 20)], [(1, 84, 126)], [(1, 50, 4), (1, 50, 9)]]
)
def test_an_unknown_form_is_refused_with_its_shapes_and_the_known_ones(shapes):
    random = np.random.default_rng(0)
    outputs = {f"y{i}": random.standard_normal(s, np.float32) * 3 for i, s in enumerate(shapes)}
    with pytest.raises(UnsupportedError) as caught:
        Detector(Model(save(outputs)))
    for part in [
        *(str(list(s)).replace(" ", "") for s in shapes),
        "yolov8 [1,4+C,N]",
        "labels [N]",
    ]:
        assert part in str(caught.value)


def test_wrong_requests_name_their_cause():
    path = save(FORMS["yolov8"][1])
    for words, status, cause in [
        ("--detect --form yolo", 1, 'no form "yolo"'),
        ("--detect --form detr", 1, "in the form detr"),
        ("--detect --confidence 50", 2, "from 0 to 1"),
        ("--iou 0.5", 2, "need --detect"),
        ("--mean 1,2", 2, "one number, or three"),
        ("--top 3", 1, "use --detect"),
    ]:
        assert cause in command(f"run {path} {blank()} {words}", status=status)[1]
    with pytest.raises(UnsupportedError, match="rotated"):
        Detector(Model(save(FORMS["yolov8"][1], task="obb")))
    with pytest.raises(UnsupportedError, match='"images", "text"'):
        Detector(Model(save(FORMS["yolov8"][1], inputs=[("text", 7, [1])])))


def drawn(label):
    frame = load_frame(blank(400, 120))
    with Writer("o.png") as writer:
        writer.write(frame, detections=[Detection(BOX, 0.5, 0, label)])
    return np.asarray(Image.open("o.png")).max(2) > 60


def test_a_font_that_cannot_be_read_is_named():
    words = f"{finder()} --detect --font no.ttf"
    assert "no.ttf is not" in command(f"run {words} -i {blank()} -o o.png", status=1)[1]
    assert "no.ttf is not" in command(f"batch {words} -i {blank()} -o o", status=1)[1]
    assert "no.ttf is not" in command(f"video {blank()} --model {words} -o o.png")[1]
    with pytest.warns(VideoWarning, match=r"no\.ttf is not"):
        Writer("o.mp4", size=(64, 48), font="no.ttf").discard()


def test_a_box_is_drawn_on_its_edges_and_its_label_is_only_ever_text():
    plain = drawn("a")
    edges = np.zeros_like(plain)
    edges[40:100, 70:130] = True
    edges[42:98, 72:128] = False
    assert (plain[40:] == edges[40:]).all()

    def width(label):
        return np.flatnonzero(drawn(label)[:40].any(0))[-1] - BOX[0]

    short = width("a")
    for label in ["%{pts}%{n}", "':x=0,[a];\\", "%{metadata:none}"]:
        assert width(label) > short + 3 * len(label)
    assert drawn("\n" * 500 + "é" * 500)[40:].sum() == edges.sum()


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("output", "depth"), [("o.mp4", "yuv420p"), ("o.mkv --codec ffv1", "yuv420p10le")]
)
def test_a_video_gets_a_line_and_the_boxes_of_each_frame(output, depth):
    boxes = [(20, 40, 80, 100), (0, 0, 0, 0), (110, 50, 190, 110)]
    clips.from_arrays("in.mkv", [*map(scene, boxes)], f"-c:v ffv1 -pix_fmt {depth}")
    command(f"video in.mkv --model {finder()} --detect --results r --size 400x240 -o {output}")
    lines = [json.loads(line)["detections"] for line in Path("r").read_text().splitlines()]
    green = clips.decoded(output.split()[0], 400, 240)[..., 1] > 120
    assert lines[1] == [] and not green[1].any()
    for index in (0, 2):
        np.testing.assert_allclose(lines[index][0]["box"], boxes[index], atol=3.2)
        left, top, right, bottom = np.int64(lines[index][0]["box"]) * 2
        columns = np.flatnonzero(green[index, (top + bottom) // 2])
        np.testing.assert_allclose(columns[[0, -1]], [left, right - 1], atol=2)


def test_a_caller_may_run_the_model_itself():
    model = Model(finder())
    detector = Detector(model)
    with Reader(clips.from_arrays("in.mkv", [scene(BOX)], "-c:v ffv1"), detector.format) as reader:
        frame = next(reader)
    outputs = {
        name: value.numpy().astype(np.float64) for name, value in model.run(frame.tensor).items()
    }
    assert detector.decode(frame, outputs) == detector.detect(frame) != []


def test_pixels_in_memory_are_detected_as_their_file_is():
    detector, array = Detector(Model(finder())), scene(BOX)
    Image.fromarray(array).save("a.png")
    expected = detector.detect("a.png")
    opencvs = array[..., ::-1].copy()
    for source in (array, array / 255, opencvs[..., ::-1], Image.fromarray(array).convert("RGBA")):
        assert detector.detect(source) == expected != []
    with pytest.raises(InvalidArgumentError, match="not a picture"):
        detector.detect(np.zeros((9, 9, 5)))
