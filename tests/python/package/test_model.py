"""Model and Predictor."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ferrule
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from samples import endless, identity, interpret, scaling

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_a_run_takes_a_dict_a_lone_value_or_a_list_and_gives_tensors_by_name(tmp_path):
    path = tmp_path / "modèle 1.onnx"
    path.write_bytes(scaling())
    for source in (path, str(path), scaling(), bytearray(scaling())):
        with ferrule.Model(source, device="cpu", threads=2, precision="fp32") as model:
            for inputs in ({"x": X}, X, ferrule.tensor(X), {"x": X.astype(int).tolist()}):
                results = model.run(inputs)
                assert list(results) == ["y", "z"]
                np.testing.assert_array_equal(results["y"].numpy(), 2 * X, strict=True)
            assert list(model.run(X, ["z"])) == list(model.run(X, "z")) == ["z"]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda m: m.run({"pixels": X}), ValueError, "no input 'pixels'. It has \\('x',\\)"),
        (lambda m: m.run({"x": X, "extra": X}), ValueError, "no input 'extra'"),
        (lambda m: m.run({}), ValueError, "'x' is missing"),
        (lambda m: m.run(X, ["w"]), ValueError, "no output 'w'"),
        (lambda m: m.run(X.astype(float)), ValueError, "expected float32, got float64"),
        (lambda m: m.run({"x": object()}), ValueError, "not object"),
        (lambda m: m.reload("none.onnx"), OSError, "none.onnx: No such file"),
        (lambda m: m.reload(scaling()[:40]), ferrule.BadModelError, "truncated"),
        (lambda m: ferrule.Model(scaling(), "tpu"), ValueError, 'no device "tpu"'),
        (lambda m: ferrule.Model(scaling(), precision="fp7"), ValueError, "fp7"),
        (lambda m: ferrule.Model(scaling(), memory_limit=100), MemoryError, "memory limit"),
    ],
)
def test_an_error_carries_the_cause_and_the_model_serves_on(call, kind, message):
    model = ferrule.Model(scaling())
    with pytest.raises(kind, match=message) as failure:
        call(model)
    assert isinstance(failure.value, ferrule.Error)
    assert model.run(X)["y"].tolist() == (2 * X).tolist()


def test_a_predictor_says_when_it_is_closed():
    with ferrule.Model(scaling()).predictor() as predictor:
        assert not predictor.closed
    assert predictor.closed


def test_a_model_describes_itself():
    proto = onnx.load_from_string(scaling())
    proto.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", 1, ["batch", None, 3]))
    proto.producer_name, proto.doc_string, proto.model_version = "tests", "é", 7
    helper.set_model_props(proto, {"labels": "猫\n\0dog", "": ""})
    model = ferrule.Model(proto.SerializeToString())
    assert model.inputs == [ferrule.ValueInfo("x", "float32", ("batch", None, 3), "dense", False)]
    assert vars(model.metadata) == {
        "producer": "tests",
        "graph_name": proto.graph.name,
        "domain": "",
        "description": "é",
        "declared_version": 7,
        "opset": 21,
        "properties": {"labels": "猫\n\0dog", "": ""},
        "format": "onnx",
        "graph_description": "",
    }
    assert (model.version, model.device) == (1, "cpu")


def test_strings_sequences_and_absent_values_go_through():
    words = [["猫", ""], ["a\0b", "é"]]
    for given in (words, np.array(words), np.array(words, object)):
        assert ferrule.Model(identity(TensorProto.STRING)).run(given)["y"].tolist() == words
    floats = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    model = ferrule.Model(identity(declared=helper.make_sequence_type_proto(floats)))
    assert [item.tolist() for item in model.run([X, [1]])["y"]] == [X.tolist(), [1.0]]
    model = ferrule.Model(identity(declared=helper.make_optional_type_proto(floats)))
    assert model.run({}) == model.run({"x": None}) == {"y": None}


def test_a_list_that_does_not_fit_the_input_is_refused():
    with pytest.raises(ferrule.Error, match="do not fit int8"):
        ferrule.Model(identity(TensorProto.INT8)).run([1.5, 300])


def test_one_model_serves_many_threads_through_reloads():
    model, done = ferrule.Model(scaling(1.0)), threading.Event()

    def serve(predictor):
        while not done.is_set():
            answer = (predictor or model).run(np.ones(5000, np.float32))["y"].numpy()
            assert (answer == (predictor.version if predictor else answer[0])).all()

    with ThreadPoolExecutor(8) as pool:
        servers = [
            pool.submit(serve, index % 2 and model.predictor().clone()) for index in range(8)
        ]
        for version in range(2, 60):
            model.reload(scaling(float(version)))
        done.set()
    assert [server.result() for server in servers] == [None] * 8
    assert model.version == model.run(1)["y"].item() == 59


def test_a_run_lets_go_of_the_gil_and_ends_by_timeout_or_cancel():
    model = ferrule.Model(endless())
    with pytest.raises(TimeoutError):
        model.run(X, timeout=0.01)
    predictor = model.predictor()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(predictor.run, X)
        model.close()
        while not running.done():
            predictor.cancel()
            time.sleep(0.001)
    assert isinstance(running.exception(), ferrule.CancelledError)


def test_ctrl_c_stops_a_long_run_and_the_model_goes_on():
    script = """
        import os, samples, signal, threading
        model = ferrule.Model(samples.endless())
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        try:
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            model.run(1)
        except KeyboardInterrupt:
            print("interrupted")
        try:
            model.run(1, timeout=0.05)
        except ferrule.DeadlineError:
            print("went on")
    """
    assert interpret(script) == "interrupted\nwent on\n"


def test_closing_is_final_and_harmless_and_a_view_outlives_all():
    gc.collect()
    handles = ferrule.live_handles()
    with ferrule.Model(scaling(), threads=2) as model, model.predictor() as predictor:
        view = predictor.run(np.tile(X, 100000))["y"].numpy()[:, 1:3]
        model.run(X)
    for closed in (model, predictor):
        closed.close()
        with pytest.raises(ferrule.ClosedError):
            closed.run(X)
    assert model.closed and ferrule.live_handles() == handles + 1
    del model, predictor, closed
    assert view.tolist() == [[2, 4], [8, 10]]
    del view
    assert ferrule.live_handles() == handles
