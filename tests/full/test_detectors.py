"""Published detectors on photographs, against their own libraries' pre- and post-processing."""

import json
import shutil
import subprocess
from importlib.metadata import distribution

import exports
import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
import transformers as hf
from capi import PROGRAM
from ferrule import Model
from ferrule.video import Detector, load_frame
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps

DETR = "facebook/detr-resnet-50"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A portrait; the same as a phone stores it; and twice in a wide picture."""
    folder = tmp_path_factory.mktemp("photos")
    source = distribution("matplotlib").locate_file("matplotlib/mpl-data/sample_data")
    image, exif = Image.open(shutil.copy(source / "grace_hopper.jpg", folder)), Image.Exif()
    exif[0x112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(folder / "turned.jpg", exif=exif, quality=95)
    wide = Image.new("RGB", (1500, 700), "white")
    wide.paste(image, (60, 100))
    wide.paste(ImageOps.mirror(image), (900, 20))
    wide.save(folder / "wide.png")
    return folder


def test_detr_gives_the_boxes_of_transformers(photos):
    config = hf_hub_download(DETR, "config.json")
    words = [PROGRAM, "batch", exports.detr(), "-i", photos, "--detect", "--labels", config]
    lines = subprocess.check_output([*words, "--confidence", "0.9"], text=True).splitlines()
    processor = hf.AutoImageProcessor.from_pretrained(DETR)
    model = hf.DetrForObjectDetection.from_pretrained(DETR).eval()
    format = Detector(Model(exports.detr())).format

    def reference(pixels, size):
        with torch.no_grad():
            (found,) = processor.post_process_object_detection(model(pixels), 0.9, [size[::-1]])
        order = found["scores"].argsort(descending=True)
        labels = [model.config.id2label[index] for index in found["labels"][order].tolist()]
        return (
            labels,
            found["scores"][order],
            found["boxes"][order].clip(torch.zeros(4), torch.tensor(size * 2)),
        )

    assert len(lines) == 3
    for line in map(json.loads, lines):
        image = ImageOps.exif_transpose(Image.open(line["file"]))
        labels, scores, boxes = (
            [each[key] for each in line["detections"]] for key in ("label", "score", "box")
        )
        assert "person" in labels
        # From the same pixels, the boxes are the same.
        pixels = torch.tensor(load_frame(line["file"], format).tensor.numpy())
        expected = reference(pixels, image.size)
        assert labels == expected[0]
        np.testing.assert_allclose(scores, expected[1], atol=1e-4)
        np.testing.assert_allclose(boxes, expected[2], atol=0.05)
        # Theirs are rounded to bytes, and come from another JPEG decoder.
        theirs = processor(image, return_tensors="pt")["pixel_values"]
        assert pixels.shape == theirs.shape
        assert (pixels - theirs).abs().mean() * max(format.deviation) * 255 < 1
        expected = reference(theirs, image.size)
        overlaps = torchvision.ops.box_iou(torch.tensor(boxes), expected[2]).max(1).values
        assert sorted(labels) == sorted(expected[0]) and overlaps.min() > 0.95


def test_torchvisions_export_gives_its_own_boxes(photos):
    """Its weights are seeded, so scores are compared by rank, and each box is looked for."""

    def write(path):
        torch.manual_seed(0)
        model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
            weights_backbone=None, num_classes=4, detections_per_img=20, topk_candidates=50
        )
        # Or the features would fade to nothing, and all scores tie.
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1
        model.head(list(model.backbone(torch.rand(4, 3, 320, 320) * 2 - 1).values()))
        module = exports.Wrapped(model, lambda model, pixels: tuple(model([pixels])[0].values()))
        exports.export(path, module.eval(), {"pixels": torch.rand(3, 600, 512)}, {})

    path = exports.cached("ssdlite-whole", write)
    detector = Detector(Model(path), confidence=0)
    frame = load_frame(photos / "grace_hopper.jpg", detector.format)
    found = detector.detect(frame)
    boxes, scores, labels = onnxruntime.InferenceSession(path).run(
        None, {"pixels": frame.tensor.numpy()}
    )
    assert len(found) == len(boxes) == 20
    np.testing.assert_allclose([each.score for each in found], scores, atol=1e-4)
    for each in found:
        assert np.abs(boxes[labels == each.index] - each.box).max(1).min() < 0.05
