"""Programs for whichever `onnxruntime` the process has. Both must return the same."""

import copy
import gc
import json
import pickle
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

FLOAT, STRING, INT64 = TensorProto.FLOAT, TensorProto.STRING, TensorProto.INT64
X = np.float32([[1, -2]])
Value = ort.OrtValue
tensor = helper.make_tensor_type_proto


def model(nodes, inputs, outputs, weights=(), opset=21):
    """`inputs` and `outputs` map names to types."""
    ports = [[helper.make_value_info(*port) for port in side.items()] for side in (inputs, outputs)]
    weights = [numpy_helper.from_array(array, name) for name, array in dict(weights).items()]
    graph = helper.make_graph(nodes, "graph", *ports, weights, doc_string="about the graph")
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def one(op, given, made=None, **attributes):
    inputs = given if isinstance(given, dict) else {"x": given}
    node = helper.make_node(op, list(inputs), ["y"], **attributes)
    return ort.InferenceSession(model([node], inputs, {"y": made or inputs["x"]}))


def signs(options=None):
    """y = -x, and z = |x|."""
    rows = tensor(FLOAT, ["n", 2])
    nodes = [helper.make_node("Neg", ["x"], ["y"]), helper.make_node("Abs", ["x"], ["z"])]
    return ort.InferenceSession(model(nodes, {"x": rows}, {"y": rows, "z": rows}), options)


def weighted(default=False):
    """y = x * w, where w may be an input with a default."""
    inputs = {"x": tensor(FLOAT, [1, 2])} | ({"w": tensor(FLOAT, [2])} if default else {})
    node = helper.make_node("Mul", ["x", "w"], ["y"])
    return model([node], inputs, {"y": inputs["x"]}, {"w": np.float32([2, 3])})


def filled(options, **values):
    for name, value in values.items():
        setattr(options, name, value)
    return options


def described(ports):
    return [(port.name, port.type, port.shape, str(port)) for port in ports]


def bound(session, *steps):
    binding = session.io_binding()
    for method, *arguments in steps:
        getattr(binding, method)(*arguments)
    session.run_with_iobinding(binding)
    return binding


def at(array):
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data


def options_have_the_same_attributes_and_defaults(_):
    sessions, runs = ort.SessionOptions(), ort.RunOptions()
    defaults = [
        (name, str(getattr(each, name)))
        for each in (sessions, runs)
        for name in dir(each)
        if not name.startswith("_") and not callable(getattr(each, name))
    ]
    sessions.add_session_config_entry("session.intra_op.allow_spinning", "0")
    sessions.add_free_dimension_override_by_name("n", 1)
    sessions.add_free_dimension_override_by_denotation("DATA_BATCH", 1)
    runs.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    session = signs(filled(sessions, intra_op_num_threads=-1))
    return (
        defaults,
        session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning"),
        runs.get_run_config_entry("memory.enable_memory_arena_shrinkage"),
        described(session.get_inputs() + session.get_outputs()),
        session.run(None, {"x": X}, runs),
        len({sessions, runs}),
    )


def enums_have_the_same_members(_):
    names = "GraphOptimizationLevel ExecutionMode ExecutionOrder OrtAllocatorType OrtMemType "
    names += "OrtDeviceMemoryType OrtDeviceVendorId OrtHardwareDeviceType OrtMemoryInfoDeviceType "
    kinds = [getattr(ort, name) for name in f"{names}OrtExecutionProviderDevicePolicy".split()]
    members = [(name, each.value) for kind in kinds for name, each in kind.__members__.items()]
    level = pickle.loads(pickle.dumps(ort.GraphOptimizationLevel.ORT_ENABLE_BASIC))
    session = signs(filled(ort.SessionOptions(), graph_optimization_level=level))
    return sorted(members), str(level), session.run([], {"x": X})


def the_submodules_share_the_packages_objects(_):
    import onnxruntime.backend
    from onnxruntime.capi import _pybind_state, build_and_package_info
    from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession, Session

    native, session = ort.capi.onnxruntime_pybind11_state, signs()
    errors = [
        name
        for name, kind in vars(native).items()
        if isinstance(kind, type) and issubclass(kind, Exception)
    ]
    return (
        (ort.__version__, ort.get_version_string(), build_and_package_info.package_name),
        (InferenceSession is ort.InferenceSession, isinstance(session, Session)),
        (_pybind_state.Fail is native.Fail, native.SessionOptions is ort.SessionOptions),
        sorted(errors),
        (
            ort.get_all_providers(),
            "CPUExecutionProvider" in _pybind_state.get_available_providers(),
        ),
        list(onnxruntime.backend.run(onnx.load_from_string(weighted()), X)),
    )


def types_and_shapes_are_spelled_alike(_):
    kinds = [tensor(number, ["n", None, -1, 2]) for number in [*range(1, 14), 16, 17, 18, 19, 20]]
    kinds += [tensor(FLOAT, None), tensor(FLOAT, [])]
    kinds += [helper.make_sequence_type_proto(tensor(INT64, [3]))]
    kinds += [helper.make_optional_type_proto(kind) for kind in (tensor(FLOAT, [2]), kinds[-1])]
    sessions = [one("Identity", kind) for kind in kinds]
    return [described(each.get_inputs()) for each in sessions], signs().run([], {"x": X})


def undeclared_output_shapes_are_inferred(_):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"]), helper.make_node("Shape", ["y"], ["z"])]
    outputs = {"y": tensor(FLOAT, None), "z": tensor(INT64, None)}
    source = model(nodes, {"x": tensor(FLOAT, ["n", 2])}, outputs, {"w": np.ones((2, 5), "f")})
    session = ort.InferenceSession(source)
    return described(session.get_outputs()), session.run(None, {"x": X})


def a_session_tells_its_metadata_and_source(folder):
    graph, path = onnx.load_from_string(weighted()), folder / "m.onnx"
    graph.producer_name, graph.domain, graph.doc_string, graph.model_version = "a", "b", "c", 3
    helper.set_model_props(graph, {"character": "a\né"})
    onnx.save(graph, path)
    cpu, seen = "CPUExecutionProvider", []
    for source, providers, settings in [
        (path, [(cpu, {"arena_extend_strategy": "kSameAsRequested"})], None),
        (str(path), (cpu,), [{}]),
        (graph.SerializeToString(), None, None),
    ]:
        session = ort.InferenceSession(source, providers=providers, provider_options=settings)
        session.disable_fallback()
        session.set_providers([cpu])
        meta = session.get_modelmeta()
        seen += [getattr(meta, name) for name in dir(meta) if not name.startswith("_")]
        seen += [session._model_path, session._model_bytes, session._providers]
        seen += [session.get_provider_options(), session.run(None, {"x": X})]
        seen += [[(info.name, info.device_id) for info in session.get_output_memory_infos()]]
    return seen


def inputs_come_as_lists_views_and_values(_):
    session, wide = signs(), np.arange(24, dtype=np.float32).reshape(6, 4)
    frozen = np.frombuffer(X.tobytes(), np.float32).reshape(1, 2)
    given = [[[1, 2]], [X[0]], wide[::-2, 1::2], wide[:2].T, wide[:0, :2], frozen]
    given += [np.broadcast_to(X, (3, 2)), Value.ortvalue_from_numpy(X), np.ma.array(X)]
    scalar = one("Add", {"x": tensor(FLOAT, [2]), "k": tensor(FLOAT, [])})
    return (
        [session.run(None, {"x": each}) for each in given],
        [session.run(names, {"x": X}) for names in (["z", "y"], ("y", "y"), {"z": 0}.keys(), [])],
        one("Identity", tensor(INT64, None)).run(None, {"x": [1.5, True]}),
        [scalar.run(None, {"x": X[0], "k": k}) for k in (np.array(1, "f"), np.ones(1, "f"), [1])],
    )


def strings_sequences_and_absent_values_go_in_and_out(_):
    text = one("Identity", tensor(STRING, None))
    texts = np.array([["é", ""], ["a", "bc"]]), np.array(["a", 1, None, np.nan], object), ["a", 2]
    sequence = one("Identity", helper.make_sequence_type_proto(tensor(FLOAT, None)))
    optional = one("Identity", helper.make_optional_type_proto(tensor(FLOAT, None)))
    return (
        [text.run(None, {"x": each}) for each in texts],
        [sequence.run(None, {"x": each}) for each in ([X, X.T], [])],
        [optional.run(None, feeds) for feeds in ({}, {"x": None}, {"x": X})],
        [value.has_value() for value in optional.run_with_ort_values(None, {})],
    )


def a_sequence_passes_between_sessions_as_a_value(_):
    rows = tensor(FLOAT, None)
    sequence = helper.make_sequence_type_proto(rows)
    (value,) = one("SplitToSequence", rows, sequence, axis=1).run_with_ort_values(
        None, {"x": Value.ortvalue_from_numpy(X)}
    )
    joined = one("ConcatFromSequence", sequence, rows, axis=0).run(None, {"x": value})
    kinds = value.is_tensor(), value.is_tensor_sequence(), value.data_type(), value.element_type()
    return joined, kinds


def maps_go_in_and_out(_):
    rows, seen = tensor(FLOAT, [None, 2]), []
    for key, suffix, labels in (STRING, "string", ["b", "a"]), (INT64, "int64", [7, 3]):
        entries = helper.make_map_type_proto(key, tensor(FLOAT, None))
        zipped = helper.make_sequence_type_proto(entries)
        names = {f"classlabels_{suffix}s": labels}, {f"{suffix}_vocabulary": labels}
        out = one("ZipMap", rows, zipped, domain="ai.onnx.ml", **names[0])
        into = one("DictVectorizer", entries, rows, domain="ai.onnx.ml", **names[1])
        seen += [described(out.get_outputs() + into.get_inputs()), out.run(None, {"x": X})]
        seen += [into.run(None, {"x": {labels[1]: 4.0}})]
    return seen


def outputs_are_the_callers_own(_):
    session, same = signs(), one("Identity", tensor(FLOAT, None))
    first, echo = session.run(None, {"x": X}), same.run(None, {"x": X})[0]
    session.run(None, {"x": 5 * X})[0][:] = 9
    del session, same
    gc.collect()
    flags = [(type(each), each.flags.writeable, each.flags.c_contiguous) for each in first]
    return first, flags, np.shares_memory(echo, X), pickle.loads(pickle.dumps(first))


def a_run_may_replace_a_default(folder):
    (folder / "m.onnx").write_bytes(weighted(default=True))
    session = ort.InferenceSession(folder / "m.onnx")
    (folder / "m.onnx").unlink()
    steps = ("bind_cpu_input", "x", X), ("bind_input", "w", *at(X[0])), ("bind_output", "y")
    return (
        [described(session.get_inputs()), described(session.get_overridable_initializers())],
        [session.run(None, {"x": X} | more) for more in ({}, {"w": 5 * X[0]}, {}, {"w": X[0]})],
        bound(session, *steps).copy_outputs_to_cpu(),
    )


def weights_may_come_from_the_options(folder):
    graph, weight = onnx.load_from_string(weighted()), np.float32([5, 7])
    onnx.save(graph, folder / "m.onnx", save_as_external_data=True, location="w", size_threshold=0)
    apart, value = (folder / "m.onnx").read_bytes(), Value.ortvalue_from_numpy(weight)
    entry, content = "session.model_external_initializers_file_folder_path", weight.tobytes()
    seen = []
    for source, method, *arguments in [
        (weighted(), "add_initializer", "w", value),
        (weighted(), "add_initializer", "of another model", value),
        (apart, "add_external_initializers", ["w"], [value]),
        (apart, "add_external_initializers_from_files_in_memory", ["w"], [content], [8]),
        (apart, "add_session_config_entry", entry, str(folder)),
    ]:
        options = ort.SessionOptions()
        getattr(options, method)(*arguments)
        seen.append(ort.InferenceSession(source, options).run(None, {"x": X}))
    return seen


def the_saved_model_loads_and_the_profile_names_the_nodes(folder):
    saved, prefix = str(folder / "saved.onnx"), str(folder / "trace")
    options = filled(ort.SessionOptions(), enable_profiling=True, profile_file_prefix=prefix)
    session = ort.InferenceSession(weighted(), filled(options, optimized_model_filepath=saved))
    results = [session.run(None, {"x": X}) for _ in range(3)]
    path = session.end_profiling()
    signs(filled(options, optimized_model_filepath="", profile_file_prefix=str(folder / "unended")))
    gc.collect()
    nodes = [each for each in json.loads(Path(path).read_text()) if each["cat"] == "Node"]
    return (
        (results, ort.InferenceSession(saved).run(None, {"x": X})),
        (path.startswith(prefix), session.get_profiling_start_time_ns() > 0),
        [(each["name"].endswith("_kernel_time"), each["args"]["provider"]) for each in nodes],
        (signs().end_profiling(), len(list(folder.glob("unended*.json")))),
    )


def a_value_shares_its_arrays_memory(_):
    array = X.copy()
    value, blank = (
        Value.ortvalue_from_numpy(array),
        Value.ortvalue_from_shape_and_type([1, 2], FLOAT),
    )
    value.update_inplace(np.float32([3, 4]))
    blank.update_inplace(value)
    half = Value.ortvalue_from_numpy_with_onnx_type(np.uint16([0x3F80]), TensorProto.BFLOAT16)
    widened = one("Cast", tensor(TensorProto.BFLOAT16, [1]), tensor(FLOAT, [1]), to=FLOAT)
    methods = "shape data_type element_type device_name tensor_size_in_bytes is_tensor has_value"
    others = [half, Value.ortvalue_from_shape_and_type((0, 3), np.int64), Value.from_dlpack(array)]
    return (
        [getattr(each, name)() for each in [value, *others] for name in methods.split()],
        (array, value.data_ptr() == array.ctypes.data, np.shares_memory(value.numpy(), array)),
        (np.asarray(blank), np.from_dlpack(value), widened.run(None, {"x": half})),
        Value.ortvalue_from_numpy(np.eye(2, 3).T).numpy().flags.c_contiguous,
        [each.numpy() for each in signs().run_with_ort_values(["z", "y"], {"x": value})],
    )


def a_binding_reads_and_writes_the_callers_memory(_):
    session, x, y = signs(), X.copy(), np.zeros_like(X)
    z = Value.ortvalue_from_shape_and_type([1, 2], np.float32)
    steps = (
        ("bind_input", "x", *at(x)),
        ("bind_ortvalue_output", "z", z),
        ("bind_output", "y", *at(y)),
    )
    binding = bound(session, *steps)
    first = binding.copy_outputs_to_cpu()
    x *= 3
    binding.synchronize_inputs()
    session.run_with_iobinding(binding, ort.RunOptions())
    binding.synchronize_outputs()
    return first, y, z.numpy(), binding.get_outputs()[1].data_ptr() == y.ctypes.data


def a_binding_keeps_the_outputs_that_it_made(_):
    session = signs()
    binding = ort.IOBinding(session)
    binding.bind_cpu_input("x", X)
    binding.bind_output("y")
    before = binding.get_outputs()[0].has_value()
    session.run_with_iobinding(binding)
    (value,) = binding.get_outputs()
    view = value.numpy()
    binding.bind_cpu_input("x", 2 * X)
    session.run_with_iobinding(binding)
    binding.clear_binding_inputs()
    kept = binding.copy_outputs_to_cpu()
    binding.clear_binding_outputs()
    binding.bind_ortvalue_input("x", value)
    binding.bind_output("z", "cpu")
    session.run_with_iobinding(binding)
    return before, view, kept, binding.copy_outputs_to_cpu()


def one_buffer_is_past_and_present(_):
    inputs = {"x": tensor(FLOAT, [3, 2]), "at": tensor(INT64, [1, 1]), "row": tensor(FLOAT, [1, 2])}
    session, cache = one("ScatterND", inputs), np.zeros((3, 2), np.float32)
    for row in range(3):
        feeds = ("bind_cpu_input", "at", np.array([[row]])), ("bind_cpu_input", "row", X + row)
        bound(session, *feeds, ("bind_input", "x", *at(cache)), ("bind_output", "y", *at(cache)))
    return cache


def run_async_calls_back_on_another_thread(_):
    session, calls = signs(filled(ort.SessionOptions(), intra_op_num_threads=2)), queue.Queue()

    def callback(results, data, error):
        calls.put(
            (results, data, bool(error), threading.current_thread() is threading.main_thread())
        )

    seen, wrong = [], X[0]
    for names, x in (["z"], X), (None, wrong):
        session.run_async(names, {"x": x}, callback, "data")
        seen.append(calls.get(timeout=60))
    return seen


def terminate_stops_the_runs_in_flight_until_it_is_cleared(_):
    session, options = ort.InferenceSession(_endless()), ort.RunOptions()
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(session.run, None, {"x": np.array(1, "f")}, options) for _ in range(2)]
        threading.Event().wait(0.05)
        were_running = not any(run.done() for run in runs)
        options.terminate = True
        errors = [run.exception(timeout=60) for run in runs]
    options.terminate = False
    kinds = [type(error).__name__ for error in errors]
    return were_running, kinds, signs().run(None, {"x": X}, options)


def _endless():
    number, flag, value = tensor(INT64, []), tensor(TensorProto.BOOL, []), tensor(FLOAT, [])
    nodes = [helper.make_node("Identity", ["on"], ["still"]), helper.make_node("Neg", ["a"], ["b"])]
    body = model(nodes, {"count": number, "on": flag, "a": value}, {"still": flag, "b": value})
    loop = helper.make_node("Loop", ["n", "go", "x"], ["y"], body=onnx.load_from_string(body).graph)
    return model([loop], {"x": value}, {"y": value}, {"n": np.array(1 << 62), "go": np.array(True)})


def many_threads_share_a_session(_):
    session = ort.InferenceSession(weighted(default=True))

    def work(number):
        replaced = {"w": X[0] * number} if number % 3 else {}
        return session.run(None, {"x": X * number} | replaced)

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, range(200)))


class Picklable(ort.InferenceSession):
    """As insightface makes one. `model` is a name that Ferrule uses too."""

    def __init__(self, source):
        super().__init__(source, providers=["CPUExecutionProvider"])
        self.model = source

    def __reduce__(self):
        return Picklable, (self.model,)


def a_subclass_pickles_and_a_session_copies(_):
    sessions = pickle.loads(pickle.dumps(Picklable(weighted()))), copy.copy(signs())
    return [session.run(None, {"x": X}) for session in sessions]


def sentences_of(module):
    """Its own functions whose names have four words or more."""
    own = [
        each for each in module.values() if getattr(each, "__module__", "") == module["__name__"]
    ]
    return [each for each in own if each.__name__.count("_") >= 3]


PROGRAMS = sentences_of(globals())
