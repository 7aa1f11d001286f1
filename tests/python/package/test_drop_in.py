"""ferrule.onnxruntime against the real one, and the onnx.backend interface."""

import ferrule.onnx_backend
import ferrule.onnxruntime
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from samples import scaling


def application(ort, source):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(
        source, sess_options=options, providers=[("CPUExecutionProvider", {})]
    )
    meta, feeds = session.get_modelmeta(), {"x": np.float32([[1, 2, 3]])}
    results = session.run(None, feeds) + session.run(["z", "y"], feeds, ort.RunOptions())
    results += session.run([], {"x": [[4, 5, 6]]})
    return (
        [
            (port.name, port.type, port.shape)
            for port in session.get_inputs() + session.get_outputs()
        ],
        (meta.producer_name, meta.graph_name, meta.version, meta.custom_metadata_map),
        [(type(each), each.dtype, each.flags.writeable, each.tolist()) for each in results],
        session.get_providers(),
        "CPUExecutionProvider" in ort.get_available_providers(),
    )


def test_changing_the_import_changes_nothing_else(tmp_path):
    model = onnx.load_from_string(scaling())
    for port in [*model.graph.input, *model.graph.output]:
        port.CopyFrom(helper.make_tensor_value_info(port.name, onnx.TensorProto.FLOAT, ["n", 3]))
    model.producer_name, model.model_version = "tests", 3
    helper.set_model_props(model, {"character": "a\né"})
    onnx.save(model, tmp_path / "m.onnx")
    for source in (tmp_path / "m.onnx", str(tmp_path / "m.onnx"), model.SerializeToString()):
        assert application(ferrule.onnxruntime, source) == application(onnxruntime, source)


def test_a_provider_that_cannot_be_had_is_a_warning():
    providers = ["CoreMLExecutionProvider", ("CUDAExecutionProvider", {"device_id": 63})]
    with pytest.warns(UserWarning) as warnings:
        session = ferrule.onnxruntime.InferenceSession(scaling(), providers=providers)
    assert [str(each.message).split()[0] for each in warnings] == [providers[0], providers[1][0]]
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_changing_providers_never_undoes_a_reload():
    session = ferrule.onnxruntime.InferenceSession(scaling())
    session.set_providers(["CPUExecutionProvider"])
    session.model.reload(scaling(3.0))
    with pytest.raises(ferrule.Error, match="undo a reload"):
        session.set_providers(["CPUExecutionProvider"])
    assert session.run(["y"], {"x": [1]})[0].tolist() == [3]


def test_the_backend_runs_models_and_single_nodes():
    x = np.float32([1, -2])
    assert ferrule.onnx_backend.run_model(onnx.load_from_string(scaling()), [x])["z"].tolist() == [
        -1,
        2,
    ]
    (clipped,) = ferrule.onnx_backend.run_node(
        helper.make_node("Clip", ["x", "", "top"], ["y"]), [x, np.float32(0)]
    )
    assert clipped.tolist() == [0, -2]
    assert ferrule.onnx_backend.supports_device("CPU")


def test_only_the_first_releases_options_may_be_given_by_position():
    ort = ferrule.onnxruntime
    for kind, count in (ort.SessionOptions, 13), (ort.RunOptions, 4):
        assert kind(*range(count)).logid == count - 1
        with pytest.raises(TypeError, match="positional"):
            kind(*range(count + 1))
    assert ort.RunOptions(only_execute_path_to_fetches=True).only_execute_path_to_fetches
