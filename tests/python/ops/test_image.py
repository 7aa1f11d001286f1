"""Resizing, grid sampling, regions of interest and box suppression."""

import numpy as np
import pytest
from graphs import assert_close, run_onnxruntime
from one_node import (
    check,
    check_spoiled_inputs_run_or_are_refused,
    check_types_and_threads_agree,
    ints,
    noise,
    refused,
    run,
    run_reference,
    single,
)

IMAGE = noise(2, 3, 7, 10)
TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("antialias", [0, 1])
@pytest.mark.parametrize("exclude", [0, 1])
def test_resize_interpolates_along_any_axes(transform, mode, antialias, exclude):
    attributes = {
        "coordinate_transformation_mode": transform,
        "mode": mode,
        "antialias": antialias,
        "exclude_outside": exclude,
        "oracle": run_reference,
    }
    check("Resize", IMAGE, None, floats(1, 1.75, 0.625, 2.25), **attributes)
    check("Resize", IMAGE, None, None, ints(3, 1, 11), axes=[-1, 1, 0], **attributes)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_resize_picks_the_same_pixels_as_onnxruntime(transform, rounding):
    attributes = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    check("Resize", IMAGE, None, floats(1, 1, 2, 3), **attributes)
    check("Resize", IMAGE, None, None, ints(2, 3, 21, 5), **attributes)
    # The two half-pixel transforms are equal where the size is whole, but onnxruntime's symmetric
    # one misses whole positions by a rounding error.
    plain = attributes | {"coordinate_transformation_mode": transform.removesuffix("_symmetric")}
    inputs = IMAGE, None, floats(1, 1, 1, 0.6)
    expected = run_onnxruntime(*single("Resize", *inputs, **plain))
    assert_close(*run("Resize", *inputs, **attributes), *expected)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_opsets_resize_in_their_own_way(mode):
    check("Upsample", IMAGE, opset=7, mode=mode, scales=[1.0, 1.0, 2.0, 1.5])
    check("Upsample", IMAGE, floats(1, 1, 3, 2.5), opset=9, mode=mode)
    check("Resize", IMAGE, floats(1, 1, 1.5, 0.7), opset=10, mode=mode)
    check("Resize", IMAGE, floats(), floats(), ints(2, 3, 5, 13), opset=11, mode=mode)


def test_resize_keeps_the_transform_that_only_opset_11_has():
    transform = {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    check("Resize", IMAGE, floats(), floats(1, 1, 2, 0.5), opset=11, **transform)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_extrapolates_outside_the_crop(mode):
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    roi = floats(-0.25, 0.875, 0.75, 1.25)
    check(
        "Resize", IMAGE, roi, None, ints(7, 6), axes=[2, 3], mode=mode, oracle=run_reference, **crop
    )


def test_resize_rounds_and_saturates_integers():
    x = np.uint8([0, 0, 255, 255, 7, 0])
    check("Resize", x, None, floats(3), mode="cubic", oracle=run_reference)


@pytest.mark.parametrize(
    "x", [ints(2**62 + 1, -3), np.array(["a", "bc"], object), np.array([True, False])]
)
def test_nearest_resize_only_moves_elements(x):
    assert_close(*run("Resize", x, None, floats(2)), x.repeat(2))


def test_resize_splits_large_images_among_threads():
    x = noise(1, 3, 70, 101)
    check("Resize", x, None, floats(1, 1, 2, 2), mode="linear")
    results = [
        run("Resize", x, None, floats(1, 1, 2, 2), mode="linear", threads=n)[0] for n in (1, 3)
    ]
    assert_close(*results, tolerance=0)


def test_resize_takes_and_makes_empty_tensors():
    assert run("Resize", IMAGE[:0], None, None, ints(0, 3, 2, 2))[0].shape == (0, 3, 2, 2)
    assert run("Resize", IMAGE, None, floats(1, 1, 0.1, 1))[0].shape == (2, 3, 0, 10)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample_pads_points_far_outside(mode, padding, align):
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": align}
    check(
        "GridSample", noise(2, 2, 3, 4), 2 * noise(2, 3, 4, 2), oracle=run_reference, **attributes
    )


def test_grid_sample_keeps_its_old_mode_names():
    check("GridSample", IMAGE, noise(2, 20, 20, 2), opset=16, mode="bicubic")


@pytest.mark.parametrize("align", [0, 1])
def test_the_identity_grid_samples_the_image_itself(align):
    x, theta = noise(1, 2, 1, 5), floats([[1, 0, 0], [0, 1, 0]])
    (grid,) = run("AffineGrid", theta, ints(*x.shape), align_corners=align)
    assert_close(*run("GridSample", x, grid, align_corners=align, padding_mode="reflection"), x)


ROIS = floats([1, 1, 8, 6], [-30, -9, 45, 33], [3, 2, 3.5, 2.25], [40, 40, 50, 50], [0, 0, 20, 14])


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize(("mode", "ratio"), [("avg", 0), ("avg", 2), ("max", 0), ("max", 1)])
def test_roi_align_takes_regions_beyond_the_image(opset, mode, ratio):
    sizes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "sampling_ratio": ratio}
    check("RoiAlign", IMAGE, ROIS, ints(0, 1, 1, 0, 1), opset=opset, mode=mode, **sizes)


def test_roi_align_skips_the_samples_of_a_huge_region():
    (y,) = run("RoiAlign", IMAGE, floats([-1e9, -1e9, 1e9, 1e9]), ints(0))
    assert np.abs(y).max() < 1e-12


def test_max_roi_pool_matches_onnxruntime():
    rois = np.column_stack([floats(0, 1, 1, 0, 1), ROIS])
    check("MaxRoiPool", IMAGE, rois, opset=7, pooled_shape=[2, 3], spatial_scale=0.5)


@pytest.mark.parametrize("centered", [0, 1])
@pytest.mark.parametrize("limit", [0, 5, 2**62])
def test_suppression_breaks_ties_by_index(centered, limit):
    boxes, scores = np.abs(noise(2, 200, 4)), noise(2, 3, 200).round(1)
    thresholds = floats(0.3), floats(-0.5)
    check("NonMaxSuppression", boxes, scores, ints(limit), *thresholds, center_point_box=centered)


def test_suppression_of_no_boxes_selects_none():
    assert run("NonMaxSuppression", noise(1, 0, 4), noise(1, 2, 0), ints(3))[0].shape == (0, 3)


CROP = {"coordinate_transformation_mode": "tf_crop_and_resize", "axes": [3], "mode": "cubic"}
VALID = [
    ("Resize", [IMAGE, floats(0, 1), floats(), ints(4)], {"antialias": 1, **CROP}),
    ("Resize", [IMAGE, floats(), floats(1, 1, 2, 2)], {}),
    (
        "Resize",
        [IMAGE, floats(), floats(), ints(5, 5)],
        {"axes": [2, 3], "keep_aspect_ratio_policy": "not_smaller"},
    ),
    ("GridSample", [IMAGE, noise(2, 2, 2, 2)], {"padding_mode": "reflection", "mode": "cubic"}),
    ("GridSample", [IMAGE, noise(2, 2, 2, 2)], {"padding_mode": "border", "mode": "nearest"}),
    ("AffineGrid", [noise(2, 2, 3), ints(2, 1, 3, 4)], {}),
    ("RoiAlign", [IMAGE, ROIS[:2], ints(1, 0)], {}),
    ("MaxRoiPool", [IMAGE, floats([1, 1, 1, 8, 6])], {"pooled_shape": [2, 2]}),
    ("NonMaxSuppression", [noise(1, 5, 4), noise(1, 2, 5), ints(3), floats(0.5), floats(0)], {}),
]


@pytest.mark.parametrize("case", VALID[:-1], ids=lambda case: case[0])
def test_types_and_thread_counts_agree(case):
    check_types_and_threads_agree(*case)


@pytest.mark.parametrize("case", VALID, ids=lambda case: case[0])
def test_spoiled_inputs_run_or_are_refused(case):
    check_spoiled_inputs_run_or_are_refused(*case)


def test_bad_arguments_are_named():
    refused("scales is missing", "Resize", IMAGE)
    refused("both given", "Resize", IMAGE, None, floats(1, 1, 1, 1), ints(2, 3, 7, 10))
    refused("scale nan is out", "Resize", IMAGE, None, floats(1, 1, 1, np.nan))
    refused("named twice", "Resize", IMAGE, None, floats(2, 2), axes=[3, -1])
    refused("cannot be resized", "Resize", IMAGE[:0], None, None, ints(1, 3, 7, 10))
    refused(
        "cannot be interpolated", "Resize", np.array(["a"], object), None, floats(2), mode="linear"
    )
    refused("does not fit", "GridSample", IMAGE, noise(2, 2, 2, 3))
    refused("theta must be", "AffineGrid", noise(1, 2, 3), ints(2, 1, 3, 4))
    refused("batch index 2", "RoiAlign", IMAGE, ROIS[:1], ints(2))
    refused("not finite", "RoiAlign", IMAGE, floats([0, 0, np.inf, 1]), ints(0))
    refused(
        "iou_threshold", "NonMaxSuppression", noise(1, 5, 4), noise(1, 1, 5), ints(3), floats(2)
    )
