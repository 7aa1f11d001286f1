"""Triton's config.pbtxt, with protobuf's own parser as the judge of what one says."""

import os
import random

import numpy as np
import onnx
import pytest
import tritonclient.http
from google.protobuf import json_format, text_format
from servers import (
    ENDLESS,
    counter,
    ids,
    lookup,
    parameters,
    parse,
    post,
    publish,
    request,
    serve,
    tensors,
    until,
    value_of,
)
from tritonclient.grpc import InferRequestedOutput
from tritonclient.grpc.model_config_pb2 import ModelConfig

pytestmark = [pytest.mark.sanitized, pytest.mark.usefixtures("in_an_empty_folder")]
CLASSIFIER = """(float[1, 3] x) => (float[1, 3, 1, 1] y, float[1, 3] hidden)
    <int64[2] axes = {2, 3}> { hidden = Neg(x) y = Unsqueeze(x, axes) }"""
EVERY_SPELLING = r"""# A comment, with "quotes" and {
name: "m" platform: 'onnxruntime' "_onnx"; max_batch_size: 0x10,
input [ { name: "in\x70ut\060" data_type: TYPE_INT64 dims: [1] reshape: < > format: 2 } ]
version_policy: { specific { versions: 1 versions: [] } }
dynamic_batching { preferred_batch_size: [ 2, 010 ] max_queue_delay_microseconds: 100
  default_queue_policy { timeout_action: DELAY max_queue_size: 5 } }
parameters [ { key: "a\té" value: { string_value: "\u00e9\"\303\251 # ☃" } },
  { key: "b" value {} } ]
model_warmup { name: "w" batch_size: 2 inputs { key: "input0" value { dims: 1 zero_data: True } } }
"""


def reason(server, model="m"):
    rows = server.ask("/v2/repository/index", b"")[1]
    return next((row["reason"] for row in rows if row["name"] == model), "")


def test_the_configuration_that_is_served_is_what_protobuf_reads_in_the_file():
    publish("models/m/config.pbtxt", EVERY_SPELLING)
    publish("models/m/1/model.onnx", lookup(1))
    expected = text_format.Parse(EVERY_SPELLING, ModelConfig())
    with serve("models", "--grpc-port 0") as server, server.grpc() as client:
        over_http = server.ask("/v2/models/m/config")[1]
        for config in (
            client.get_model_config("m").config,
            json_format.ParseDict(over_http, ModelConfig(), ignore_unknown_fields=True),
        ):
            assert len(config.output) == 2
            config.ClearField("output")
            assert config == expected
        assert server.ask("/v2/models/m")[1]["inputs"][0]["shape"] == [-1, 1]
        assert server.infer(request(input0=np.int64([[0], [1]])))[1]["outputs"][0]["shape"] == [
            2,
            4,
        ]
        for shape, words in [
            ((17, 1), "takes 1 to 16"),
            ((0, 1), "0 rows"),
            ((2,), "[-1,1], got [2]"),
        ]:
            status, reply = server.infer(request(input0=np.zeros(shape, np.int64)))
            assert status == 400 and words in reply["error"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_classifier_is_reshaped_and_labelled_and_what_is_ignored_is_named(encoding):
    config = """backend: "onnxruntime" max_batch_size: 0 default_model_filename: "net.bin"
        input {name: "x" data_type: TYPE_FP32 dims: 3 reshape {shape: [1, 3]}}
        output {name: "y" dims: 3 reshape {shape: [1, 3, 1, 1]} label_filename: "names.txt"}
        instance_group [{count: 2 kind: KIND_GPU gpus: [0, -1]}] # two
        dynamic_batching {priority_levels: 2}
        """ + parameters(intra_op_thread_count=1)
    publish("models/m/config.pbtxt", config.replace("\n", "\r\n").encode(encoding))
    publish("models/m/names.txt", "cat\r\ncafé: au lait \r\n".encode(encoding))
    publish("models/m/1/net.bin", parse(CLASSIFIER))
    x = np.float32([1, 3, 2])
    with serve("models", "--grpc-port 0") as server, server.grpc() as client:
        assert server.infer(request(x=x))[1]["outputs"] == [
            {"name": "y", "datatype": "FP32", "shape": [3], "data": [1, 3, 2]}
        ]
        result = client.infer("m", tensors(x=x), outputs=[InferRequestedOutput("y", class_count=3)])
        assert [each.decode() for each in result.as_numpy("y")] == [
            "3.000000:1:café: au lait",
            "2.000000:2",
            "1.000000:0:cat",
        ]
        ignored = (
            "instance_group, dynamic_batching.priority_levels, parameters.intra_op_thread_count"
        )
        assert server.log.count(f"these are ignored: {ignored}\n") == 1


BAD_SETTINGS = [
    (
        "\n\nmax_batch_size: eight",
        "line 3: max_batch_size: expected a whole number, 0 or more, not `eight`",
    ),
    ("# a\r\ninput [{\r\nname: input0}]", "line 3: input.name: expected text in quotes"),
    ("input {\nname: 'input0\n}", "line 2: input.name: its text has no closing quote"),
    ("input {\nname: “input0”}", "not `“`"),
    ("input {data_type: TYPE_FLOAT}", "one of TYPE_INVALID TYPE_BOOL"),
    ("input {dims: [1 2]}", "expected `,` or `]`"),
    (
        "dynamic_batching {\n",
        "line 2: dynamic_batching: expected a field's name or `}`, but the file ends",
    ),
    ("name: 'a'\nname: 'b'", "line 2: name is given twice"),
    ("name 'a'", "expected `:` or `{`"),
    ("name: '\\q'", "escape"),
    ("name: '\\xff'", "not UTF-8"),
    ("a {" * 1000, "nests"),
    (b"\n# caf\xe9", "not UTF-8, at line 2"),
    ("backend: 'python'", 'its backend is "python"'),
    ("version_policy {all {} latest {}}", "one of latest, all and specific"),
    (parameters(timeout_seconds="soon"), "timeout_seconds takes a number"),
    ("input {name: 'x'}", 'no input "x". It has "input0"'),
    ("input {name: 'input0' data_type: TYPE_INT32}", "the model's is TYPE_INT64"),
    ("max_batch_size: 2 input {name: 'input0' dims: 1}", "its dims, after any batch axis"),
    ("output {name: 'y' label_filename: 'none'}", 'no output "y"'),
    ("default_model_filename: '../../../outside.onnx'", "must lie in the model's folder"),
    (parameters(**{"pad:input0": "axis=1"}), "one that varies, after the batch's"),
]


def test_bad_settings_are_explained_and_the_old_ones_stay_in_force():
    publish("models/m/config.pbtxt", "max_batch_size: 2")
    publish("models/m/1/model.onnx", lookup(1))
    publish("outside.onnx", lookup(9))
    with serve("models", "--poll 0.003") as server:
        for text, words in BAD_SETTINGS:
            publish("models/m/config.pbtxt", text)
            until(lambda words=words: words in reason(server))
            assert [server.infer(ids(*range(rows)))[0] for rows in (2, 3)] == [200, 400]
        publish("models/m/config.pbtxt", "max_batch_size: 3")
        until(lambda: server.answers("/v2/models/m/infer", ids(0, 0, 0)))
        publish("models/m/config.pbtxt", "}")
        publish("models/m/2/model.onnx", lookup(2))
        until(lambda: value_of(server) == ("2", 2))
        assert server.infer(ids(0, 0, 0, 0))[0] == 400 and "line 1" in reason(server)


def test_what_protobuf_takes_of_damaged_settings_is_no_syntax_error():
    draws, valid = random.Random(0), []
    while len(valid) < 40:
        text = list(EVERY_SPELLING)
        for _ in range(3):
            place = draws.randrange(len(text))
            # Python takes escapes that protobuf's other parsers refuse.
            if "\\" not in EVERY_SPELLING[max(place - 5, 0) : place + 1]:
                text[place] = draws.choice([*' \n,;:{}<>[]#"', ""])
        try:
            text_format.Parse("".join(text), ModelConfig())
        except text_format.ParseError:
            continue
        valid.append("".join(text))
        publish(f"models/m{len(valid)}/config.pbtxt", valid[-1])
    with serve("models", "--allow-load") as server:
        for number, text in enumerate(valid, 1):
            assert ": line " not in until(lambda n=number: reason(server, f"m{n}")), text


def test_a_repository_with_other_back_ends_serves_what_it_can():
    publish("models/pipeline/config.pbtxt", 'platform: "ensemble" ensemble_scheduling {step []}')
    os.makedirs("models/pipeline/1")
    os.makedirs("models/m/1/model.onnx")
    onnx.save(lookup(1, 64), "models/m/1/model.onnx/model.onnx", save_as_external_data=True)
    with (
        serve("models") as server,
        tritonclient.http.InferenceServerClient(server.address) as client,
    ):
        assert server.states() == {"m": "READY", "pipeline": "UNAVAILABLE"}
        assert '"ensemble"' in reason(server, "pipeline") and value_of(server) == ("1", 1)
        (statistics,) = client.get_inference_statistics()["model_stats"]
        assert (
            statistics["inference_stats"]["success"]["count"] == statistics["execution_count"] == 1
        )


def test_a_model_has_its_own_limits_on_time_and_on_its_queue():
    policy = "dynamic_batching {{default_queue_policy {{{}}}}}".format
    for name, config in [
        ("m", ""),
        ("hasty", parameters(timeout_seconds=0.05)),
        ("impatient", policy("default_timeout_microseconds: 30000")),
        ("short", policy("max_queue_size: 1")),
    ]:
        publish(f"models/{name}.onnx", counter())
        publish(f"models/{name}.pbtxt", config)
    with serve("models", "--workers 1") as server:
        assert server.infer(ids(ENDLESS), "hasty")[0] == 504
        with server.socket(post(ids(ENDLESS))):
            until(lambda: server.metric("busy_workers") == 1)
            assert "has waited the 0.03 seconds" in server.infer(ids(1), "impatient")[1]["error"]
            with server.socket(post(ids(1), "short")):
                until(lambda: server.metric("queued_requests") == 1)
                assert "max_queue_size" in server.infer(ids(1), "short")[1]["error"]


def test_a_scalar_is_listed_as_one_element_and_a_default_as_optional():
    publish(
        "m.onnx", parse("(float x, float[1] k = {5}) => (float y) { z = Add(x, k) y = Squeeze(z) }")
    )
    publish(
        "m.pbtxt",
        """input [{name: "x" dims: 1}, {name: "k" dims: 1 optional: true}]
        output {name: "y" dims: 1}""",
    )
    with serve("m.onnx") as server:
        for more, expected in [({}, 6), ({"k": np.float32([2])}, 3)]:
            (output,) = server.infer(request(x=np.float32([1]), **more))[1]["outputs"]
            assert (output["shape"], output["data"]) == ([1], [expected])
