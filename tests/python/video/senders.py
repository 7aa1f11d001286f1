"""Servers of video on loopback. Each acts on the requests that it gets, and never on a clock."""

import base64
import contextlib
import http.server
import os
import re
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
from pathlib import Path
from unittest import mock


@contextlib.contextmanager
def running(server, certificate=None):
    """Gives its host and port. A handler that is to stay silent waits for `server.done`."""
    server.done, server.daemon_threads = threading.Event(), True
    server.handle_error = lambda *_: None  # readers hang up at will
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, certificate + ".key")
        server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    with server, mock.patch.dict(os.environ, no_proxy="*"):
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.done.set()
            server.shutdown()


def certificate(name, address="127.0.0.1"):
    """One that signs itself, so that it is also its own CA file."""
    words = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2
        -subj /CN={name} -addext subjectAltName=IP:{address} -keyout {name}.key -out {name}"""
    subprocess.run(words.split(), check=True, capture_output=True)
    return name


def raw_http(*replies):
    """Each connection gets its bytes, and then silence; or the end, if they are in a list."""
    remaining = list(replies)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            reply = remaining.pop(0) if remaining else b""
            self.wfile.write(reply[0] if isinstance(reply, list) else reply)
            if not isinstance(reply, list):
                self.server.done.wait()

    return running(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))


def read_file(name):
    return Path(name).read_bytes() if Path(name).exists() else None


def site(answer=read_file, certificate=None):
    """`answer` gives the bytes of a path, None for 404, or the text of a URL to redirect to."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self):
            body = answer(self.path[1:].split("?")[0])
            self.send_response_only({bytes: 200, str: 302}.get(type(body), 404))
            if isinstance(body, str):
                self.send_header("Location", body)
            body = body if isinstance(body, bytes) else b""
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    return running(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler), certificate)


def playlist(numbers, ended=False, prefix=""):
    """Of the segments 0.ts and so on. It claims that they are short, and so is soon read again."""
    head = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:{numbers[0]}\n"
    segments = "".join(f"#EXTINF:0.01,\n{prefix}{number}.ts\n" for number in numbers)
    return (head + segments + "#EXT-X-ENDLIST\n" * ended).encode()


def camera(stream, agrees, delivers, certificate=None):
    """RTSP, of a bare H.264 stream whose frames are one small unit each. It `agrees` to some of the
    transports "tcp" and "udp", and its packets arrive by those that it `delivers`."""
    units = [unit.rstrip(b"\0") for unit in stream.split(b"\0\0\1")[1:]]
    sets = b",".join(base64.b64encode(unit) for unit in units[:2]).decode()
    description = (
        "v=0\r\nc=IN IP4 127.0.0.1\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
        f"a=fmtp:96 sprop-parameter-sets={sets}\r\na=control:video\r\n"
    )
    frames = [unit for unit in units if unit[0] & 31 in (1, 5)]
    packets = [
        struct.pack(">BBHII", 0x80, 0x80 | 96, i, i * 3600, 1) + unit
        for i, unit in enumerate(frames)
    ]
    goodbye = struct.pack(">BBHI", 0x81, 203, 1, 1) + bytes(4)

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            request = ""
            for line in self.rfile:
                request += line.decode()
                if line == b"\r\n":
                    self.answer(request)
                    request = ""

        def answer(self, request):
            status, headers, body = "200 OK", "Session: 1\r\n", ""
            if request.startswith("DESCRIBE"):
                body = description
            if request.startswith("SETUP"):
                self.wanted = re.search(r"Transport: (.*)\r", request)[1]
                self.transport = "tcp" if "TCP" in self.wanted else "udp"
                headers += f"Transport: {self.wanted}\r\n"
                status = status if self.transport in agrees else "461 Unsupported Transport"
            headers += re.search(r"CSeq: .*\n", request)[0] + f"Content-Length: {len(body)}\r\n"
            self.wfile.write(f"RTSP/1.0 {status}\r\n{headers}\r\n{body}".encode())
            if request.startswith("PLAY") and self.transport in delivers:
                for packet in [*packets, goodbye]:
                    self.send(packet)

        def send(self, packet):
            if self.transport == "tcp":
                self.wfile.write(struct.pack(">cBH", b"$", packet is goodbye, len(packet)) + packet)
                return
            port = int(re.search(r"client_port=(\d+)", self.wanted)[1])
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.sendto(packet, ("127.0.0.1", port))

    return running(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler), certificate)
