"""What the shim does that the real package does not, as checks for the shim's process."""

import gc
import importlib.util
import os
import pickle
import queue
import sys
from unittest import mock

import ferrule
import ferrule.onnxruntime
import numpy as np
import onnx
import onnxruntime as ort
from ort_programs import (
    FLOAT,
    STRING,
    Value,
    X,
    bound,
    filled,
    model,
    one,
    sentences_of,
    signs,
    tensor,
    weighted,
)
from pytest import raises, warns

errors = ort.capi.onnxruntime_pybind11_state


def both_names_give_the_same_objects(_):
    assert all(getattr(ort, name) is getattr(ferrule.onnxruntime, name) for name in ort.__all__)
    assert errors.Fail is ferrule.onnxruntime.capi.onnxruntime_pybind11_state.Fail
    assert ort.get_build_info().startswith(f"Ferrule {ferrule.__version__}")
    assert isinstance(signs().model, ferrule.Model)


def an_error_is_ferrules_too_and_survives_pickling(_):
    stopped = filled(ort.RunOptions(), terminate=True)
    for mistake, kind, own in [
        (
            lambda: signs().run(None, {"x": X.T}),
            errors.InvalidArgument,
            ferrule.InvalidArgumentError,
        ),
        (lambda: signs().run(None, {"x": X}, stopped), errors.Fail, ferrule.CancelledError),
        (lambda: ort.InferenceSession(b"text"), errors.InvalidProtobuf, ferrule.BadModelError),
        (lambda: ort.InferenceSession(""), errors.NoSuchFile, ferrule.FileError),
        (
            lambda: one("Unheard", tensor(FLOAT, None)),
            errors.NotImplemented,
            ferrule.UnsupportedError,
        ),
    ]:
        with raises(own) as caught:
            mistake()
        again = pickle.loads(pickle.dumps(caught.value))
        assert isinstance(again, kind) and str(again) == str(caught.value)


def the_tools_import_and_name_themselves_when_used(_):
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_dynamic
    from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config
    from onnxruntime.quantization.quant_utils import QuantType as Again
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference
    from onnxruntime.transformers import float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    class Derived(OnnxModel):
        other: OnnxModel | None

    class Reader(CalibrationDataReader):
        get_next = [None, {"x": X}].pop

    assert Again is QuantType and len(list(Reader())) == 1
    for use, name in [
        (quantize_dynamic, "quantization.quantize_dynamic"),
        (get_qnn_qdq_config, "quantization.execution_providers.qnn.get_qnn_qdq_config"),
        (SymbolicShapeInference.infer_shapes, "tools.symbolic_shape_infer.SymbolicShapeInference"),
        (float16.convert_float_to_float16, "transformers.float16.convert_float_to_float16"),
        (Derived, "transformers.onnx_model.OnnxModel"),
        (ort.SparseTensor.sparse_coo_from_numpy, "SparseTensor"),
    ]:
        with raises(NotImplementedError, match=f"onnxruntime.{name}.* is not implemented"):
            use("model.onnx")
    assert not importlib.util.find_spec("onnxruntime.training")
    assert not importlib.util.find_spec("json.quantization")


def a_binding_follows_its_inputs_to_another_shape(_):
    for session, first, second in [
        (one("Identity", tensor(FLOAT, None)), X, X.T),
        (one("Identity", tensor(STRING, None)), np.array(["a"]), np.array(["longer"])),
    ]:
        binding = bound(session, ("bind_cpu_input", "x", first), ("bind_output", "y"))
        (earlier,) = binding.get_outputs()
        binding.bind_cpu_input("x", second)
        session.run_with_iobinding(binding)
        assert earlier.numpy().tolist() == first.tolist()
        assert binding.copy_outputs_to_cpu()[0].tolist() == second.tolist()


def bad_bindings_are_errors_and_no_crash(_):
    frozen = Value.ortvalue_from_numpy(np.frombuffer(bytes(8), np.float32).reshape(1, 2))
    for step, words in [
        (("bind_input", "x", "cpu", 0, np.float32, [1, 2], 0), "NULL"),
        (("bind_input", "x", "cpu", 0, np.float32, [1] * 99, X.ctypes.data), "99"),
        (("bind_input", "x", "cpu", 0, STRING, [1], X.ctypes.data), "strings"),
        (("bind_input", "x", "cpu", 0, 999, [1], X.ctypes.data), "999"),
        (("bind_ortvalue_output", "y", frozen), "read-only"),
    ]:
        with raises(ferrule.Error, match=words):
            bound(signs(), ("bind_cpu_input", "x", X), step)


def values_run_as_vectors(_):
    feeds, fetches, place = errors.OrtValueVector(), errors.OrtValueVector(), np.zeros_like(X)
    feeds.push_back(X.__dlpack__(), False)
    fetches.push_back(Value.ortvalue_from_numpy(place))
    cpu = errors.OrtDevice(errors.OrtDevice.cpu(), errors.OrtDevice.default_memory(), 0)
    signs().run_with_ortvaluevector(None, ["x"], feeds, ["y", "z"], fetches, [cpu, cpu])
    assert place.tolist() == [[-1, 2]]
    assert [each.tolist() for each in fetches.to_dlpacks(ferrule.from_dlpack)][1] == [[1, 2]]


def nothing_outlives_its_last_user(_):
    def work():
        session = ort.InferenceSession(weighted(default=True))
        options, place = ort.RunOptions(), Value.ortvalue_from_numpy(X.copy())
        session.run(None, {"x": X, "w": [1, 2]}, options)
        bound(session, ("bind_cpu_input", "x", X), ("bind_ortvalue_output", "y", place))
        assert ferrule.live_handles() > before

    gc.collect()
    gc.disable()  # a cycle would keep a model's weights until the next collection
    before, references = ferrule.live_handles(), sys.getrefcount(X)
    try:
        work()
        assert (ferrule.live_handles(), sys.getrefcount(X)) == (before, references)
    finally:
        gc.enable()


def run_async_works_in_a_forked_child_and_reports_a_callbacks_error(_):
    session, calls = signs(), queue.Queue()
    with mock.patch("sys.excepthook", lambda kind, *_: calls.put(kind)):
        session.run_async(None, {"x": X}, lambda *_: 1 / 0, None)
        assert calls.get(timeout=60) is ZeroDivisionError
    if not (child := os.fork()):
        try:
            session.run_async(["y"], {"x": X}, lambda results, *_: calls.put(results), None)
            os._exit(int(calls.get(timeout=60)[0][0, 1]))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


def a_default_is_never_replaced_in_another_model(folder):
    feeds, path = {"x": X, "w": [1, 1]}, folder / "m.onnx"
    path.write_bytes(weighted(default=True))
    with mock.patch("ferrule.onnxruntime._loading._MOST_KEPT_BYTES", 0):
        session = ort.InferenceSession(path)
    path.write_bytes(weighted())
    with raises(errors.NoSuchFile, match="as it was at the load"):
        session.run(None, feeds)
    session = ort.InferenceSession(weighted(default=True))
    session.run(None, feeds)
    session.model.reload(weighted(default=True))
    with raises(ferrule.UnsupportedError, match="reloaded"):
        session.run(None, feeds)
    assert session.run(None, {"x": X})[0].tolist() == [[2, -6]]


def no_file_is_saved_that_would_not_load(folder):
    graph, source = onnx.load_from_string(weighted()), folder / "m.onnx"
    onnx.save(graph, source, save_as_external_data=True, location="w", size_threshold=0)
    (folder / "other").mkdir()
    for path in folder / "m.ort", folder / "other/m.onnx":
        with warns(UserWarning, match="Ferrule"):
            ort.InferenceSession(
                source, filled(ort.SessionOptions(), optimized_model_filepath=path)
            )
        assert not path.exists()
    options = ort.SessionOptions()
    options.add_external_initializers_from_files_in_memory(["../w"], [bytes(8)], [8])
    with raises(errors.InvalidArgument, match="outside"):
        ort.InferenceSession(source, options)


def the_thread_count_takes_effect(_):
    def threads_of(**settings):
        before = set(os.listdir("/proc/self/task"))
        session = one_large(filled(ort.SessionOptions(), **settings))
        session.run(None, {"x": np.ones((256, 256), np.float32)})
        return 1 + len(set(os.listdir("/proc/self/task")) - before)

    def one_large(options):
        node = onnx.helper.make_node("MatMul", ["x", "x"], ["y"])
        kind = tensor(FLOAT, None)
        return ort.InferenceSession(model([node], {"x": kind}, {"y": kind}), options)

    ort.set_global_thread_pool_sizes(4, 1)
    assert [threads_of(intra_op_num_threads=count) for count in (1, 3)] == [1, 3]
    assert threads_of(intra_op_num_threads=1, use_per_session_threads=False) == 4


def on_gpu(_):
    """Values stay in a GPU's memory from one run to the next."""
    cuda = "CUDAExecutionProvider"
    assert (ort.get_device(), ort.get_available_providers()[0]) == ("GPU", cuda)
    options = ort.SessionOptions()
    options.add_provider_for_devices(ort.get_ep_devices()[1:], {})
    session, given = signs(options), Value.ortvalue_from_numpy(X, "cuda", 0)
    assert session.get_provider_options()[cuda] == {"device_id": "0"}
    steps = ("bind_ortvalue_input", "x", given), ("bind_output", "y", "cuda"), ("bind_output", "z")
    y, z = bound(session, *steps).get_outputs()
    assert [each.device_name() for each in (given, y, z)] == ["cuda", "cuda", "cpu"]
    assert (y.numpy().tolist(), z.numpy().tolist()) == ([[-1, 2]], [[1, 2]])
    place = Value.ortvalue_from_shape_and_type([1, 2], np.float32, "cuda")
    where = "cuda", 0, np.float32, [1, 2]
    steps = (
        ("bind_input", "x", *where, y.data_ptr()),
        ("bind_output", "y", *where, place.data_ptr()),
    )
    binding = bound(session, *steps)
    y.update_inplace(3 * X)
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    assert place.numpy().tolist() == binding.copy_outputs_to_cpu()[0].tolist() == [[-3, 6]]
    with raises(ferrule.Error, match="not in the memory of cuda:0"):
        binding.bind_input("x", *where, X.ctypes.data)


def keep(promise, folder):
    """Some promises are only of errors, so a run follows to show who serves."""
    promise(folder)
    return signs().run(["y"], {"x": X})[0].tolist()


PROMISES = sentences_of(globals())
