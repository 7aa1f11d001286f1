"""Cases of indexing, detection heads, control flow and quantized layers."""

from itertools import product

import numpy as np
from paddle_cases import RANDOM, Sequences, Weight, case, normal, sigmoid

BOTH = "pdmodel", "json"


@case(*BOTH)
def selections(c):
    x, index = normal(4, 5), np.int64([[3, 0], [1, 1], [0, 2], [2, 3]])
    name, order = c.take(x), np.argsort(x, 0)
    results = {"Out": np.sort(x, 0)[:2], "Indices": order[:2]}
    c.add("top_k_v2 topk", {"X": name, "K": np.int32([2])}, results, axis=0, largest=False)
    c.add("argsort", {"X": name}, {"Out": np.sort(x, 0), "Indices": order}, axis=0)
    c.add("gather_nd", {"X": name, "Index": index}, {"Out": x[tuple(index.T)]})
    c.add("index_select", {"X": name, "Index": index[0]}, {"Out": x[:, index[0]]}, dim=1)
    c.add("index_sample", {"X": name, "Index": index}, {"Out": np.take_along_axis(x, index, 1)})
    c.add("where_index nonzero", {"Condition": x > 0}, {"Out": np.argwhere(x > 0)})
    c.add("masked_select", {"X": name, "Mask": x > 0}, {"Y": x[x > 0]})
    c.add("one_hot_v2 one_hot", {"X": index}, {"Out": np.eye(4, dtype="f")[index]}, depth=4)
    c.add("size numel", {"Input": name}, {"Out": np.array(20)})
    c.add("reduce_prod prod", {"X": name}, {"Out": x.prod(1)}, dim=[1])
    c.add("roll", {"X": name}, {"Out": np.roll(x, [-1, 7], [0, 1])}, shifts=[-1, 7], axis=[0, 1])
    c.add("flip", {"X": name}, {"Out": x[:, ::-1]}, axis=[-1])
    c.add("tril_triu triu", {"X": name}, {"Out": np.triu(x, 1)}, diagonal=1, lower=False)
    c.add("unstack", {"X": name}, {"Y": list(x)}, axis=0, num=4)
    grids = list(np.meshgrid(x[0], x[1, :2], indexing="ij"))
    c.add("meshgrid", {"X": [x[0], x[1, :2]]}, {"Out": grids})
    results = {"Out": x @ x.T, "InnerCache": [None, None], "XShape": [None, None]}
    c.add("einsum", {"Operands": [name, name]}, results, equation="ij,kj->ik")


@case(*BOTH)
def assignments(c):
    x, updates = normal(4, 5, 3), normal(3, 5, 3)
    name, wanted = c.take(x), x.copy()
    wanted[[2, 0]] = updates[0] + updates[2], updates[1]
    slots = {"X": name, "Ids": np.int64([2, 0, 2]), "Updates": updates}
    c.add("scatter", slots, {"Out": wanted.copy()}, overwrite=False)
    wanted[2] = updates[2]
    c.add("scatter", slots, {"Out": wanted}, overwrite=True)
    for places in [np.int64([[3], [0]]), np.int64([1, 4])], [x[..., 0] > 0]:
        wanted = x.copy()
        wanted[tuple(places)] += updates[0, 0]
        slots = {"x": name, "indices": places, "value": updates[0, 0]}
        c.add("index_put", slots, {"out": wanted}, accumulate=True)
    wanted, value = x.copy(), normal(2, 1)
    wanted[1::2, -1] = value
    bounds = {"starts": [1, -1], "ends": [4, 5], "steps": [2, 1], "axes": [0, 1]}
    slots = {"Input": name, "ValueTensor": value}
    c.add("set_value set_value_with_tensor", slots, {"Out": wanted}, decrease_axes=[1], **bounds)


@case()
def priors(c):
    sizes = [(2, 2), (2 * 2**0.5, 2**0.5), (2**0.5, 2 * 2**0.5), (10**0.5, 10**0.5)]
    settings = {"min_sizes": [2.0], "max_sizes": [5.0], "aspect_ratios": [1.0, 2.0], "flip": True}
    variances = [0.1, 0.1, 0.2, 0.2]
    for is_second, step in [(False, 0.0), (True, 3.0)]:
        boxes = np.zeros((2, 3, 4, 4), np.float32)
        for y, x, k in np.ndindex(2, 3, 4):
            centre = np.float32([x + 0.5, y + 0.5]) * (step or [4, 5])
            half = np.float32(sizes[[0, 3, 1, 2][k] if is_second else k]) / 2
            boxes[y, x, k] = np.r_[centre - half, centre + half] / [12, 10, 12, 10]
        results = {"Boxes": boxes.clip(0, 1) if is_second else boxes}
        c.add(
            "prior_box",
            {"Input": normal(1, 2, 2, 3), "Image": normal(1, 3, 10, 12)},
            results | {"Variances": np.broadcast_to(np.float32(variances), boxes.shape)},
            **settings | {"variances": variances, "step_w": step, "step_h": step},
            clip=is_second,
            min_max_aspect_ratios_order=is_second,
        )


def boxes_of(*shape):
    low = RANDOM.random((*shape, 2), np.float32) * 6
    return np.concatenate([low, low + 3 + RANDOM.random((*shape, 2), np.float32) * 5], -1)


@case(*BOTH)
def box_decoding(c):
    prior, variance, target = boxes_of(3), abs(normal(3, 4)), normal(3, 3, 4)
    for axis, pixel in product([0, 1], repeat=2):
        own, scaled = np.expand_dims(prior, axis), target * np.expand_dims(variance, axis)
        size = own[..., 2:] - own[..., :2] + pixel
        centre, half = (
            own[..., :2] + size * (0.5 + scaled[..., :2]),
            np.exp(scaled[..., 2:]) * size / 2,
        )
        c.add(
            "box_coder",
            {"PriorBox": prior, "PriorBoxVar": variance, "TargetBox": target},
            {"OutputBox": np.concatenate([centre - half, centre + half - pixel], -1)},
            code_type="decode_center_size",
            box_normalized=not pixel,
            axis=axis,
        )


@case(*BOTH)
def yolo(c):
    x, pictures, anchors = normal(2, 16, 3, 3), np.int32([[40, 60], [90, 30]]), [4, 7, 12, 9]
    boxes, scores = np.zeros((2, 2, 3, 3, 4), "f"), np.zeros((2, 2, 3, 3, 3), "f")
    for at in np.ndindex(2, 2, 3, 3):
        n, anchor, row, column = at
        t, picture = x[n, anchor * 8 : anchor * 8 + 8, row, column], pictures[n, ::-1]
        centre = ([column, row] + sigmoid(t[:2]) * 1.2 - 0.1) / 3 * picture
        half = np.exp(t[2:4]) * anchors[2 * anchor : 2 * anchor + 2] / (8 * 3) * picture / 2
        if sigmoid(t[4]) >= 0.4:
            boxes[at] = np.r_[np.maximum(centre - half, 0), np.minimum(centre + half, picture - 1)]
            scores[at] = sigmoid(t[4]) * sigmoid(t[5:])
    results = {"Boxes": boxes.reshape(2, -1, 4), "Scores": scores.reshape(2, -1, 3)}
    settings = {"class_num": 3, "conf_thresh": 0.4, "downsample_ratio": 8, "scale_x_y": 1.2}
    c.add("yolo_box", {"X": x, "ImgSize": pictures}, results, anchors=anchors, **settings)


def suppress(boxes, scores, pixel, decay):
    """Of one picture, with boxes [class, count, 4]: pairs of a class and a box."""

    def area(low, high):
        return np.prod(high - low + pixel) if (high >= low).all() else 0

    def overlap(a, b):
        shared = area(np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:]))
        return shared / (area(a[:2], a[2:]) + area(b[:2], b[2:]) - shared)

    found = []
    for label in range(1, len(scores)):
        kept, limit, own = [], 0.6 if decay < 1 else 0.3, boxes[label]
        for i in np.argsort(-scores[label])[:9]:
            if scores[label, i] > 0.2 and all(overlap(own[i], own[j]) <= limit for j in kept):
                kept.append(i)
                limit *= decay if limit > 0.5 else 1
        found += [(label, i) for i in kept]
    return sorted(sorted(found, key=lambda at: -scores[at])[:10], key=lambda at: at[0])


def suppression_settings(pixel=0, decay=1.0):
    limits = {"score_threshold": 0.2, "nms_top_k": 9, "keep_top_k": 10, "background_label": 0}
    overlaps = {"nms_threshold": 0.6 if decay < 1 else 0.3, "nms_eta": decay}
    return limits | overlaps | {"normalized": not pixel}


def detections(boxes, scores, pixel=0, decay=1.0):
    """For each picture: its rows, and the boxes' places in the batch."""
    for n, (own, marks) in enumerate(zip(boxes, scores, strict=True)):
        found = suppress([own] * len(marks), marks, pixel, decay)
        table = np.float32([[k, marks[k, i], *own[i]] for k, i in found]).reshape(-1, 6)
        yield table, np.int32([n * len(own) + i for _, i in found])[:, None]


@case()
def suppression_with_offsets(c):
    boxes, scores = (
        boxes_of(3, 14),
        RANDOM.random((3, 4, 14), "f") * np.float32([[[1]], [[0]], [[1]]]),
    )
    wanted = Sequences.of([table for table, _ in detections(boxes, scores)])
    for marks, y in [(scores, wanted), (scores * 0, Sequences(np.float32([[-1]]), [0, 1]))]:
        slots = {"BBoxes": boxes, "Scores": marks}
        c.add("multiclass_nms", slots, {"Out": y}, **suppression_settings())


@case(*BOTH)
def suppression_with_counts(c):
    boxes, scores = boxes_of(2, 14), RANDOM.random((2, 4, 14), "f")
    for marks, pixel, decay in [(scores, 0, 1.0), (scores, 1, 0.8), (scores * 0, 0, 1.0)]:
        tables, places = zip(*detections(boxes, marks, pixel, decay), strict=True)
        results = {"Out": np.vstack(tables), "Index": np.vstack(places)}
        results |= {"NmsRoisNum": np.int32(list(map(len, tables)))}
        settings = suppression_settings(pixel, decay)
        c.add("multiclass_nms3", {"BBoxes": boxes, "Scores": marks}, results, **settings)
    boxes, scores = boxes_of(4, 14), scores[0]
    found = [
        (k, i + part.start)
        for part in (slice(0, 5), slice(5, 14))
        for k, i in sorted(suppress(boxes[:, part], scores[:, part], 0, 1.0))
    ]
    slots = {"BBoxes": boxes.swapaxes(0, 1).copy(), "Scores": scores.T.copy()}
    results = {"Out": np.float32([[k, scores[k, i], *boxes[k, i]] for k, i in found])}
    results |= {"Index": np.int32([[i * 4 + k] for k, i in found])}
    results |= {"NmsRoisNum": np.int32(np.bincount([i >= 5 for _, i in found]))}
    slots |= {"RoisNum": np.int32([5, 9])}
    c.add("multiclass_nms3", slots, results, **suppression_settings())


@case(*BOTH)
def sampling(c):
    """On planes that are linear in x and y, a sample is the function's value at its place."""
    y, x = np.mgrid[:16, :16].astype("f")
    image, boxes = np.stack([x + 2 * y, 3 * x - y])[:, None], boxes_of(3) + 2
    centres = (boxes[:, :2] + boxes[:, 2:]) / 4 - 0.5
    wanted = (centres * np.float32([[1, 2], [3, -1], [3, -1]])).sum(1).reshape(3, 1, 1, 1)
    slots = {"X": image, "ROIs": boxes, "RoisNum": np.int32([1, 2])}
    c.add("roi_align", slots, {"Out": wanted}, spatial_scale=0.5, aligned=True, sampling_ratio=2)
    grid = RANDOM.uniform(-1, 1, (2, 3, 4, 2)).astype("f")
    wanted = ((grid + 1) * 7.5 * np.float32([[[[1, 2]]], [[[3, -1]]]])).sum(3)[:, None]
    c.add("grid_sampler grid_sample", {"X": image, "Grid": grid}, {"Output": wanted})


def constant(c, value, dtype="int64"):
    code = {"int64": 3, "float32": 5}[dtype]
    return c.step("fill_constant", {}, [1], dtype, shape=[1], value=float(value), dtype=code)


@case()
def loop_with_an_array_and_a_branch(c):
    """x is halved in a turn that starts with its sum over 4, and tripled in another. Each x is kept
    in an array, and its first row in a row of a table."""
    p, start, turns = c.program, np.float32([[1, 2], [0, 0.5]]), 5
    x = c.step("assign", {"X": start}, [2, 2])
    turn, end, limit = constant(c, 0), c.take(np.int64([turns])), constant(c, 4, "float32")
    table = c.step("assign", {"X": Weight(np.zeros((turns, 2), "f"))}, [turns, 2])
    array = p.variable([2, 2], is_array=True)
    goes_on = c.step("less_than", {"X": turn, "Y": end}, [1], "bool")
    with p.block("while", {"Condition": goes_on}, is_test=True):
        total = c.step("reduce_sum", {"X": x}, [], reduce_all=True)
        is_large = c.step("greater_than", {"X": total, "Y": limit}, [1], "bool")
        is_small, sides = c.step("logical_not", {"X": is_large}, [1], "bool"), []
        for condition, factor in [(is_small, 3.0), (is_large, 0.5)]:
            with p.block("conditional_block", {"Cond": condition}, is_scalar_condition=True):
                sides.append(c.step("scale", {"X": x}, [2, 2], scale=factor))
        mask = c.step("cast", {"X": is_large}, [1], "int32", in_dtype=0, out_dtype=2)
        p.assign("select_input", {"X": sides, "Mask": mask}, {"Out": x})
        p.assign("write_to_array", {"X": x, "I": turn}, {"Out": array})
        row = c.step("slice", {"Input": x}, [1, 2], axes=[0], starts=[0], ends=[1])
        after = c.step("scale", {"X": turn}, [1], "int64", bias=1.0)
        slots = {"Input": table, "ValueTensor": row, "StartsTensorList": turn}
        p.assign(
            "set_value", slots | {"EndsTensorList": after}, {"Out": table}, axes=[0], steps=[1]
        )
        p.assign("increment", {"X": turn}, {"Out": turn}, step=1.0)
        p.assign("less_than", {"X": turn, "Y": end}, {"Out": goes_on})
    steps = np.stack([start := start * (0.5 if start.sum() > 4 else 3) for _ in range(turns)])
    c.expect(table, steps[:, 0])
    c.add("lod_array_length", {"X": array}, {"Out": np.int64([turns])})
    c.add("read_from_array", {"X": array, "I": constant(c, 3)}, {"Out": steps[3]})
    p.assign("write_to_array", {"X": x, "I": constant(c, 1)}, {"Out": array})
    results = {"Out": steps[[0, 4, 2, 3, 4]], "OutIndex": None}
    c.add("tensor_array_to_tensor", {"X": array}, results, axis=0, use_stack=True)


def codes_of(x, scale, highest=127, lowest=None):
    return np.float32(np.round(x / scale * highest).clip(lowest or -highest, highest))


def linear(c, kind, x, scale, shape, axis=-1, **attributes):
    slots = {"X": x, "Scale": Weight(scale), "ZeroPoint": Weight(scale * 0)}
    return c.step(kind, slots, shape, "float32", "Y", quant_axis=axis, is_test=True, **attributes)


def layers():
    """Each kind with its slots, an input, its weights' codes and scales and their axis, and its
    function. No input is near a tie between codes."""
    steps = np.float32(RANDOM.integers(-150, 150, (2, 16, 4, 4)) + 0.25) * 2 / 127
    weights = np.float32(RANDOM.integers(-127, 128, (8, 16)))
    scales = RANDOM.uniform(0.5, 1, 8).astype("f")

    def conv(x, w):
        return np.einsum("nchw,kc->nkhw", x, w[..., 0, 0])

    def dense(x, w):
        return x.reshape(len(x), -1) @ w

    yield "conv2d", ("Input", "Filter", "Output"), steps, weights[..., None, None], scales, 0, conv
    yield "mul", ("X", "Y", "Out"), steps[0], weights.T.copy(), scales, 1, dense


def along(scales, axis, like):
    return np.moveaxis(scales.reshape(-1, *[1] * (like.ndim - 1)), 0, axis)


@case()
def quantized_with_linear_pairs(c):
    two = np.float32([2])
    for kind, (first, second, result), x, codes, scales, axis, function in layers():
        name = linear(c, "quantize_linear", x, two, x.shape)
        slots = {first: linear(c, "dequantize_linear", name, two, x.shape)}
        slots[second] = linear(c, "dequantize_linear", Weight(codes), scales, codes.shape, axis)
        y = function(
            codes_of(x, 2, lowest=-128) * 2 / 127, codes * along(scales, axis, codes) / 127
        )
        c.add(kind, slots, {result: y})


@case()
def quantized_and_frozen(c):
    two = Weight(np.float32([2]))
    for layer, by_channel in product(layers(), [False, True]):
        kind, (first, second, result), x, codes, scales, axis, function = layer
        quantizer = "fake_quantize_moving_average_abs_max"
        results = {"Out": (name := c.program.variable(x.shape)), "OutScale": c.give(None)}
        c.program.assign(quantizer, {"X": c.take(x), "InScale": c.take(two)}, results, is_test=True)
        y = function(codes_of(x, 2), codes) * 2 / 127**2
        name = c.step(kind, {first: name, second: Weight(codes)}, y.shape, "float32", result)
        if by_channel:
            slots = {"X": name, "Scales": [Weight(scales), two]}
            results = {"Out": y * along(scales, 1, y)}
            settings = {"quant_bits": [8, 8], "quant_axis": axis}
            c.add("fake_channel_wise_dequantize_max_abs", slots, results, **settings)
        else:
            slots = {"X": name, "Scale": two}
            c.add("fake_dequantize_max_abs", slots, {"Out": y / 2}, max_range=127.0**2 * 2)


@case()
def quantized_and_back(c):
    x, two = normal(5, 6), np.float32([2])
    scales, most = abs(x).max(0), abs(x).max()[None]
    name = c.take(x)
    results = {"Out": codes_of(x, most) * most / 127, "OutScale": most}
    c.add("fake_quantize_dequantize_abs_max", {"X": name}, results)
    c.add(
        "fake_quantize_abs_max", {"X": name}, results | {"Out": codes_of(x, most, 7)}, bit_length=4
    )
    results = {"Out": codes_of(x, scales) * scales / 127, "OutScale": scales}
    c.add("fake_channel_wise_quantize_dequantize_abs_max", {"X": name}, results, quant_axis=1)
    results = {"Out": codes_of(x, 2) * 2 / 127, "OutScale": None}
    slots = {"X": name, "InScale": Weight(two)}
    c.add("fake_quantize_dequantize_moving_average_abs_max", slots, results, is_test=True)
    c.expect(linear(c, "quantize_linear", name, two, x.shape, only_observer=True), x)
    c.expect(linear(c, "dequantize_linear", name, scales, x.shape, 1), x * scales / 127)
    wide = linear(c, "quantize_linear", name, two, x.shape, bit_length=12)
    c.expect(wide, codes_of(x, 2, 2047, -2048))
