"""Small models that give chosen boxes in each form of output, and a reference for the rest."""

import numpy as np
import onnx
from graphs import Builder
from onnx import helper, numpy_helper

WIDTH, HEIGHT, CLASSES = 96, 64, 3
CELLS = [
    (x, y, stride)
    for stride in (8, 16, 32)
    for y in range(HEIGHT // stride)
    for x in range(WIDTH // stride)
]
# In the tensor's pixels: left, top, right, bottom, score and class.
OBJECTS = np.float32([[10, 20, 40, 44, 0.9, 2], [50, 18, 90, 40, 0.8, 1]])
# A worse duplicate of the first, and one that is too faint.
NOISE = np.float32([[11, 20, 41, 44, 0.7, 2], [60, 30, 70, 45, 0.1, 1]])
SIDES = np.float32([WIDTH, HEIGHT] * 2)


def save(outputs, path="m.onnx", shape=(1, 3, HEIGHT, WIDTH), inputs=(), **metadata):
    """A model whose outputs are these arrays, whatever it is given."""
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))
        for name, array in outputs.items()
    ]
    declared = [("images", onnx.TensorProto.FLOAT, shape), *inputs]
    graph = helper.make_graph(
        nodes,
        "detector",
        [helper.make_tensor_value_info(*each) for each in declared],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def centred(corners):
    return np.hstack([(corners[:, :2] + corners[:, 2:4]) / 2, corners[:, 2:4] - corners[:, :2]])


def dense(objects, count):
    """Corners and a score for each class. The other rows are spread over the tensor, and empty."""
    start = np.linspace(0, 0.9, count, dtype=np.float32)[:, None] * SIDES[:2]
    corners, scores = np.hstack([start, start + 4]), np.zeros((count, CLASSES), np.float32)
    rows = np.linspace(1, count - 2, len(objects)).astype(int)
    corners[rows], scores[rows, objects[:, 5].astype(int)] = objects[:, :4], objects[:, 4]
    return corners, scores


def yolov8(objects, count=None):
    corners, scores = dense(objects, count or len(CELLS))
    return np.hstack([centred(corners), scores]).T[None].copy()


def with_objectness(count):
    corners, scores = dense(np.vstack([OBJECTS, NOISE]), count)
    return np.hstack([centred(corners), np.full((count, 1), 0.95, np.float32), scores / 0.95])[None]


def yolox():
    rows, cells = with_objectness(len(CELLS)), np.float32(CELLS)
    rows[0, :, :2] = rows[0, :, :2] / cells[:, 2:] - cells[:, :2]
    rows[0, :, 2:4] = np.log(rows[0, :, 2:4] / cells[:, 2:])
    return rows


def transformer(count, has_softmax):
    corners, scores = dense(np.vstack([OBJECTS, NOISE[1:]]), count)
    scores += 1e-7
    rest = 1 - scores.sum(1, keepdims=True)
    logits = np.log(np.hstack([scores, rest])) + 3 if has_softmax else np.log(scores / (1 - scores))
    return logits[None], (centred(corners) / SIDES)[None]


def forms():
    """Each family's name for the test, its form, its outputs, and more for save()."""
    every, final = np.vstack([OBJECTS, NOISE]), np.vstack([OBJECTS, NOISE[1:]])
    boxes, scores, classes = every[:, :4].copy(), every[:, 4].copy(), every[:, 5].copy()
    corners, table = dense(every, 50)
    relative = np.hstack([final[:, :4] / SIDES, final[:, 4:]])
    names = {"names": "{0: 'a', 1: 'b', 2: 'c'}"}
    detr = names | {"description": "Ultralytics rtdetr-l model"}
    extra = np.full((1, 32, len(CELLS)), 7, np.float32)
    first = np.zeros((3, 1), np.float32)
    scale = ("scale_factor", onnx.TensorProto.FLOAT, [1, 2])
    softmax, sigmoid = transformer(100, True), transformer(300, False)
    queries = dense(final, 300)
    return {
        "yolov5": ("yolov5", {"output0": with_objectness(3 * len(CELLS))}, {}),
        "yolov6": ("yolov5", {"outputs": with_objectness(len(CELLS))}, {}),
        "yolov8": ("yolov8", {"output0": yolov8(every)}, {}),
        "yolov8 transposed": ("yolov8", {"y": yolov8(every).transpose(0, 2, 1).copy()}, names),
        "yolov8 in parts": (
            "yolov8",
            {"y": yolov8(every) / np.float32([*SIDES, 1, 1, 1])[:, None]},
            {},
        ),
        "yolov8 pose": ("yolov8", {"y": np.hstack([yolov8(every), extra[:, :9]])}, names),
        "yolov8 with masks": (
            "yolov8",
            {"y": np.hstack([yolov8(every), extra]), "z": np.zeros((1, 32, 16, 24), np.float32)},
            {},
        ),
        "yolox": ("yolox", {"output": yolox()}, {}),
        "yolov10": ("end-to-end", {"y": np.pad(final, [(0, 297), (0, 0)])[None]}, {}),
        "yolov7": ("yolov7-nms", {"y": np.hstack([first, final[:, [0, 1, 2, 3, 5, 4]]])}, {}),
        "paddle": (
            "paddle",
            {"y": final[:, [5, 4, 0, 1, 2, 3]].copy(), "z": np.int32([3])},
            {"inputs": [scale]},
        ),
        "openvino": (
            "ssd",
            {"y": np.hstack([first, relative[:, [5, 4, 0, 1, 2, 3]]])[None, None]},
            {},
        ),
        "detr": ("detr", dict(zip(["logits", "pred_boxes"], softmax, strict=True)), {}),
        "detr unnamed": ("detr", dict(zip("yz", softmax, strict=True)), {}),
        "rt-detr": ("rt-detr", dict(zip(["logits", "pred_boxes"], sigmoid, strict=True)), {}),
        "rf-detr": ("rt-detr", {"dets": sigmoid[1], "labels": sigmoid[0]}, {}),
        "ultralytics rt-detr": (
            "rt-detr",
            {"y": np.hstack([centred(queries[0]) / SIDES, queries[1]])[None]},
            detr,
        ),
        "ultralytics rt-detr ranked": (
            "end-to-end",
            {"y": np.hstack([centred(relative), final[:, 4:]])[None]},
            detr,
        ),
        "torchvision": ("boxes", {"x": boxes, "y": np.int64(classes), "z": scores}, {}),
        "d-fine": (
            "boxes",
            {"labels": np.int64([classes]), "boxes": boxes[None], "scores": scores[None]},
            {},
        ),
        "tensorflow": (
            "boxes",
            {
                "detection_boxes:0": np.float32([(boxes / SIDES)[:, [1, 0, 3, 2]]]),
                "detection_classes:0": classes[None],
                "detection_scores:0": np.float32([[0.9, 0.8, 0.7, 0.99]]),
                "num_detections:0": np.float32([3]),
            },
            {},
        ),
        "mmdeploy": ("boxes", {"dets": every[None, :, :5], "labels": np.int64([classes])}, {}),
        "yolo-nas": ("boxes", {"y": corners[None], "z": table[None]}, {}),
        "centres": ("boxes", {"y": centred(corners)[None], "z": table.T[None].copy()}, {}),
        "with a background": (
            "boxes",
            {
                "scores": np.hstack([1 - table.sum(1, keepdims=True), table[:, 1:]])[None],
                "boxes": (corners / SIDES)[None],
            },
            {},
        ),
    }


def finder(path="m.onnx", shape=("batch", 3, 64, 64)):
    """A detector that looks: it gives the box of the red pixels, in the form end-to-end."""
    g = Builder()
    pixels = g.input(np.float32(0), shape)
    red = g.Cast(g.Greater(g.Gather(pixels, np.int64(0), axis=1), 0.75), to=onnx.TensorProto.FLOAT)
    ends = [
        g.ArgMax(g.ReduceMax(red, np.int64([axis]), keepdims=0), axis=1, select_last_index=last)
        for last in (0, 1)
        for axis in (1, 2)
    ]
    box = g.Add(
        g.Cast(g.Concat(*ends, axis=1), to=onnx.TensorProto.FLOAT), np.float32([0, 0, 1, 1])
    )
    score = g.ReduceMax(g.Flatten(red), np.int64([1]))
    model = g.model(g.Unsqueeze(g.Concat(box, score, g.Mul(score, 0.0), axis=1), np.int64([1])))
    model.graph.output[0].type.CopyFrom(helper.make_tensor_type_proto(1, [shape[0], 1, 6]))
    onnx.save(model, path)
    return path


def scene(box, size=(200, 120)):
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    picture[box[1] : box[3], box[0] : box[2], 0] = 255
    return picture


def suppress(corners, scores, confidence, iou):
    """The rows that are kept, best first, with each one's best class."""
    best, classes = scores.max(1), scores.argmax(1)
    areas, kept = np.prod(corners[:, 2:] - corners[:, :2], axis=1), []
    for row in np.argsort(-best, kind="stable")[: np.sum(best >= confidence)]:
        rivals = [other for other in kept if classes[other] == classes[row]]
        low = np.maximum(corners[rivals, :2], corners[row, :2])
        shared = np.prod((np.minimum(corners[rivals, 2:], corners[row, 2:]) - low).clip(0), axis=1)
        if not np.any(shared > iou * (areas[rivals] + areas[row] - shared)):
            kept.append(row)
    return kept, classes[kept]
