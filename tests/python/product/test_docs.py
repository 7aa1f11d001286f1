"""Every example of the README and the manual runs, on small stand-ins for a user's files."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from capi import BUILD, ROOT
from clips import clip
from decoders import Decoder
from detectors import finder
from google.protobuf import text_format
from graphs import Builder
from servers import publish, serve, tls_options
from tritonclient.grpc.model_config_pb2 import ModelConfig
from walkthroughs import CONTRIBUTING, TUTORIAL

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
ENVIRONMENT = {
    "PATH": f"{BUILD}:{os.environ['PATH']}",
    "PYTHONPATH": str(BUILD / "python"),
    "no_proxy": "127.0.0.1",
}
LOCAL_RANKS = "--allow-run-as-root --oversubscribe"


def examples(language):
    found = [
        pytest.param(text, id=f"{page.name}-{index}")
        for page in PAGES
        if page not in (TUTORIAL, CONTRIBUTING)  # test_walkthroughs.py follows them
        for index, text in enumerate(
            re.findall(f"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)
        )
    ]
    assert found
    return found


def named(model, input, output):
    names = {model.graph.input[0].name: input, model.graph.output[0].name: output}
    for node in model.graph.node:
        for ports in (node.input, node.output):
            ports[:] = [names.get(name, name) for name in ports]
    model.graph.input[0].name, model.graph.output[0].name = input, output
    return model


def classifier(seed):
    g = Builder()
    colours = g.Flatten(g.GlobalAveragePool(g.input(np.float32(0), ["batch", 3, 224, 224])))
    weights = np.random.default_rng(seed).random((3, 10), np.float32)
    return named(g.model(g.MatMul(colours, weights)), "pixels", "scores")


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder, g = tmp_path_factory.mktemp("files"), Builder()
    for seed, name in enumerate(["model.onnx", "new.onnx", "models/model.onnx"]):
        publish(folder / name, classifier(seed))
    ranker = g.model(g.Relu(g.input(np.float32(0), ["batch", 3])))
    publish(folder / "ranker.onnx", named(ranker, "x", "y"))
    decoder = Decoder(layers=1, width=64, heads=4, key_heads=2, depth=16, inner=96, vocabulary=200)
    publish(folder / "decoder.onnx", decoder.model())
    np.save(folder / "cat.npy", np.ones((1, 3, 224, 224), np.float32))
    np.save(folder / "rows.npy", np.ones((9, 3, 224, 224), np.float32))
    (folder / "labels.txt").write_text("\n".join("abcdefghij"))
    clip(folder / "in.mp4", frames=3, sound="aac")
    clip(folder / "photo.jpg", frames=1)
    finder(folder / "detector.onnx")
    (folder / "photos").mkdir()
    shutil.copy(folder / "photo.jpg", folder / "photos")
    return folder


@pytest.fixture
def among_the_files(stand_ins, in_an_empty_folder):
    shutil.copytree(stand_ins, ".", dirs_exist_ok=True)


def run(*words):
    result = subprocess.run(
        words, capture_output=True, text=True, env=os.environ | ENVIRONMENT, timeout=200
    )
    lacks_gpu = "--device cuda" in str(words[-1]) and result.stderr.startswith("ferrule: cuda")
    assert result.returncode == (1 if lacks_gpu else 0), (words, result.stderr)


@pytest.mark.parametrize("text", examples("python"))
def test_a_python_example_runs(text, among_the_files):
    run(sys.executable, "-c", text)


@pytest.mark.parametrize("text", examples("c"))
def test_a_c_example_builds_and_runs(text, among_the_files):
    Path("main.c").write_text(text)
    linking = f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lferrule"
    run("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "main.c", *linking)
    run("./a.out")


@pytest.mark.parametrize("text", examples("sh"))
def test_a_shell_example_runs(text, among_the_files):
    """A server takes a free port, ranks stay on this machine, and make is not run again."""
    with contextlib.ExitStack() as servers:
        ours = None
        for line in text.replace("\\\n", "").splitlines():
            words = line.split("#")[0].rstrip("& ").split()
            if words[:2] == ["ferrule", "serve"]:
                ours = servers.enter_context(serve(words[2], " ".join(words[3:])))
            elif words[0] == "curl":
                assert words[1].startswith("localhost:8000/")
                run("sh", "-c", line.replace("localhost:8000", f"-f {ours.address}"))
            elif words[0] == "make":
                assert re.search(f"^{words[1]}:", (ROOT / "Makefile").read_text(), re.M)
            else:
                run("sh", "-c", re.sub(r"--host \S+", LOCAL_RANKS, line))


@pytest.mark.parametrize("text", examples("pbtxt"))
def test_an_example_of_settings_is_tritons_and_none_of_it_is_ignored(text, in_an_empty_folder):
    text_format.Parse(text, ModelConfig())
    publish("models/m/config.pbtxt", text)
    with serve("models", "--allow-load") as server:
        assert "ignored" not in server.log and ": line " not in server.log


def test_the_server_starts_as_the_container_and_the_manifest_say(in_an_empty_folder):
    manifest = (ROOT / "examples/serving/kubernetes.yaml").read_text()
    entry = re.search(
        r"^ENTRYPOINT (.*)", (ROOT / "examples/serving/Containerfile").read_text(), re.M
    )
    words = " ".join(json.loads(entry[1])[3:] + re.findall(r"- (--\S+)", manifest))
    tls_options()
    os.rename("server.pem", "tls.crt")
    os.rename("server.key", "tls.key")
    publish("token", "s3cret")
    words = words.replace("/secret/", "") + " --host 127.0.0.1 --grpc-port 0 --grace 0"
    with serve(publish("m.onnx", classifier(0)), words) as server:
        assert [server.ask(path)[0] for path in re.findall(r"\{path: (\S+),", manifest)] == [
            200,
            200,
        ]


@pytest.mark.parametrize("text", examples("json"))
def test_json_examples_parse(text):
    assert all(json.loads(line) for line in text.splitlines())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_is_passed_over_and_no_link_is_broken(page):
    text = page.read_text()
    assert set(re.findall(r"^```(\w*)", text, re.M)[::2]) <= {
        "c",
        "json",
        "pbtxt",
        "python",
        "sh",
        "text",
        *["diff"] * (page == CONTRIBUTING),
    }
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
