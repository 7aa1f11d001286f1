"""A server that a test starts on a free loopback port, and models for it."""

import contextlib
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx.parser
import tritonclient.grpc
from capi import BUILD, PROGRAM
from graphs import Builder
from onnx import TensorProto, helper
from tritonclient.utils import np_to_triton_dtype

IS_SANITIZED = PROGRAM.parent != BUILD.resolve()
ENDLESS = 2**60
# In seconds. Only a test that fails waits so long.
PATIENCE = 120
CHANNEL = [
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
]


def until(condition):
    end = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.003)
    return result


def certify(name, issuer=None):
    """Writes NAME.pem and NAME.key: an authority's, or with `issuer` those of this host."""
    words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    words += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
    if issuer:
        words += f" -CA {issuer}.pem -CAkey {issuer}.key -addext subjectAltName=IP:127.0.0.1"
        words += " -addext basicConstraints=CA:FALSE"
    subprocess.run(words.split(), check=True, capture_output=True)


def tls_options():
    certify("ca")
    certify("server", "ca")
    return "--tls-cert server.pem --tls-key server.key"


class Server:
    """With TLS, its clients trust ca.pem, and show the certificate that `identity` names."""

    def __init__(self, process, log):
        self.process, self._log = process, log
        addresses = json.loads(process.stdout.readline())
        self.url, self.grpc_address = addresses["url"], addresses.get("grpc")
        self.address = self.url.split("//")[1]
        self.port = int(self.url.rsplit(":", 1)[1])
        self.has_tls = self.url.startswith("https")
        self.authority = os.path.abspath("ca.pem")
        self.identity = "client" if Path("client.pem").exists() else None

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def connect(self):
        if not self.has_tls:
            return contextlib.closing(http.client.HTTPConnection(self.address, timeout=PATIENCE))
        context = ssl.create_default_context(cafile=self.authority)
        if self.identity:
            context.load_cert_chain(f"{self.identity}.pem", f"{self.identity}.key")
        return contextlib.closing(
            http.client.HTTPSConnection(self.address, timeout=PATIENCE, context=context)
        )

    def grpc(self):
        """Triton's client, on a connection of its own."""
        files = {"root_certificates": self.authority} if self.has_tls else {}
        if self.has_tls and self.identity:
            files["certificate_chain"] = f"{self.identity}.pem"
            files["private_key"] = f"{self.identity}.key"
        return tritonclient.grpc.InferenceServerClient(
            self.grpc_address, ssl=self.has_tls, channel_args=CHANNEL, **files
        )

    def socket(self, data=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)
        connection.sendall(data)
        return connection

    def ask(self, path, body=None, headers=(), connection=None):
        """The status and the body, parsed strictly if it is JSON. With a body, it is a POST."""
        with contextlib.nullcontext(connection) if connection else self.connect() as own:
            body = json.dumps(body) if isinstance(body, dict | list) else body
            own.request("GET" if body is None else "POST", path, body, dict(headers))
            reply = own.getresponse()
            data = reply.read()
        if reply.getheader("Content-Type") == "application/json":
            data = json.loads(data.decode(), parse_constant=lambda word: 1 / 0)
        return reply.status, data

    def answers(self, path, body=None):
        """With 200. A short --idle-timeout may close the connection of a test that is held up."""
        with contextlib.suppress(ConnectionError):
            return self.ask(path, body)[0] == 200

    def infer(self, body, model="m", **options):
        return self.ask(f"/v2/models/{model}/infer", body, **options)

    def metric(self, sample):
        found = re.search(
            f"^ferrule_{re.escape(sample)} (.*)", self.ask("/metrics")[1].decode(), re.M
        )
        return float(found[1]) if found else 0

    def memory(self, field):
        """In bytes, of a field such as VmRSS."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) << 10

    def states(self):
        return {row["name"]: row["state"] for row in self.ask("/v2/repository/index", b"")[1]}

    def loads(self, model="m"):
        return [
            self.metric(f'loads_total{{model="{model}",result="{r}"}}') for r in ("ok", "failed")
        ]


@contextlib.contextmanager
def serve(path, options="", waits=True, **environment):
    """The server must exit 0 on SIGTERM, which under a sanitizer also means no finding."""
    words = [PROGRAM, "serve", path, "--port", "0", "--json", "--poll", "0.02"]
    words += ["--timeout", "none", "--idle-timeout", "1000", *options.split()]
    environment = os.environ | {"TSAN_OPTIONS": "atexit_sleep_ms=0"} | environment
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log, env=environment) as process,
    ):
        try:
            server = Server(process, log)
            until(lambda: not waits or server.answers("/v2/health/ready"))
            yield server
            process.terminate()
            assert process.wait(PATIENCE) == 0, server.log
        except BaseException:
            print(Path(log.name).read_text())
            raise
        finally:
            process.kill()


def publish(path, model):
    """By a rename, as a careful deployment does."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    model = model.encode() if isinstance(model, str) else model
    path.with_name(".new").write_bytes(
        model if isinstance(model, bytes) else model.SerializeToString()
    )
    path.with_name(".new").replace(path)
    return path


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')


def parameters(**values):
    """As lines of a config.pbtxt."""
    return "".join(
        f'parameters {{key: "{key}" value {{string_value: "{value}"}}}}\n'
        for key, value in values.items()
    )


def tensors(client=tritonclient.grpc, **arrays):
    """For one of Triton's clients."""
    return [
        client.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(
            array
        )
        for name, array in arrays.items()
    ]


def request(parameters=None, **arrays):
    """In JSON."""
    inputs = [
        {
            "name": name,
            "datatype": np_to_triton_dtype(a.dtype),
            "shape": a.shape,
            "data": a.ravel().tolist(),
        }
        for name, a in arrays.items()
    ]
    return {"inputs": inputs, "parameters": parameters}


def at_once(server, bodies):
    with ThreadPoolExecutor(len(bodies)) as pool:
        return list(pool.map(server.infer, bodies))


def lookup(value, width=4):
    """Two outputs, each from a table that holds `value`. An index above 63 is an error."""
    g = Builder()
    ids = g.input(np.int64(0), ["n"])
    tables = (
        np.full((64, width), value, np.float32) + np.float32(np.arange(64)[:, None] * step)
        for step in (0, 1000)
    )
    return g.model(*(g.Gather(table, ids) for table in tables))


def ids(*numbers, **more):
    return {
        "inputs": [
            {"name": "input0", "datatype": "INT64", "shape": [len(numbers)], "data": numbers}
        ],
        **more,
    }


def post(body, model="m", more=""):
    data = json.dumps(body)
    head = f"POST /v2/models/{model}/infer HTTP/1.1\r\nHost: a\r\nContent-Length: {len(data)}"
    return f"{head}\r\n{more}\r\n{data}".encode()


def value_of(server, model="m"):
    status, reply = server.infer(ids(0), model)
    return (reply["model_version"], reply["outputs"][0]["data"][0]) if status == 200 else status


def count_to(g, trips):
    body = Builder(prefix="body")
    _, more, total = (
        body.input(np.int64(0), []),
        body.input(True, []),
        body.input(np.float32(0), []),
    )
    graph = body.graph(body.Identity(more), body.Add(total, 1.0))
    return g.Loop(trips, np.array(True), 0.0, body=graph)


def counter(start=0):
    """It takes as long as its input says, added to `start`."""
    g = Builder()
    return g.model(count_to(g, g.Squeeze(g.Add(g.input(np.int64(0), [1]), np.int64(start)))))


def expander():
    """It gives as many floats as its input says."""
    g = Builder()
    return g.model(g.Expand(1.0, g.input(np.int64(0), [1])))


def echo(*names, shape=None):
    """An Identity for each of ONNX's types that is named."""
    ports = [
        [helper.make_tensor_value_info(prefix + n, getattr(TensorProto, n), shape) for n in names]
        for prefix in ("", "out_")
    ]
    nodes = [helper.make_node("Identity", [name], [f"out_{name}"]) for name in names]
    return helper.make_model(
        helper.make_graph(nodes, "g", *ports), opset_imports=[helper.make_opsetid("", 21)]
    )
