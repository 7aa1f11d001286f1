"""The server follows its files, and no request fails for it."""

import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest
from capi import BUILD, PROGRAM
from servers import echo, ids, lookup, publish, serve, until, value_of

pytestmark = [pytest.mark.sanitized, pytest.mark.usefixtures("in_an_empty_folder")]


def test_200_swaps_under_load_fail_no_request_mix_no_answer_and_keep_memory_flat():
    width, stopping, memory = 2048, threading.Event(), []
    bad = [
        b"",
        b"<html>",
        lookup(0, width).SerializeToString()[:300_000],
        echo("FLOAT").SerializeToString(),
    ]

    def load(server):
        versions = set()
        with server.connect() as connection:
            while not stopping.is_set():
                status, reply = server.infer(ids(0), connection=connection)
                assert status == 200, reply
                versions.add(int(reply["model_version"]))
                assert {value for output in reply["outputs"] for value in output["data"]} == {
                    max(versions)
                }
        return versions

    with (
        serve(publish("m.onnx", lookup(1, width)), "--poll 0.005 --max-batch 2") as server,
        ThreadPoolExecutor(3) as pool,
    ):
        clients = [pool.submit(load, server) for _ in range(3)]
        try:
            for version in range(2, 202):
                if version % 10 == 0:
                    publish("m.onnx", bad[version // 10 % len(bad)])
                    until(lambda version=version: server.loads()[1] == version // 10)
                publish("m.onnx", lookup(version, width))
                until(lambda version=version: value_of(server) == (str(version), version))
                status = Path(f"/proc/{server.process.pid}/status").read_text()
                memory.append(int(re.search(r"RssAnon:\s*(\d+)", status)[1]))
        finally:
            stopping.set()
        assert len(set.union(*(client.result() for client in clients))) > 100
        assert server.log.count("The old version serves on") == 20
    # In kB; a version takes 1,024. A sanitizer keeps what is freed.
    assert PROGRAM.parent != BUILD.resolve() or min(memory[-50:]) < min(memory[10:60]) + 1024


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
    data = lookup(2, 512).SerializeToString()
    with serve(publish("m.onnx", lookup(1)), "--poll 1") as server, open("m.onnx", "wb", 0) as file:
        for start in range(0, len(data), 2000):
            file.write(data[start : start + 2000])
            assert value_of(server) == ("1", 1)
            threading.Event().wait(0.02)
        until(lambda: value_of(server) == ("2", 2))
        assert server.loads() == [2, 0]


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
