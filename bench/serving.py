"""`ferrule serve` against Python servers over ONNX Runtime, under wrk and h2load on one machine."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import grpc
import numpy as np
import timing
import zoo
from servers import CHANNEL, request, serve, tls_options
from tritonclient.grpc import service_pb2

ROUNDS, SECONDS, CONNECTIONS = 3, 2, 32
CORES = len(os.sched_getaffinity(0))
SCRIPT = """wrk.method, wrk.body = "POST", io.open("%s", "rb"):read("*a")
wrk.headers["Inference-Header-Content-Length"] = "%d"
function done(summary, latency)
    local e = summary.errors
    print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
          e.connect + e.read + e.write + e.status + e.timeout)
end"""


Figures = tuple[float, float]  # requests a second, and the 99th percentile in ms
METHOD = "/inference.GRPCInferenceService/ModelInfer"


@contextlib.contextmanager
def peer(kind: str, model: Path, processes: int) -> Iterator[str]:
    """Its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = f"-m uvicorn fastapi_peer:app --port {port} --workers {processes} --log-level error"
    commands = [words] if kind == "http" else [f"-m grpc_peer {port}"] * processes
    settings = {"MODEL": str(model), "THREADS": str(CORES // processes)}
    settings["PYTHONPATH"] = str(Path(__file__).parent)
    with contextlib.ExitStack() as stack:
        for command in commands:
            process = subprocess.Popen(
                [sys.executable, *command.split()], env=os.environ | settings
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
        yield f"127.0.0.1:{port}"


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


def ask_grpc(address: str, message: bytes) -> np.ndarray:
    with grpc.insecure_channel(address, CHANNEL) as channel:
        reply = channel.unary_unary(METHOD)(message, timeout=60, wait_for_ready=True)
    raw = service_pb2.ModelInferResponse.FromString(reply).raw_output_contents[0]
    return np.frombuffer(raw, np.float32)


def load(url: str, form: str = "json") -> Figures:
    words = f"wrk -t1 -c{CONNECTIONS} -d{SECONDS}s --timeout 20s -s {form}.lua"
    lines = subprocess.check_output([*words.split(), f"{url}/v2/models/m/infer"], text=True)
    rate, p99, errors = lines.splitlines()[-1].split()
    assert errors == "0"
    threading.Event().wait(0.5)  # for the requests that wrk left
    return float(rate), float(p99)


def load_grpc(url: str) -> Figures:
    """As many connections as wrk has, with one call at a time on each."""
    Path("calls").unlink(missing_ok=True)
    words = f"h2load -c{CONNECTIONS} -D{SECONDS} -d message --log-file calls -H te:trailers"
    words += f" -H content-type:application/grpc {url}{METHOD}"
    report = subprocess.check_output(words.split(), text=True)
    microseconds = np.loadtxt("calls", usecols=2)
    # A call that fails has no message, so every one must have brought that many bytes.
    data = re.search(r"\((\d+)\) data", report)
    assert data and int(data[1]) >= len(microseconds) * Path("answer").stat().st_size, report
    threading.Event().wait(0.5)
    return len(microseconds) / SECONDS, float(np.percentile(microseconds, 99)) / 1e3


def while_swapping(measure: Callable[[], Figures]) -> Figures:
    done = threading.Event()

    def swap() -> None:
        while not done.wait(0.7):
            os.utime("m.onnx")

    thread = threading.Thread(target=swap)
    thread.start()
    try:
        return measure()
    finally:
        done.set()
        thread.join()


def write_requests(feeds: dict[str, np.ndarray]) -> tuple[str, bytes]:
    """One request in each form, for the load generators. Returns the JSON and gRPC's message."""
    raws = [array.tobytes() for array in feeds.values()]
    inputs = request(**feeds)["inputs"]
    body = json.dumps({"inputs": inputs})
    for each in inputs:
        del each["data"]
    message: bytes = service_pb2.ModelInferRequest(
        model_name="m", inputs=inputs, raw_input_contents=raws
    ).SerializeToString()
    Path("message").write_bytes(struct.pack(">BI", 0, len(message)) + message)
    for each, raw in zip(inputs, raws, strict=True):
        each["parameters"] = {"binary_data_size": len(raw)}
    head = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}})
    for form, text, rest in [("json", body, b""), ("binary", head, b"".join(raws))]:
        Path(form).write_bytes(text.encode() + rest)
        Path(f"{form}.lua").write_text(SCRIPT % (form, len(text)))
    return body, message


def report(title: str, rounds: list[dict[str, Figures]]) -> None:
    def best(*words: str) -> list[float]:
        keys = [key for key in rounds[0] if all(word in key for word in words)]
        return [max(each[key][0] for key in keys) for each in rounds]

    timing.print_header(title, "Requests a second", "p99, ms", "To the better peer")
    for key in rounds[0]:
        rates, tails = ([each[key][i] for each in rounds] for i in range(2))
        figures = f"{statistics.median(rates):.0f}", f"{statistics.median(tails):.1f}"
        peers = best("Python", key.split(",")[0])
        timing.print_row([key, *figures, timing.ratio_text(rates, peers)])
    http, over_grpc, batches = (
        [each[key][0] for each in rounds] for key in ("HTTP, JSON", "gRPC", "HTTP, JSON, batches")
    )
    print(f"\ngRPC to HTTP with JSON: {timing.ratio_text(over_grpc, http)}")
    print(f"gRPC to HTTP with binary tensors: {timing.ratio_text(over_grpc, best('binary'))}")
    print(f"With batches to without: {timing.ratio_text(batches, http)}")


def compare(title: str, name: str, size: int, batch: int) -> None:
    model = zoo.model_path(name)
    body, message = write_requests(zoo.feeds(name, 1, size))
    shutil.copy(model, "m.onnx")
    steady = shutil.copy(model, Path(tempfile.mkdtemp(dir="."), "m.onnx"))
    with (
        serve("m.onnx", "--poll 0.2 --grpc-port 0") as plain,
        serve(steady, f"--poll 1 --max-batch {batch}") as batching,
        serve(steady, f"--poll 1 --grpc-port 0 {tls_options()}") as secure,
        peer("http", model, 1) as http_one,
        peer("http", model, CORES) as http_many,
        peer("grpc", model, 1) as grpc_one,
        peer("grpc", model, CORES) as grpc_many,
    ):
        expected = ask(f"http://{http_one}", body)
        for url in (f"http://{http_many}", plain.url, batching.url):
            np.testing.assert_allclose(ask(url, body), expected, atol=1e-4)
        for address in (grpc_one, grpc_many, plain.grpc_address):
            np.testing.assert_allclose(ask_grpc(address, message), expected, atol=1e-4)
        Path("answer").write_bytes(expected.astype(np.float32).tobytes())
        own_grpc = partial(load_grpc, f"http://{plain.grpc_address}")
        measures: dict[str, Callable[[], Figures]] = {
            "HTTP, Python, one process": partial(load, f"http://{http_one}"),
            "HTTP, Python, one for each core": partial(load, f"http://{http_many}"),
            "HTTP, JSON, during swaps": partial(while_swapping, partial(load, plain.url)),
            "HTTP, JSON, batches": partial(load, batching.url),
            "HTTP, JSON": partial(load, plain.url),
            "HTTP, binary tensors": partial(load, plain.url, "binary"),
            "gRPC": own_grpc,
            "gRPC, TLS": partial(load_grpc, f"https://{secure.grpc_address}"),
            "gRPC, Python, one process": partial(load_grpc, f"http://{grpc_one}"),
            "gRPC, Python, one for each core": partial(load_grpc, f"http://{grpc_many}"),
        }
        report(title, [{key: each() for key, each in measures.items()} for _ in range(ROUNDS)])
        print(f"{plain.loads()[0] - 1:.0f} swaps, and no failed request.")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        compare("Ranking MLP", "ranking", 1, 16)
        compare("MiniLM-L6, 16 tokens", "minilm", 16, 8)


if __name__ == "__main__":
    main()
