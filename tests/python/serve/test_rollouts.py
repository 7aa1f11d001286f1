"""A version takes traffic only after a trial, and the settings choose which versions serve."""

import shutil

import numpy as np
import pytest
from servers import ids, lookup, parameters, parse, publish, request, serve, until, value_of

pytestmark = [pytest.mark.sanitized, pytest.mark.usefixtures("in_an_empty_folder")]


def broken(name="input0"):
    """It loads, and no input can pass its Reshape."""
    return parse(f"""(int64[n] {name}) => (float[n, 7] y)
        <int64[2] to = {{-1, 7}}, float[5] c = {{1, 2, 3, 4, 5}}>
        {{ f = Cast<to = 1>({name}) s = ReduceSum(f) t = Add(c, s) y = Reshape(t, to) }}""")


def divider(by):
    """It takes inputs whose length `by` divides."""
    return parse(f"""(int64[n] input0) => (int64[m, {by}] y) <int64[2] to = {{-1, {by}}}>
        {{ y = Reshape(input0, to) }}""")


def reason(server):
    return server.ask("/v2/repository/index", b"")[1][-1]["reason"]


def versions(server):
    return server.ask("/v2/models/m")[1]["versions"]


@pytest.mark.parametrize("name", ["input0", "other"])
def test_a_version_that_cannot_run_is_kept_out_also_at_a_restart(name):
    publish("models/m/1/model.onnx", lookup(1))
    with serve("models", "--allow-load") as server:
        publish("models/m/2/model.onnx", broken(name))
        assert "m/2/model.onnx: it fails on zeros" in until(lambda: reason(server))
        assert "Reshape" in server.log and "The old version serves on" in server.log
        assert server.ask("/v2/repository/models/m/load", b"")[0] == 400
        assert value_of(server) == ("1", 1) and server.loads() == [1, 1]
    publish("models/m/3/model.onnx", broken(name))
    with serve("models") as server:
        assert value_of(server) == ("1", 1) and "m/3/model.onnx" in reason(server)
        publish("models/m/4/model.onnx", lookup(4))
        until(lambda: value_of(server) == ("4", 4) and not reason(server))


def test_the_trial_takes_the_shapes_of_the_last_request():
    publish("models/m/1/model.onnx", divider(3))
    with serve("models") as server:
        assert server.infer(ids(*range(9)))[0] == 200
        publish("models/m/2/model.onnx", divider(1 << 6))
        assert "fails on zeros, which version 1 takes" in until(lambda: reason(server))
        publish("models/m/3/model.onnx", divider(9))
        until(lambda: versions(server) == ["3"])


@pytest.mark.parametrize("path", ["models/m/{}/model.onnx", "models/m.onnx"])
def test_a_version_that_no_trial_can_settle_is_judged_by_its_first_request(path):
    def fussy(entries):
        """It takes indices from 1000 on, which neither zeros nor ones are."""
        return parse(f"""(int64[n] input0) => (float[n] y) <int64 k = {{1000}},
            float[{entries}] table = {{{", ".join([str(entries)] * entries)}}}>
            {{ i = Sub(input0, k) y = Gather(table, i) }}""")

    def answer(index):
        status, reply = server.infer(ids(index))
        return reply["outputs"][0]["data"][0] if status == 200 else status

    publish(path.format(1), fussy(5))
    with serve("models") as server:
        assert answer(1004) == 5
        publish(path.format(2), fussy(2))
        until(lambda: reason(server) == "it has passed no run yet")
        assert [answer(2000), answer(1004)] == [400, 5]
        until(lambda: "failed a request" in reason(server))
        assert versions(server) == ["1"] and answer(1000) == 5
        publish(path.format(3), fussy(7))
        until(lambda: answer(1004) == 7)


def test_a_model_that_has_never_run_is_blamed_for_a_request_that_fits_it():
    with serve(publish("m.onnx", broken())) as server:
        status, reply = server.infer(ids(1))
        assert status == 500 and "cannot run" in reply["error"] and "serves untried" in server.log
        assert server.infer(request(input0=np.int64([[1]])))[0] == 400
    with serve(publish("m.onnx", divider(3))) as server:
        assert [server.infer(ids(*range(count)))[0] for count in (3, 4)] == [200, 400]


def test_a_model_that_is_sure_to_fail_is_not_ready():
    publish("m.pbtxt", "output {name: 'y' dims: [2] reshape {shape: [2, 1, 1]}}")
    with serve(publish("m.onnx", divider(1))) as server:
        assert server.ask("/v2/models/m/ready")[0] == 503 and server.infer(ids(1))[0] == 500
        assert server.states() == {"m": "UNAVAILABLE"}


def test_warm_up_samples_are_the_trial():
    sample = """model_warmup {name: "rows" count: 3
        inputs {key: "input0" value {data_type: TYPE_INT64 dims: 2 input_data_file: "ids"}}}
        model_warmup {inputs {key: "input0" value {dims: 6 random_data: true}}}"""
    publish("models/m/config.pbtxt", sample)
    publish("models/m/warmup/ids", np.int64([3, 63]).tobytes())
    publish("models/m/1/model.onnx", lookup(1))
    short = lookup(2)
    for table in short.graph.initializer:
        table.dims[0], table.raw_data = 32, table.raw_data[: len(table.raw_data) // 2]
    with serve("models") as server:
        publish("models/m/2/model.onnx", short)
        assert 'its warm-up sample "rows"' in until(lambda: reason(server))
        assert value_of(server) == ("1", 1)
        publish("models/m/warmup/ids", np.int64([3, 31]).tobytes())
        until(lambda: value_of(server) == ("2", 2))


def test_the_policy_chooses_the_versions_and_one_can_be_pinned():
    def configure(text, expected, chosen):
        publish("models/m/config.pbtxt", text)
        until(lambda: versions(server) == expected and value_of(server) == (str(chosen), chosen))
        for number in "1234":
            status, reply = server.ask(f"/v2/models/m/versions/{number}/infer", ids(0))
            assert status == (200 if number in expected else 404)
            assert status == 404 or reply["outputs"][0]["data"][0] == int(number)

    for number in (1, 2, 3):
        publish(f"models/m/{number}/model.onnx", lookup(number))
    with serve("models") as server:
        configure("version_policy {all {}}", ["1", "2", "3"], 3)
        assert server.metric('version_requests_total{model="m",version="2",result="ok"}') == 1
        assert [row["version"] for row in server.ask("/v2/repository/index", b"")[1]] == [*"123"]
        configure("version_policy {latest {num_versions: 2}}", ["2", "3"], 3)
        configure(parameters(default_version=1), ["1", "3"], 1)
        configure("version_policy: {specific: {versions: [2]}}", ["2"], 2)
        publish("models/m/4/model.onnx", lookup(4))
        publish("models/m/config.pbtxt", "version_policy {specific {versions: 9}}")
        assert "names version 9, which has no folder" in until(lambda: reason(server))
        assert value_of(server) == ("2", 2)
        publish("models/m/config.pbtxt", parameters(default_version=8))
        until(lambda: "version 8" in reason(server))
        assert value_of(server) == ("2", 2)
        configure("", ["4"], 4)


def test_strict_readiness_waits_for_every_model():
    publish("models/m.onnx", lookup(1))
    publish("models/n/1/model.onnx", b"broken")
    with serve("models", "--strict-readiness --allow-load", waits=False) as server:
        until(lambda: server.states() == {"m": "READY", "n": "UNAVAILABLE"})
        assert server.ask("/v2/health/ready")[0] == 503 and value_of(server) == ("1", 1)
        publish("models/n/1/model.onnx", lookup(2))
        until(lambda: server.answers("/v2/health/ready"))
        assert server.ask("/v2/repository/models/n/unload", b"")[0] == 200
        assert server.answers("/v2/health/ready")
        shutil.rmtree("models/n")
        until(lambda: server.states() == {"m": "READY"})
