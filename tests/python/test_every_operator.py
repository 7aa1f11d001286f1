"""What must hold for every operator, tried on the models of the onnx package's node tests."""

import ctypes
import subprocess
import warnings

import ferrule
import numpy as np
import onnx
import pytest
from capi import BUILD, ROOT
from onnx.reference import ReferenceEvaluator
from test_onnx_suite import CASES, FAILURES, as_value, operators


def by_operator():
    """Up to four cases of each operator that is supported."""
    groups = {}
    for case in CASES.values():
        graph = case.model.graph
        listed = FAILURES.keys() & set(operators(graph)) or case.name.startswith("test_not_")
        if len(graph.node) == 1 and not listed:
            groups.setdefault(graph.node[0].op_type, []).append(case)
    return {name: cases[:: len(cases) // 4 + 1] for name, cases in groups.items()}


GROUPS = by_operator()


def without_shapes(case):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for port in [*model.graph.input, *model.graph.output]:
        for declared in (port.type, port.type.optional_type.elem_type):
            if declared.HasField("tensor_type"):
                declared.tensor_type.ClearField("shape")
    return model


def shrunk_inputs(case):
    """The inputs that are shaped like the first, with each axis emptied in turn, and as scalars."""
    feeds = {
        port.name: as_value(value)
        for port, value in zip(case.model.graph.input, case.data_sets[0][0], strict=True)
    }
    first = next(iter(feeds.values()), None)
    if not isinstance(first, np.ndarray) or not first.size:
        return
    keys = [(slice(None),) * axis + (slice(0),) for axis in range(first.ndim)]
    for key in [*keys, (0,) * first.ndim + (...,)]:
        yield {
            name: value[key] if getattr(value, "shape", None) == first.shape else value
            for name, value in feeds.items()
        }


def reference_answer(model, feeds):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ReferenceEvaluator(model).run(None, feeds)
        except Exception:  # it has no checks of its own, and fails in whatever way NumPy does
            return None


@pytest.mark.parametrize("operator", GROUPS)
def test_empty_and_scalar_tensors_give_the_standards_answer_or_a_reason(operator):
    for case in GROUPS[operator]:
        proto = without_shapes(case)
        model = ferrule.Model(proto.SerializeToString())
        for feeds in shrunk_inputs(case):
            try:
                results = list(model.run(feeds).values())
            except (ferrule.InvalidArgumentError, ferrule.UnsupportedError) as error:
                assert operator in str(error)
                continue
            for actual, expected in zip(
                results, reference_answer(proto, feeds) or [], strict=False
            ):
                if isinstance(actual, ferrule.Tensor):
                    assert actual.shape == np.shape(expected)


@pytest.mark.parametrize("operator", GROUPS)
def test_each_allocation_may_fail(operator):
    lib, allocation, out_of_memory = ctypes.CDLL(BUILD / "libferrule_probed.so"), 1, 6
    lib.probe_disarm.restype = ctypes.c_bool
    handle, size = ctypes.c_uint64, ctypes.c_size_t

    def load_and_run(data, count):
        model, predictor, outputs = handle(), handle(), (handle * count)()
        status = (
            lib.frl_model_load_memory(handle(), data, size(len(data)), None, ctypes.byref(model))
            or lib.frl_predictor_create(model, ctypes.byref(predictor))
            or lib.frl_predictor_run(predictor, None, size(0), outputs, size(count))
        )
        for output in outputs:
            lib.frl_tensor_release(handle(output))
        lib.frl_predictor_release(predictor)
        lib.frl_model_release(model)
        return status

    for case in GROUPS[operator]:
        model, values = without_shapes(case), [as_value(value) for value in case.data_sets[0][0]]
        if not all(isinstance(value, np.ndarray) for value in values) or "training" in case.name:
            continue
        for port, value in zip(model.graph.input, values, strict=True):
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
        for skip in range(10_000):
            lib.probe_arm(allocation, ctypes.c_int64(skip), False)
            status = load_and_run(model.SerializeToString(), len(model.graph.output))
            fired = lib.probe_disarm()
            assert (status, lib.probe_live_blocks()) == (out_of_memory * fired, 0)
            if not fired:
                break


def test_the_list_of_operators_is_current():
    assert (
        subprocess.check_output([BUILD / "list_operators"], text=True)
        == (ROOT / "docs/operators.md").read_text()
    )
