"""Triton's own client and curl, and requests that are wrong in every way."""

import gzip
import json
import os
import re
import struct

import numpy as np
import onnx.parser
import pytest
import tritonclient.http as triton
from capi import ROOT
from graphs import Builder
from onnx import TensorProto, helper
from servers import echo, ids, lookup, publish, serve, tensors, value_of
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

pytestmark = pytest.mark.sanitized
TYPES = "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FLOAT16 FLOAT DOUBLE STRING".split()
ODD_NAME = 'a "b\\ é\n{c}'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    publish(folder / "m.onnx", lookup(5))
    publish(folder / f"{ODD_NAME}.onnx", lookup(6))
    publish(folder / os.fsdecode(b"\xff.onnx"), lookup(7))
    for name in [*TYPES, "BFLOAT16"]:
        publish(folder / name / "3/model.onnx", echo(name))
    with serve(folder, "--max-body 20") as running:
        yield running


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.address) as own:
        yield own


def test_tritons_client_reads_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("FLOAT", "3") and not client.is_model_ready("FLOAT", "2")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    metadata = client.get_model_metadata("m")
    assert metadata["versions"] == ["1"] and len(metadata["outputs"]) == 2
    assert metadata["inputs"] == [{"name": "input0", "datatype": "INT64", "shape": [-1]}]
    assert client.get_model_config("m")["input"][0]["data_type"] == "TYPE_INT64"
    assert {
        "name": "m",
        "version": "1",
        "state": "READY",
        "reason": "",
    } in client.get_model_repository_index()
    with pytest.raises(InferenceServerException, match='no model "n"'):
        client.get_model_metadata("n")
    with pytest.raises(InferenceServerException, match="--allow-load"):
        client.unload_model("m")


def test_the_health_routes_answer_with_the_protocols_objects(server):
    assert server.ask("/v2/health/live") == (200, {"live": True})
    assert server.ask("/v2/health/ready") == (200, {"live": True, "ready": True})
    for route in ("m", "m/versions/1"):
        assert server.ask(f"/v2/models/{route}/ready") == (200, {"name": "m", "ready": True})


@pytest.mark.parametrize("name", TYPES)
def test_every_type_comes_back_in_binary_and_in_json(client, name):
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name)))
    if dtype.kind in "iu":
        values = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1]
    else:
        values = {
            "b": [True, False] * 2,
            "O": ["", 'é"\0', "a\n", "😀"],
            "f": [0.1, -2.5e-5, 0, 6e4],
        }[dtype.kind]
    array = np.array(values, dtype).reshape(2, 2)
    for binary_in, binary_out in [(True, True), (True, False), (False, True), (False, False)]:
        given = triton.InferInput(name, [2, 2], np_to_triton_dtype(dtype))
        given.set_data_from_numpy(array, binary_in or name == "FLOAT16")
        wanted = triton.InferRequestedOutput(f"out_{name}", binary_out)
        result = client.infer(name, [given], "3", [wanted], request_id="é7")
        back = result.as_numpy(f"out_{name}")
        if dtype.kind == "O" and binary_out:
            back = np.vectorize(bytes.decode, [object])(back)
        assert back.tolist() == array.tolist() and result.get_response()["id"] == "é7"


def test_tritons_client_gets_classes_and_asynchronous_replies(client):
    given = triton.InferInput("FLOAT", [1, 4], "FP32").set_data_from_numpy(
        np.float32([[1, 9, 3, 5]])
    )
    wanted = triton.InferRequestedOutput("out_FLOAT", class_count=2)
    pending = [client.async_infer("FLOAT", [given], outputs=[wanted]) for _ in range(3)]
    for each in pending:
        assert each.get_result().as_numpy("out_FLOAT").tolist() == [[b"9.000000:1", b"5.000000:3"]]
    assert client.infer("FLOAT", [given]).as_numpy("out_FLOAT").sum() == 18


def one(datatype, shape, data=None, name="FLOAT", **parameters):
    return {
        "inputs": [
            {
                "name": name,
                "datatype": datatype,
                "shape": shape,
                "data": data,
                "parameters": parameters,
            }
        ]
    }


def test_floats_keep_every_bit_and_those_that_json_lacks_are_strings(server):
    random = np.random.default_rng(0)
    floats = np.concatenate(
        [
            random.integers(0, 2**32, 20000, np.uint32).view(np.float32),
            random.standard_normal(20000, np.float32),
            np.float32(10.0 ** np.arange(-9, 9)),
            np.float32(2.0 ** np.arange(-30, 30)),
        ]
    )
    floats = floats[np.isfinite(floats)]
    data = server.infer(one("FP32", [len(floats)], floats.tolist()), "FLOAT")[1]["outputs"][0][
        "data"
    ]
    assert np.float32(data).tobytes() == floats.tobytes()
    words = ["NaN", "Infinity", "-Infinity", 0.5]
    for name, datatype in [
        ("FLOAT", "FP32"),
        ("DOUBLE", "FP64"),
        ("FLOAT16", "FP16"),
        ("BFLOAT16", "BF16"),
    ]:
        reply = server.infer(one(datatype, [2, 1, 2], [[words[:2]], [words[2:]]], name), name)[1]
        assert reply["outputs"] == [
            {"name": f"out_{name}", "datatype": datatype, "shape": [2, 1, 2], "data": words}
        ]
    assert server.infer(one("UINT64", [], str(2**64 - 1), "UINT64"), "UINT64")[1]["outputs"][0][
        "data"
    ] == [2**64 - 1]


def spelled(data, datatype="FP32", name="FLOAT", shape=(1,)):
    """A request with `data` as the text of its data."""
    return json.dumps(one(datatype, shape, "@", name)).replace('"@"', data).encode()


def data_of(server, body, model="FLOAT"):
    status, reply = server.infer(body, model)
    assert status == 200, reply
    return reply["outputs"][0]["data"]


def test_a_number_may_be_written_in_any_way_that_clients_write_it(server, client):
    texts = ["100000000000000000000", "-1E+2", "1e-999", "0.5" + "0" * 500, "9" * 38, "-0"]
    for name, datatype, dtype in [("FLOAT", "FP32", np.float32), ("DOUBLE", "FP64", np.float64)]:
        data = data_of(server, spelled(f"[{','.join(texts)}]", datatype, name, [6]), name)
        assert dtype(data).tobytes() == dtype([float(text) for text in texts]).tobytes()
    assert data_of(server, spelled("[-1e2,7.0,-0]", "INT8", "INT8", [3]), "INT8") == [-100, 7, 0]
    mask = np.float32([0, -np.inf, np.inf, np.nan])
    given = triton.InferInput("FLOAT", [4], "FP32").set_data_from_numpy(mask, binary_data=False)
    for is_binary in (True, False):
        wanted = triton.InferRequestedOutput("out_FLOAT", is_binary)
        result = client.infer("FLOAT", [given], outputs=[wanted], sequence_id=2**64 - 1)
        np.testing.assert_array_equal(result.as_numpy("out_FLOAT"), mask)
    unknown = {"parameters": {"a": np.nan, "b": -np.inf, "c": 10**30, "d": {"data": [{}]}}}
    assert data_of(server, one("FP32", [1], [3]) | unknown) == [3]


def test_data_are_found_wherever_and_however_json_puts_them(server):
    strings = ["", '"data":[', "]}\\", "é\0😀", "plain"]
    port = {"data": strings, "shape": [5], "datatype": "BYTES", "name": "STRING"}
    for ascii_only in (True, False):
        text = json.dumps({"id": '"data":', "inputs": [port]}, indent="\t", ensure_ascii=ascii_only)
        escaped = text.replace('"data": [', '"d\\u0061ta" :[').replace("inputs", "\\u0069nputs")
        for body in (text.encode(), text.encode("utf-8-sig"), escaped.encode()):
            assert data_of(server, body, "STRING") == strings
    assert data_of(server, one("FP32", [2, 0, 3], [[], []])) == []
    for text in ('["\\x"]', '["\\ud800"]', '["\t"]', "[1]"):
        status, reply = server.infer(spelled(text, "BYTES", "STRING"), "STRING")
        assert status == 400 and "element 0" in reply["error"]


@pytest.mark.parametrize(
    "name, shape, data, classes_shape, classes",
    [
        ("FLOAT", [1, 4, 1, 1], [1, 9, 3, 5], [1, 2], ["9.000000:1", "5.000000:3"]),
        ("INT8", [2, 2, 2], [1, 2, 3, 4, -5, -6, -8, -7], [2, 2], ["4:3", "3:2", "-5:0", "-6:1"]),
        ("INT64", [3], [2**62, 2**62 + 1, -1], [2], [f"{2**62 + 1}:1", f"{2**62}:0"]),
        ("UINT64", [2], [1, 2**63], [2], [f"{2**63}:1", "1:0"]),
        ("FLOAT16", [3], [np.nan, -np.inf, -1], [2], ["-1.000000:2", "-inf:1"]),
        ("INT8", [2, 1], [3, 4], [2, 1], ["3:0", "4:0"]),
        ("INT8", [], [3], [1], ["3:0"]),
        ("FLOAT", [0, 5], [], [0, 2], []),
    ],
)
def test_classification_ranks_all_of_a_batch_row(server, name, shape, data, classes_shape, classes):
    datatype = server.ask(f"/v2/models/{name}")[1]["inputs"][0]["datatype"]
    wanted = {"outputs": [{"name": f"out_{name}", "parameters": {"classification": 2}}]}
    [output] = server.infer(one(datatype, shape, data, name) | wanted, name)[1]["outputs"]
    assert (output["shape"], output["data"]) == (classes_shape, classes)


def test_classification_ranks_a_column_that_is_no_batch(tmp_path):
    g = Builder()
    model = g.model(g.Reshape(g.input(np.int64(0), [1, 3]), np.int64([3, 1, 1])))
    wanted = {
        "outputs": [{"name": model.graph.output[0].name, "parameters": {"classification": 1}}]
    }
    with serve(publish(tmp_path / "m.onnx", model)) as own:
        assert data_of(own, one("INT64", [1, 3], [1, 7, 2], "input0") | wanted, "m") == ["7:1"]


def test_a_raw_body_is_the_one_input_in_the_shape_that_its_length_gives(tmp_path):
    floats = np.arange(6, dtype=np.float32).tobytes()
    cases = [
        (echo("FLOAT", shape=["n"]), floats, [6]),
        (echo("FLOAT", shape=[2, "n", 1]), floats, [2, 3, 1]),
        (echo("FLOAT", shape=[3, 2]), floats, [3, 2]),
        (echo("FLOAT", shape=["batch", 2, "n"]), floats, [1, 2, 3]),
        (echo("INT16"), floats, [12]),
        (echo("STRING", shape=["batch", 1]), b"\xff{\0", [1, 1]),
        (echo("FLOAT", shape=["n"]), floats[1:], "23 bytes are no whole number of FP32"),
        (echo("FLOAT", shape=["n", 4]), floats, "a multiple of 4 elements, and the body is 6"),
        (echo("FLOAT", shape=[5]), floats, "takes 5 elements"),
        (echo("FLOAT", shape=["batch", "h", "w"]), floats, "too many axes"),
        (echo("STRING", shape=[2]), b"ab", "takes 2 elements"),
        (echo("FLOAT", "INT8"), floats, "the model has 2"),
    ]
    for number, (model, _, _) in enumerate(cases):
        publish(tmp_path / f"{number}.onnx", model)
    with serve(tmp_path) as own:
        for number, (_, body, expected) in enumerate(cases):
            status, reply = own.infer(body, number, headers={"Inference-Header-Content-Length": 0})
            if isinstance(expected, str):
                assert status == 400 and expected in reply["error"]
                continue
            head, end = json.JSONDecoder().raw_decode(reply.decode("latin-1"))
            length = struct.pack("<I", 3) if head["outputs"][0]["datatype"] == "BYTES" else b""
            assert (head["outputs"][0]["shape"], reply[end:]) == (expected, length + body)


def test_thousands_of_inputs_and_outputs_are_matched_by_name(tmp_path):
    g, count = Builder(), 3000
    model = g.model(*(g.Neg(g.input(np.int64(0), [1])) for _ in range(count)))
    order = np.random.default_rng(0).permutation(count).tolist()
    inputs = [one("INT64", [1], [i], model.graph.input[i].name)["inputs"][0] for i in order]
    outputs = [{"name": model.graph.output[i].name} for i in reversed(order)]
    with serve(publish(tmp_path / "m.onnx", model)) as own:
        reply = own.infer({"inputs": inputs, "outputs": outputs})[1]
        assert [each["data"] for each in reply["outputs"]] == [[-i] for i in reversed(order)]
        reply = own.infer({"inputs": inputs, "outputs": outputs[:9] + outputs[:1]})[1]
        assert "asked for twice" in reply["error"]


BAD_JSON = [
    (b"", "empty"),
    (b'{"inputs": [', "not JSON"),
    (b'{"inputs": [{"data": [1, 2, 3]}] ?}', "at byte 34"),
    (b'{"inputs": [{"data": [1, 2, 3}]}', "not JSON"),
    (b'{"inputs": [{"data": 1, "d\\u0061ta": 2}]}', "duplicate"),
    (b'{"inputs": [{"data": ' + b"[" * 100, "nests"),
    (b'{"inputs": [' + b"[]," * 70_000 + b"[]]}", "values outside its tensors"),
    *((spelled(data), "element 0") for data in ["[01]", "[1.]", "[.5]", "[+1]", "[1e]", "[-]"]),
    *((spelled(data), "element 0") for data in ["[0x1]", "[nan]", "[-NaN]", "[,1]", "[1e999]"]),
    (spelled("[1,]"), "element 1"),
    (spelled("[1 2]"), "comma is missing"),
    (spelled("[1,2,3]"), "but its data have 3"),
    (spelled("[[1]]"), "element 0"),
    (spelled("1"), "must be a list"),
    (b'{"id": "\xff"}', "not JSON"),
    (b"[" * 100_000, "nests"),
    (b"[1]", "must be a JSON object"),
    ({}, 'needs "inputs"'),
    ({"inputs": []}, '"FLOAT" is missing'),
    ({"inputs": [7]}, 'with a "name"'),
    (one("FP32", [1], [1], "x"), 'no input "x". It has "FLOAT"'),
    (one("FP64", [1], [1]), 'must be "FP32"'),
    (one("FP32", [-1], [1]), "whole numbers"),
    (one("FP32", [1] * 13, [1]), "axes"),
    (one("FP32", [2**62, 2**62], [1]), "too large"),
    (one("FP32", [2**40], [1]), "but its data have 1"),
    (one("FP32", [2, 2], [[1, 2], [3]]), "differ at axis 1"),
    (one("FP32", [2], [1, [2]]), "element 1"),
    (one("FP32", [2], [1, "2"]), "element 1"),
    (one("FP32", [1], [1e39]), "not a value of FP32"),
    (one("FP32", [1]), "either"),
    (one("FP32", [1], binary_data_size=4), "only 0 bytes"),
    (one("FP32", [1], shared_memory_region="a"), "shared memory"),
    (one("FP32", [1], [1]) | {"outputs": [{"name": "y"}]}, 'no output "y"'),
    (one("FP32", [1], [1]) | {"parameters": {"timeout": "soon"}}, "whole number"),
    ({"inputs": one("FP32", [1], [1])["inputs"] * 2}, "twice"),
]


def test_a_bad_request_is_told_why_and_the_next_works(server):
    with server.connect() as connection:

        def refused(words, body, model="FLOAT", status=400, **headers):
            answer = server.infer(
                body,
                model,
                headers={k.replace("_", "-"): v for k, v in headers.items()},
                connection=connection,
            )
            assert answer[0] == status and words in answer[1]["error"]
            assert server.infer(ids(1), connection=connection)[0] == 200

        for body, words in BAD_JSON:
            refused(words, body)
        for name, value in [
            ("UINT8", 256),
            ("UINT8", -1),
            ("INT8", -129),
            ("INT64", 2**63),
            ("UINT64", 2**64),
            ("INT32", np.nan),
            ("INT32", 1.5),
            ("BOOL", 1),
            ("INT8", None),
        ]:
            refused(f"not a value of {name}", one(name, [1], [value], name), name)
        refused("Gather", ids(64), "m")
        for name, datatype, size, data, words in [
            ("FLOAT", "FP32", 4, bytes(8), "belong to no input"),
            ("FLOAT", "FP32", 8, bytes(8), "binary data have 8 bytes"),
            ("STRING", "BYTES", 6, struct.pack("<I", 3) + b"ab", "within string 0"),
            ("BOOL", "BOOL", 1, b"\2", "not a value"),
        ]:
            head = json.dumps(one(datatype, [1], name=name, binary_data_size=size)).encode()
            refused(words, head + data, name, Inference_Header_Content_Length=len(head))
        refused("the body has 2", b"{}", Inference_Header_Content_Length=99)
        refused("not a length", b"{}", Inference_Header_Content_Length=-1)
        refused("gzip or deflate", b"{}", status=415, Content_Encoding="br")
        refused("damaged", b"{} and so on", Content_Encoding="gzip")
        refused("cut short", gzip.compress(b"{}")[:-1], Content_Encoding="gzip")
        bomb = {"Content_Encoding": "gzip", "Inference_Header_Content_Length": 2}
        refused("20 MiB", gzip.compress(bytes(1 << 20)) * 100, status=413, **bomb)
        refused("Send binary", b" " * (17 << 20), status=413)
        refused(
            "20 MiB", iter([bytes(1 << 20)] * 21), status=413, Inference_Header_Content_Length=2
        )
    assert server.ask("/v2/models/m/infer")[0] == 405 and server.ask("/v1")[0] == 404


@pytest.mark.parametrize(
    "lines",
    [
        "Content-Length: 999999999999\r\nExpect: 100-continue\r\n\r\n",
        "Content-Length: -5\r\n\r\n",
        "Content-Length: 2\r\n\r\n{}and more\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\nzz\r\n",
        "X: " + "y" * 100_000 + "\r\n\r\n",
    ],
    ids=range(5),
)
def test_lying_lengths_get_a_refusal_or_a_close(server, lines):
    try:
        with server.socket(
            f"POST /v2/models/m/infer HTTP/1.1\r\nHost: a\r\n{lines}".encode()
        ) as connection:
            assert connection.recv(10) in (b"", b"HTTP/1.1 4")
    except ConnectionError:
        pass
    assert value_of(server) == ("1", 5)


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
@pytest.mark.parametrize("count", [3, 100_000])
def test_requests_and_replies_may_be_compressed(client, algorithm, count):
    for array in (np.arange(count) % 7, np.random.default_rng(0).normal(size=count)):
        result = client.infer(
            "FLOAT",
            tensors(triton, FLOAT=array.astype(np.float32)),
            request_compression_algorithm=algorithm,
            response_compression_algorithm=algorithm,
        )
        np.testing.assert_array_equal(result.as_numpy("out_FLOAT"), array.astype(np.float32))


@pytest.mark.parametrize(
    ("accepted", "encoding"),
    [("br, gzip", "gzip"), ("gzip;q=0.5, DEFLATE", "deflate"), ("gzip; q=0", None), ("", None)],
)
def test_a_reply_is_compressed_as_its_client_likes_best(server, accepted, encoding):
    with server.connect() as connection:
        headers = {"Accept-Encoding": accepted}
        connection.request("POST", "/v2/models/m/infer", json.dumps(ids(*[0] * 500)), headers)
        reply = connection.getresponse()
        assert reply.getheader("Content-Encoding") == encoding
        assert (len(reply.read()) < 1000) == bool(encoding)


def test_names_stay_text_in_replies_metrics_and_the_log(server, client):
    assert client.get_model_metadata(ODD_NAME)["name"] == ODD_NAME
    assert value_of(server, "%FF") == ("1", 7)
    assert 'no model "\x1b[2J"' in server.ask("/v2/models/%1B[2J")[1]["error"]
    assert server.metric('model_version{model="a \\"b\\\\ é\\n{c}"}') == 1
    for line in server.ask("/metrics")[1].decode().splitlines():
        assert re.fullmatch(r'# .*|ferrule_\w+(\{(\w+="([^"\\]|\\["\\n])*",?)+\})? -?[\d.]+', line)
    assert all(line.startswith("ferrule: ") for line in server.log.splitlines())


def test_the_listed_routes_and_metrics_are_there(tmp_path):
    listed = (ROOT / "interface/server.txt").read_text().splitlines()
    with serve(publish(tmp_path / "m.onnx", lookup(5)), "--allow-load --max-batch 2") as own:
        assert own.infer(ids(0))[0] == 200
        text = own.ask("/metrics")[1].decode()
        metrics = set()
        for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", text, re.M):
            labels = "".join(re.findall(rf"^{name}(?:_bucket)?\{{(.*)\}}", text, re.M))
            metrics.add(" ".join([kind, name, *dict.fromkeys(re.findall(r"(\w+)=", labels))]))
        routes = [line.split() for line in listed if line.startswith(("GET", "POST"))]
        assert metrics == {line for line in listed if line.split() not in routes}, sorted(metrics)
        for method, route in routes:
            body = None if method == "GET" else ids(0) if route.endswith("infer") else {}
            path = route.replace("NAME", "m").replace("VERSION", "1")
            assert own.ask(path, body)[0] == 200, route


def test_maps_are_refused_by_name_and_the_other_outputs_are_served(tmp_path):
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 1]>'
    graphs = {
        "m": "(float[n,2] x) => (float[n,2] y, seq(map(int64, float)) z) "
        "{ y = Neg(x) z = ai.onnx.ml.ZipMap<classlabels_int64s = [1, 2]>(x) }",
        "words": "(map(int64, float) x) => (float[1,1] y) "
        "{ y = ai.onnx.ml.DictVectorizer<int64_vocabulary = [1]>(x) }",
    }
    for name, graph in graphs.items():
        publish(tmp_path / f"{name}.onnx", onnx.parser.parse_model(f"{header} g {graph}"))
    body = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [1, 2]}]}
    with serve(tmp_path) as own:
        assert own.ask("/v2/models/m")[1]["outputs"][1]["datatype"] == "INVALID"
        for name, message in [("m", "cannot carry a map_sequence"), ("words", "cannot carry")]:
            status, reply = own.infer(body, name)
            assert status == 400 and message in reply["error"]
        assert own.infer(body | {"outputs": [{"name": "y"}]})[1]["outputs"][0]["data"] == [-1, -2]
