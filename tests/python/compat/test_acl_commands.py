"""Models that an atc command stands for: shapes, presets, types and AIPP."""

import ctypes as C

import numpy as np
import onnx
import pytest
from ascendcl import SIZE, Dims, Error, Model, call, ints
from onnx import TensorProto, helper

RANDOM = np.random.default_rng(0)
MATRIX = np.array([[256, 0, 359], [256, -88, -183], [256, 454, 0]])
FROM_YUV = "csc_switch : true input_bias_1: 128 input_bias_2 :128\n" + "\n".join(
    f"matrix_r{row}c{column} : {value}" for (row, column), value in np.ndenumerate(MATRIX)
)
NORMALIZED = "mean_chn_0: 104 min_chn_1: 0.5 var_reci_chn_2: 0.25"


@pytest.fixture(scope="module", autouse=True)
def device():
    call("aclrtSetDevice", 0)
    yield
    call("aclrtResetDevice", 0)


@pytest.fixture
def load(tmp_path):
    """The model negates its first input."""

    def load(options, aipp=None, shapes=(["n", 3, "h", "w"],), saved=str.encode):
        ports = [
            helper.make_tensor_value_info(n, TensorProto.FLOAT, s)
            for n, s in zip("xz", shapes, strict=False)
        ]
        output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
        graph = helper.make_graph(
            [helper.make_node("Neg", ["x"], ["y"])], "negation", ports, [output]
        )
        onnx.save(helper.make_model(graph), tmp_path / "a net.onnx")
        if aipp is not None:
            text = f"# for tests\naipp_op {{\n aipp_mode : static # the only one\n {aipp}\n}}\n"
            (tmp_path / "aipp.cfg").write_bytes(saved(text))
            options += " --insert_op_conf ./aipp.cfg"
        text = f"#!/bin/sh\natc --model='a net.onnx' --framework=5 \\\n  --log=error {options}\n"
        (tmp_path / "net.om").write_bytes(saved(text))
        return Model(tmp_path / "net.om")

    return load


def pixels(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def from_nv12(data, swaps=False):
    batch, height, width = len(data), data.shape[1] * 2 // 3, data.shape[2]
    pairs = data[:, height:].reshape(batch, -1, width // 2, 2)[..., :: -1 if swaps else 1]
    yuv = np.concatenate([data[:, :height, :, None], pairs.repeat(2, 1).repeat(2, 2)], -1)
    return ((yuv - [0, 128, 128]) @ MATRIX.T >> 8).clip(0, 255)


def normalized(image):
    return ((image - [104, 0.5, 0]) * [1, 1, 0.25]).transpose(0, 3, 1, 2)


def on_windows(text):
    return ("\ufeff" + text.replace("\n", "\r\n")).encode()


@pytest.mark.parametrize("saved", [str.encode, on_windows])
def test_nv12_feeds_a_model(load, saved):
    aipp = f"input_format: YUV420SP_U8 src_image_size_w: 12 {FROM_YUV} {NORMALIZED}"
    model, data = load('--input_shape="x:2,3,8,12"', aipp, saved=saved), pixels(2, 12, 12)
    assert model.sizes("Input") == [data.nbytes]
    assert (model.dims("InputDims"), model.dims("InputDimsV2")) == ([2, 8, 12, 3], [2, 12, 12, 1])
    assert (model.run(data) == -normalized(from_nv12(data))).all()


def test_a_crop_a_swap_and_padding(load):
    aipp = f"""input_format: YUV420SP_U8 src_image_size_w: 16 src_image_size_h: 10 {FROM_YUV}
        crop: true load_start_pos_w: 4 load_start_pos_h: 2 rbuv_swap_switch: true {NORMALIZED}
        padding: true top_padding_size: 1 right_padding_size: 2 padding_value: 7"""
    data = pixels(1, 15, 16)
    cropped = normalized(from_nv12(data, swaps=True)[:, 2:8, 4:10])
    expected = np.pad(cropped, [(0, 0), (0, 0), (1, 0), (0, 2)], constant_values=7)
    assert (load("", aipp, [[1, 3, 7, 8]]).run(data) == -expected).all()


@pytest.mark.parametrize(
    ("aipp", "count", "order"),
    [
        ("input_format: RGB888_U8", 3, [0, 1, 2]),
        ("input_format: RGB888_U8 rbuv_swap_switch: true", 3, [2, 1, 0]),
        ("input_format: XRGB8888_U8 ax_swap_switch: true", 4, [1, 2, 3]),
        ("input_format: XRGB8888_U8 ax_swap_switch: true rbuv_swap_switch: true", 4, [3, 2, 1]),
        ("input_format: YUV400_U8", 1, [0]),
    ],
)
def test_packed_pixels_for_a_model_with_channels_last(load, aipp, count, order):
    data = pixels(1, 5, 6, count)
    model = load("--input_format=NHWC", aipp, [[1, 5, 6, len(order)]])
    assert (model.run(data) == -data[..., order].astype(int)).all()


def test_half_precision_in_and_out_from_memory(load, tmp_path, monkeypatch):
    load("--input_shape=x:1,3,2,2 --input_fp16_nodes=x --output_type=FP16")
    monkeypatch.chdir(tmp_path)
    model, data = Model((tmp_path / "net.om").read_bytes()), np.arange(12, dtype=np.float16)
    assert model.sizes("Input") == model.sizes("Output") == [24]
    assert model.run(data).tobytes() == (-data).tobytes()


@pytest.mark.parametrize(
    "options",
    [
        "--input_shape_range='x:[1,3,2,2]' --output_type=y:0:FP16 --out_nodes=y:0",
        '--input_shape="x:1,3,\\\n2,2" --output_type FP16 > atc.log 2>&1',
    ],
)
@pytest.mark.parametrize("program", ["atc", "/opt/toolkit/bin/atc"])
def test_commands_as_scripts_have_them(load, options, program):
    model = load(options, saved=lambda text: on_windows(text.replace("atc ", f"{program} ")))
    assert (model.sizes("Input"), model.sizes("Output")) == ([48], [24])


def test_shapes_that_do_not_fit_fail_the_load(tmp_path):
    text = "g (float[n,k] x) => (float[n,1] y) <float[2,1] w = {1,2}> { y = MatMul(x, w) }"
    onnx.save(helper.make_model(onnx.parser.parse_graph(text)), tmp_path / "net.onnx")
    (tmp_path / "net.om").write_text("atc --model=net.onnx --input_shape=x:1,3")
    with pytest.raises(Error, match="shapes do not fit the model"):
        Model(tmp_path / "net.om")


def test_batch_presets(load):
    model = load('--input_shape="x:-1,3,2,2" --dynamic_batch_size="1,4,2"', shapes=[[1, 3, 2, 2]])
    data, index, listed = RANDOM.random((4, 3, 2, 2), np.float32), SIZE(), ints([0] * 129)
    call("aclmdlGetInputIndexByName", model.desc, b"ascend_mbatch_shape_data", C.byref(index))
    call("aclmdlGetDynamicBatch", model.desc, listed)
    assert (index.value, listed[:4], model.sizes("Output")) == (1, [3, 1, 4, 2], [data.nbytes])
    assert model.dims("InputDims") == model.dims("OutputDims") == [-1, 3, 2, 2]
    assert (model.run(data) == -data).all()

    def choice(batch):
        return lambda dataset: call(
            "aclmdlSetDynamicBatchSize", model.id, dataset, index, SIZE(batch)
        )

    assert np.array_equal(model.run(data, choose=choice(2)), -data[:2])
    with pytest.raises(Error, match="none of the model's presets") as failure:
        model.run(data, choose=choice(3))
    assert failure.value.code == 145013


def test_picture_presets_with_aipp(load):
    options = '--input_shape="x:1,3,-1,-1" --dynamic_image_size="4,6;8,10"'
    model, listed = (
        load(options, f"input_format: YUV420SP_U8 {FROM_YUV} {NORMALIZED}"),
        ints([0] * 257),
    )
    call("aclmdlGetDynamicHW", model.desc, SIZE(-1), listed)
    assert (listed[:5], model.sizes("Input")[0]) == ([2, 4, 6, 8, 10], 120)
    for height, width in (4, 6), (8, 10):
        data, size = pixels(1, height * 3 // 2, width), (SIZE(1), SIZE(height), SIZE(width))
        result = model.run(
            data, choose=lambda d, size=size: call("aclmdlSetDynamicHWSize", model.id, d, *size)
        )
        assert np.array_equal(result, -normalized(from_nv12(data)))


def test_presets_of_any_sizes_go_in_the_order_of_the_list(load):
    model = load('--input_shape="z:-1;x:2,-1" --dynamic_dims="1,3;5,4"', shapes=[[2, "a"], ["b"]])
    listed, count, data = (Dims * 2)(), SIZE(), np.arange(6, dtype=np.float32)
    call("aclmdlGetInputDynamicGearCount", model.desc, SIZE(-1), C.byref(count))
    call("aclmdlGetInputDynamicDims", model.desc, SIZE(-1), listed, count)
    assert [each.dims[: each.count] for each in listed] == [[2, 3, 1], [2, 4, 5]]
    result = model.run(
        data, choose=lambda d: call("aclmdlSetInputDynamicDims", model.id, d, SIZE(2), listed)
    )
    assert np.array_equal(result, -data.reshape(2, 3))


FIXED, RGB = "--input_shape=x:1,3,4,4", "input_format: RGB888_U8"


@pytest.mark.parametrize(
    ("options", "aipp", "words"),
    [
        ("--input_shape=pixels:1,3", None, '"pixels", which is no input'),
        ("--input_shape=x:1,,3", None, "takes a list such as"),
        ("--input_shape=x:1, 3", None, 'net.om, line 3: "3" is no option'),
        ("--input_shape='x:1", None, "quote is not closed"),
        ("--out_nodes=Neg:0", None, "--out_nodes is not supported"),
        ("--log --input_shape=x:1", None, "--log has no value"),
        (f"{FIXED} --output_type=y:0:FP16;z:0:FP16", None, "all the outputs one type"),
        ("--log", None, "--log has no value"),
        (f"{FIXED} --dynamic_batch_size=1,2", None, "0 size"),
        ("--input_shape=x:-1,3,4,4 --dynamic_batch_size=1,x", None, 'the preset "x"'),
        ("--input_shape=x:-1,3,4,4 --dynamic_batch_size=1 --dynamic_dims=2", None, "exclude"),
        (f"{FIXED} --output_type=BF16", None, "BF16"),
        (f"{FIXED} --insert_op_conf=none.cfg", None, "none.cfg"),
        (FIXED, "", "no input_format"),
        (FIXED, "input_format: NV12", "aipp.cfg, line 4: the input_format"),
        (FIXED, f"{RGB} aipp_mode: dynamic", "only the aipp_mode static"),
        (FIXED, f"{RGB}\n\nmean_chn_4: 1", 'line 6: "mean_chn_4" is no setting'),
        (FIXED, f"{RGB} resize: true", '"resize" is no setting'),
        (FIXED, f"{RGB} mean_chn_0: high", 'cannot be "high"'),
        (FIXED, f"{RGB} crop_size_w: -1", "cannot be -1"),
        (FIXED, f"{RGB} src_image_size_w: 5", "width is 5, and the model takes 4 with no crop"),
        (FIXED, f"{RGB} crop: true load_start_pos_h: 1", "from the crop's start"),
        (FIXED, f"{RGB} related_input_rank: 1", "an input that the model lacks"),
        (FIXED, "input_format: YUV400_U8", "3 channels, and the picture has 1"),
        ("--input_shape=x:1,3,5,4", "input_format: YUV420SP_U8", "must be even"),
    ],
)
def test_a_wrong_command_is_refused_with_its_cause(load, options, aipp, words):
    with pytest.raises(Error, match=words):
        load(options, aipp)
