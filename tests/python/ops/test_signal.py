"""Fourier transforms, windows, mel filters and GroupedMatMul."""

import numpy as np
import pytest
from graphs import assert_close
from one_node import (
    check,
    check_spoiled_inputs_run_or_are_refused,
    check_types_and_threads_agree,
    noise,
    refused,
    run,
    run_reference,
)
from onnx import TensorProto

i64, f32 = np.int64, np.float32


def as_complex(x):
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def as_pairs(x):
    return np.stack([x.real, x.imag], -1)


@pytest.mark.parametrize("inverse", [0, 1])
def test_dft_of_any_length_has_double_precision(inverse):
    for length in [*range(1, 42), 74, 400, 512, 961, 1009, 100_003]:
        x = noise(1, length, 2, dtype=np.float64)
        expected = (np.fft.ifft if inverse else np.fft.fft)(as_complex(x))
        assert_close(run("DFT", x, inverse=inverse)[0], as_pairs(expected), 1e-14)


@pytest.mark.parametrize("length", [1, 4, 7, 12, 37])
@pytest.mark.parametrize("axis", [0, 1, -2])
def test_one_sided_dft_pads_or_cuts_any_axis(length, axis):
    x = noise(5, 6, 3, 2, dtype=np.float64)
    arguments, along = (i64(length), i64(axis)), axis % 4
    (spectrum,) = run("DFT", x[..., :1].copy(), *arguments, onesided=1)
    assert_close(spectrum, as_pairs(np.fft.rfft(x[..., 0], length, along)), 1e-14)
    (signal,) = run("DFT", x, *arguments, onesided=1, inverse=1)
    assert_close(signal, np.fft.irfft(as_complex(x), length, along)[..., None], 1e-14)


@pytest.mark.parametrize("opset", [17, 20])
def test_each_opset_of_dft_has_its_own_default_axis(opset):
    check("DFT", noise(2, 4, 8, 2), opset=opset)


def test_empty_signals_give_empty_or_zero_spectra():
    assert run("DFT", noise(0, 4, 1))[0].shape == (0, 4, 2)
    assert run("DFT", noise(2, 0, 1))[0].shape == (2, 0, 2)
    assert_close(run("DFT", noise(2, 0, 1), i64(3))[0], np.zeros((2, 3, 2), f32))
    assert run("STFT", noise(0, 8, 1), i64(2), None, i64(4))[0].shape == (0, 3, 3, 2)


@pytest.mark.parametrize(("parts", "onesided"), [(1, 1), (1, 0), (2, 0)])
def test_stft_matches_the_reference(parts, onesided):
    for rest in [(noise(10),), (None, i64(37)), ()]:
        check("STFT", noise(2, 50, parts), i64(3), *rest, onesided=onesided, oracle=run_reference)


def test_stft_takes_a_real_signal_without_its_last_axis():
    check("STFT", noise(2, 50), i64(4), noise(16), i64(16))


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_windows_match_onnxruntime(op):
    for periodic in (0, 1):
        check(op, np.int32(33), periodic=periodic)
        check(op, i64(400), periodic=periodic, output_datatype=TensorProto.DOUBLE)
    assert run(op, i64(0))[0].shape == (0,)
    assert run(op, i64(1), periodic=0)[0].tolist() == [1]


@pytest.mark.parametrize("sizes", [(80, 400, 16000, 0, 8000), (13, 511, 44100, 300, 9000)])
def test_mel_filters_match_onnxruntime(sizes):
    check("MelWeightMatrix", *map(i64, sizes[:3]), *map(f32, sizes[3:]))


@pytest.mark.parametrize("transpose", [0, 1])
@pytest.mark.parametrize("k", [0, 5, 37])
def test_grouped_matmul_uses_each_selected_group(transpose, k):
    x, weights, bias = noise(21, k), noise(4, k, 70), noise(4, 70)
    groups = np.random.default_rng(0).integers(0, 4, (21, 2), np.int32)
    expected = np.einsum("mk,mskn->msn", x, weights[groups]) + bias[groups]
    stored = weights.transpose(0, 2, 1).copy() if transpose else weights
    (actual,) = run("GroupedMatMul", x, stored, groups, bias, transB=transpose, opset=29)
    assert_close(actual, expected)


def test_bad_arguments_are_named():
    refused("last axis of 1", "DFT", noise(2, 4, 3))
    refused("real and imaginary", "DFT", noise(2, 4, 2), None, i64(-1))
    refused("dft_length, 0", "DFT", noise(2, 4, 2), i64(0))
    refused("needs a real", "DFT", noise(2, 4, 2), onesided=1)
    refused("frame_step, 0", "STFT", noise(1, 8, 1), i64(0))
    refused("cannot be cut", "STFT", noise(1, 8, 1), i64(1), noise(9))
    refused("window must be", "STFT", noise(1, 8, 1), i64(1), noise(4), i64(5))
    refused("not supported", "HannWindow", i64(4), output_datatype=TensorProto.STRING)
    refused("half of the", "MelWeightMatrix", i64(8), i64(16), i64(8000), f32(0), f32(9000))
    for group in (-1, 2):
        inputs = noise(1, 3), noise(2, 3, 4), i64([[group]])
        refused("out of range for 2 groups", "GroupedMatMul", *inputs, opset=29)


CASES = [
    ("DFT", [noise(90, 74, 2), np.array(74), np.array(1)], {}),
    ("STFT", [noise(2, 900, 1), np.array(5), noise(20), np.array(20)], {}),
    (
        "GroupedMatMul",
        [noise(20, 9), noise(3, 9, 70), np.arange(40).reshape(20, 2) % 3, noise(3, 70)],
        {"opset": 29},
    ),
]
GENERATORS = [
    ("HannWindow", [np.array(8)], {}),
    ("MelWeightMatrix", [*map(np.array, (8, 16, 8000, f32(0), f32(4000)))], {}),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_types_and_threads_agree(case):
    check_types_and_threads_agree(*case)


@pytest.mark.parametrize("case", CASES + GENERATORS, ids=lambda case: case[0])
def test_spoiled_inputs_run_or_are_refused(case):
    check_spoiled_inputs_run_or_are_refused(*case)
