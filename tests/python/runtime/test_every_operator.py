"""What must hold for every operator, tried on the models of the onnx package's node tests."""

import subprocess
import warnings

import ferrule
import numpy as np
import onnx
import pytest
from capi import BUILD, ROOT
from faults import check_each_allocation_may_fail
from onnx.reference import ReferenceEvaluator
from test_onnx_suite import CASES, FAILURES, as_value, compare, operators


def by_operator():
    """Up to four cases of each operator that is supported."""
    groups = {}
    for case in CASES.values():
        graph = case.model.graph
        listed = FAILURES.keys() & set(operators(graph))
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


def feeds_of(case):
    return {
        port.name: as_value(value)
        for port, value in zip(case.model.graph.input, case.data_sets[0][0], strict=True)
    }


def shrunk_inputs(case):
    """The inputs that are shaped like the first, with each axis emptied in turn, and as scalars."""
    feeds = feeds_of(case)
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


# Inputs that the standard forbids, for which NumPy's leniency gives the reference an answer.
NEED_AXES = """ArgMax ArgMin BatchNormalization CenterCropPad CumProd CumSum Flatten
    GlobalAveragePool GlobalLpPool GlobalMaxPool InstanceNormalization LayerNormalization
    LpNormalization MatMul OneHot PRelu Resize RMSNormalization Softmax Tile""".split()
NO_LONGER_FIT = """AffineGrid Conv FlexAttention GroupedMatMul InstanceNormalization LinearAttention
    NonMaxSuppression QLinearConv QuantizeLinear ScatterND Split SplitToSequence""".split()


@pytest.mark.parametrize("operator", GROUPS)
def test_empty_and_scalar_tensors_give_the_standards_answer_or_a_reason(operator):
    for case in GROUPS[operator]:
        proto = without_shapes(case)
        model = ferrule.Model(proto.SerializeToString())
        for feeds in shrunk_inputs(case):
            answer = reference_answer(proto, feeds)
            try:
                results = list(model.run(feeds).values())
            except (ferrule.InvalidArgumentError, ferrule.UnsupportedError) as error:
                is_scalar = next(iter(feeds.values())).ndim == 0
                assert operator in str(error)
                assert answer is None or operator in (NEED_AXES if is_scalar else NO_LONGER_FIT)
                continue
            for actual, expected in zip(results, answer or [], strict=False):
                if isinstance(actual, ferrule.Tensor):
                    compare(actual.numpy(), np.asarray(expected, actual.numpy().dtype), case)


@pytest.mark.parametrize("operator", GROUPS)
def test_each_allocation_may_fail(operator):
    """The cases take turns: with all inputs at run time, and with weights for all but the first."""
    cases = GROUPS[operator]
    for turn in range(max(len(cases), 2)):
        case = cases[turn % len(cases)]
        model, feeds = without_shapes(case), feeds_of(case)
        for name, value in list(feeds.items())[1:] if turn % 2 else []:
            if isinstance(value, np.ndarray):
                model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        is_random = operator == "Bernoulli" or "training_dropout" in case.name
        check_each_allocation_may_fail(model, feeds, is_random=is_random)


def test_the_list_of_operators_is_current():
    assert (
        subprocess.check_output([BUILD / "list_operators"], text=True)
        == (ROOT / "docs/operators.md").read_text()
    )
