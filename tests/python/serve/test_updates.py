"""The server follows its files, and no request fails for it."""

import contextlib
import os
import resource
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from graphs import Builder
from servers import (
    ENDLESS,
    IS_SANITIZED,
    count_to,
    counter,
    echo,
    ids,
    lookup,
    post,
    publish,
    serve,
    tensors,
    tls_options,
    until,
    value_of,
)

pytestmark = [pytest.mark.sanitized, pytest.mark.usefixtures("in_an_empty_folder")]


@contextlib.contextmanager
def http_asker(server):
    def ask():
        status, reply = server.infer(ids(0), connection=connection)
        assert status == 200, reply
        return reply["model_version"], [output["data"] for output in reply["outputs"]]

    with server.connect() as connection:
        yield ask


@contextlib.contextmanager
def grpc_asker(server):
    def ask():
        result = client.infer("m", tensors(input0=np.int64([0])))
        reply = result.get_response()
        return reply.model_version, [result.as_numpy(output.name) for output in reply.outputs]

    with server.grpc() as client:
        yield ask


@pytest.mark.parametrize("has_tls", [False, True])
def test_swaps_under_load_fail_no_request_mix_no_answer_and_keep_memory_flat(has_tls):
    swaps = 30 if IS_SANITIZED else 200
    options = f"--poll 0.005 --max-batch 2 --grpc-port 0 {tls_options() if has_tls else ''}"
    width, stopping, memory, answered = 2048, threading.Event(), [], set()
    bad = [
        b"",
        b"<html>",
        lookup(0, width).SerializeToString()[:300_000],
        echo("FLOAT").SerializeToString(),
    ]

    def load(server, asker):
        versions = set()
        with asker(server) as ask:
            while not stopping.is_set():
                version, outputs = ask()
                versions.add(int(version))
                assert (np.array(outputs) == max(versions)).all()
                answered.add((asker, max(versions)))

    with (
        serve(publish("m.onnx", lookup(1, width)), options) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        askers = [http_asker, grpc_asker]
        clients = [pool.submit(load, server, asker) for asker in askers * 2]
        try:
            for version in range(2, swaps + 2):
                if version % 10 == 0:
                    publish("m.onnx", bad[version // 10 % len(bad)])
                    until(lambda version=version: server.log.count("serves on") == version // 10)
                publish("m.onnx", lookup(version, width))
                wanted = {(asker, version) for asker in askers}
                until(lambda w=wanted: w <= answered or any(each.done() for each in clients))
                assert not any(each.done() for each in clients)
                memory.append(server.memory("RssAnon"))
        finally:
            stopping.set()
            for client in clients:
                client.result()
        assert server.log.count("The old version serves on") == swaps // 10
    # A version takes 1 MiB. A sanitizer keeps what is freed.
    assert IS_SANITIZED or min(memory[-50:]) < min(memory[10:60]) + (1 << 20)


def test_the_highest_version_that_loads_serves():
    publish("models/m/2/model.onnx", lookup(2))
    publish("models/m/10/model.onnx", b"broken")
    with serve("models") as server:
        assert value_of(server) == ("2", 2)
        assert "m/10/model.onnx" in server.ask("/v2/repository/index", b"")[1][0]["reason"]
        publish("models/m/10/model.onnx", lookup(10))
        until(lambda: value_of(server) == ("10", 10))
        assert server.ask("/v2/models/m/versions/2/infer", ids(0))[0] == 404
        shutil.rmtree("models/m/10")
        until(lambda: value_of(server) == ("2", 2))
        publish("models/m/3/model.onnx", echo("FLOAT"))
        until(lambda: server.ask("/v2/models/m")[1]["inputs"][0]["name"] == "FLOAT")
        publish("models/n.onnx", lookup(7))
        until(lambda: value_of(server, "n") == ("1", 7))
        os.remove("models/n.onnx")
        until(lambda: value_of(server, "n") == 404)


def test_a_kubernetes_volume_swaps_by_its_link():
    def mount(version):
        publish(f"volume/..{version}/m.onnx", lookup(version))
        os.utime(f"volume/..{version}/m.onnx", (1, 1))
        os.symlink(f"..{version}", "volume/..next")
        os.replace("volume/..next", "volume/..data")
        shutil.rmtree(f"volume/..{version - 1}", ignore_errors=True)

    mount(1)
    os.symlink("..data/m.onnx", "volume/m.onnx")
    with serve("volume") as server:
        for version in (2, 3):
            mount(version)
            until(lambda version=version: value_of(server) == (str(version), version))
        assert len(server.ask("/v2/repository/index", {})[1]) == 1


def test_external_data_of_any_name_is_followed_and_waited_for():
    def stage(value, data):
        shutil.rmtree("stage", ignore_errors=True)
        os.mkdir("stage")
        onnx.save(lookup(value, 64), "stage/m.onnx", save_as_external_data=True, location=data)

    stage(1, "weights")
    shutil.copytree("stage", "models")
    with serve("models/m.onnx") as server:
        stage(2, "weights")
        os.replace("stage/weights", "models/weights")
        until(lambda: value_of(server) == ("2", 2))
        stage(3, "late")
        os.replace("stage/m.onnx", "models/m.onnx")
        until(lambda: server.loads() == [2, 1])
        os.replace("stage/late", "models/late")
        until(lambda: value_of(server) == ("3", 3))


def test_a_file_that_is_still_being_written_is_left_alone():
    data, poll = lookup(2, 512).SerializeToString(), 0.2
    with serve(publish("m.onnx", lookup(1)), f"--poll {poll}") as server:
        moments = [time.monotonic()]
        with open("m.onnx", "wb", 0) as file:
            for start in range(0, len(data), 4000):
                assert value_of(server) == ("1", 1)
                time.sleep(0.01)
                file.write(data[start : start + 4000])
                moments.append(time.monotonic())
        until(lambda: value_of(server)[1] == 2)
        # If this test was held up, the file did stand still.
        assert server.loads() == [2, 0] or max(np.diff(moments)) > poll / 2


def test_loading_on_request_stays_within_the_folder():
    publish("models/m.onnx", lookup(1))
    publish("outside.onnx", lookup(9))
    with serve("models", "--allow-load --poll 1000") as server:

        def order(name, verb, body=b"{}"):
            return server.ask(f"/v2/repository/models/{name}/{verb}", body)

        assert order("m", "unload")[0] == 200 and value_of(server) == 503
        assert order("m", "load")[0] == 200 and value_of(server) == ("2", 1)
        publish("models/n.onnx", b"broken")
        assert "models/n.onnx" in order("n", "load")[1]["error"]
        for name in ("outside", "..%2Foutside", "..", "%2E%2E"):
            assert order(name, "load")[0] == 404
        assert order("m", "load", {"parameters": {"file:1/model.onnx": "AA=="}})[0] == 400


def test_a_file_that_would_fail_present_requests_does_not_replace_its_elder():
    narrow, failing = lookup(2), lookup(3)
    narrow.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    for table in failing.graph.initializer:
        table.dims[0], table.raw_data = 0, b""
    with serve(publish("m.onnx", lookup(1))) as server:
        for model, words in [(narrow, "takes fewer shapes"), (failing, "fails on zeros")]:
            publish("m.onnx", model)
            until(lambda words=words: words in server.log)
            assert server.infer(ids(0, 1))[1]["model_version"] == "1"


def test_an_order_to_load_succeeds_if_an_older_version_does():
    publish("models/m/1/model.onnx", lookup(1))
    publish("models/m/2/model.onnx", b"broken")
    with serve("models", "--allow-load") as server:
        orders = ["unload", "load", "load"]
        statuses = [server.ask(f"/v2/repository/models/m/{order}", b"")[0] for order in orders]
        assert statuses == [200, 200, 400] and value_of(server) == ("1", 1)


def test_an_update_that_lacked_memory_is_tried_again():
    g = Builder()
    size = g.input(np.int64(0), [1])
    held = g.Expand(g.Cast(size, to=onnx.TensorProto.FLOAT), size)
    trips = count_to(g, g.Squeeze(g.Mul(size, np.int64(1 << 30))))
    publish("models/holder.onnx", g.model(g.ReduceMax(g.Add(held, trips))))
    publish("models/m.onnx", lookup(1))
    with serve("models", "--memory-limit 16 --allow-load") as server:
        with server.socket(post(ids(15 << 18), "holder")):
            until(lambda: server.metric("host_memory_bytes") > 15 << 20)
            publish("models/m.onnx", lookup(2, 4096))
            until(lambda: "It will be tried again" in server.log)
            assert value_of(server) == ("1", 1) and server.loads() == [1, 1]
            assert server.ask("/v2/repository/models/m/load", b"")[0] == 503
        until(lambda: value_of(server) == ("2", 2))


def test_a_large_request_keeps_out_only_an_update_that_could_never_answer_it():
    def table(rows, width):
        g = Builder()
        return g.model(g.Gather(np.ones((rows, width), np.float32), g.input(np.int64(0), ["n"])))

    with serve(publish("m.onnx", table(1 << 13, 256)), "--memory-limit 20") as server:
        assert server.infer(ids(*[0] * 5000, parameters={"binary_data_output": True}))[0] == 200
        publish("m.onnx", table(1, 4096))
        until(lambda: server.loads() == [1, 1])
        publish("m.onnx", table(1, 800))
        until(lambda: server.loads()[0] == 2)


def test_a_lack_of_descriptors_loses_no_model_and_no_update():
    publish("models/m/1/model.onnx", lookup(1))
    with serve("models") as server, server.connect() as own:
        pid = server.process.pid
        until(lambda: b"ferrule_connections 1\n" in server.ask("/metrics", connection=own)[1])

        def taken():
            return {int(name) for name in os.listdir(f"/proc/{pid}/fd")}

        def one_to_spare():
            """It opens the served folder, and none within. A look may hold some just now."""
            first_free = min(set(range(1000)) - taken())
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (first_free + 1, limits[1]))
            return "cannot read all of models: Too many open files" in server.log

        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        until(one_to_spare)
        assert server.infer(ids(0), connection=own)[1]["model_version"] == "1"
        publish("models/m/2/model.onnx", lookup(2))
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        until(lambda: value_of(server) == ("2", 2))


def test_an_endless_first_run_is_cut_short_and_sigterm_gives_it_up():
    publish("before/m.onnx", lookup(1))
    publish("after/a.onnx", counter(ENDLESS))
    publish("after/m.onnx", lookup(2))
    for number in range(200):
        os.link("after/a.onnx", f"after/z{number:03}.onnx")
    os.symlink("before", "models")
    with serve("models") as server:
        os.symlink("after", "next")
        os.replace("next", "models")
        until(lambda: value_of(server) == ("2", 2))
        until(lambda: server.states().get("z199") == "LOADING")
        assert server.ask("/v2/health/ready")[0] == 200
        assert server.ask("/v2/models/z199/ready")[0] == 503
        server.process.terminate()
        server.process.wait()
        assert "its load is given up" in server.log


def test_a_file_whose_first_run_has_no_end_does_not_replace_its_elder():
    def is_refused():
        with serve(publish("m.onnx", counter()), "--timeout 0.2") as server:
            publish("m.onnx", counter(ENDLESS))
            until(lambda: sum(server.loads()) == 2)
            return server.loads() == [1, 1] and until(lambda: "its deadline" in server.log)

    # A machine that holds up the elder's run too makes the two alike.
    assert any(is_refused() for _ in range(5))


def test_each_of_many_models_follows_its_own_file():
    def name(number):
        return f"m{number * 37 % 101}"

    for number in range(0, 60, 2):
        publish(f"models/{name(number)}.onnx", lookup(number))
    with serve("models", "--poll 0.002") as server:
        for number in range(1, 60, 2):
            publish(f"models/{name(number)}/7/model.onnx", lookup(number))
        for number in range(0, 60, 6):
            os.remove(f"models/{name(number)}.onnx")
        left = [number for number in range(60) if number % 6]
        until(lambda: server.states() == {name(number): "READY" for number in left})
        assert list(server.states()) == sorted(map(name, left))
        assert [value_of(server, name(number))[1] for number in left] == left
