"""`ferrule serve` against FastAPI with ONNX Runtime, under wrk on the same machine."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import timing
import zoo
from servers import serve

ROUNDS, SECONDS, CONNECTIONS = 5, 3, 32
CORES = len(os.sched_getaffinity(0))
SCRIPT = """wrk.method, wrk.body = "POST", [==[%s]==]
function done(summary, latency)
    local e = summary.errors
    print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
          e.connect + e.read + e.write + e.status + e.timeout)
end"""


@contextlib.contextmanager
def fastapi(model: Path, processes: int) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = f"-m uvicorn fastapi_peer:app --port {port} --workers {processes} --log-level error"
    settings = {"MODEL": str(model), "THREADS": str(CORES // processes)}
    command = [sys.executable, *words.split(), "--app-dir", str(Path(__file__).parent)]
    with subprocess.Popen(command, env=os.environ | settings) as process:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def ask(url: str, body: str) -> np.ndarray:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(300):
        with (
            contextlib.suppress(OSError),
            opener.open(f"{url}/v2/models/m/infer", body.encode()) as reply,
        ):
            return np.array(json.load(reply)["outputs"][0]["data"])
        threading.Event().wait(0.1)
    raise RuntimeError(f"{url} does not answer")


def load(url: str) -> tuple[float, float]:
    """Requests a second, and the 99th percentile in ms."""
    words = (
        f"wrk -t1 -c{CONNECTIONS} -d{SECONDS}s --timeout 20s -s post.lua {url}/v2/models/m/infer"
    )
    rate, p99, errors = subprocess.check_output(words.split(), text=True).splitlines()[-1].split()
    assert errors == "0"
    threading.Event().wait(0.5)  # for the requests that wrk left
    return float(rate), float(p99)


def load_while_swapping(url: str) -> tuple[float, float]:
    done = threading.Event()

    def swap() -> None:
        while not done.wait(0.7):
            os.utime("m.onnx")

    thread = threading.Thread(target=swap)
    thread.start()
    try:
        return load(url)
    finally:
        done.set()
        thread.join()


def compare(title: str, name: str, size: int, batch: int) -> None:
    model, types = zoo.model_path(name), {"f": "FP32", "i": "INT64"}
    inputs = [
        {"name": key, "datatype": types[a.dtype.kind], "shape": a.shape, "data": a.ravel().tolist()}
        for key, a in zoo.feeds(name, 1, size).items()
    ]
    body = json.dumps({"inputs": inputs})
    Path("post.lua").write_text(SCRIPT % body)
    shutil.copy(model, "m.onnx")
    with (
        serve("m.onnx", "--poll 0.2") as plain,
        serve(
            shutil.copy(model, Path(tempfile.mkdtemp(dir="."), "m.onnx")),
            f"--poll 1 --max-batch {batch}",
        ) as batching,
        fastapi(model, 1) as one,
        fastapi(model, CORES) as many,
    ):
        urls = {
            "FastAPI, one process": one,
            "FastAPI, one for each core": many,
            "Ferrule": plain.url,
            f"Ferrule, --max-batch {batch}": batching.url,
        }
        for url in urls.values():
            np.testing.assert_allclose(ask(url, body), ask(one, body), atol=1e-4)
        rounds = [
            {key: load(url) for key, url in urls.items()}
            | {"Ferrule, during swaps": load_while_swapping(plain.url)}
            for _ in range(ROUNDS)
        ]
        swaps = plain.loads()[0] - 1
    best_peer = [max(each[key][0] for key in each if "FastAPI" in key) for each in rounds]
    timing.print_header(title, "Requests a second", "p99, ms", "To the better FastAPI")
    for key in rounds[0]:
        rates, tails = ([each[key][i] for each in rounds] for i in range(2))
        figures = f"{statistics.median(rates):.0f}", f"{statistics.median(tails):.1f}"
        timing.print_row([key, *figures, timing.ratio_text(rates, best_peer)])
    print(f"\n{swaps:.0f} swaps, and no failed request.")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        compare("Ranking MLP", "ranking", 1, 16)
        compare("MiniLM-L6, 16 tokens", "minilm", 16, 8)


if __name__ == "__main__":
    main()
