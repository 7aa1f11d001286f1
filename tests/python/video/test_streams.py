"""Network inputs that stall, from a loopback server."""

import contextlib
import http.server
import threading
from pathlib import Path

import clips
import ferrule
import numpy as np
import pytest
from ferrule.video import Reader, VideoWarning

pytestmark = [
    pytest.mark.filterwarnings("ignore::ferrule.video.VideoWarning"),
    pytest.mark.usefixtures("in_an_empty_folder"),
]


@contextlib.contextmanager
def serving(*connections, length=None):
    """Each connection gets its bytes, and then silence; or the end, if they are in a list."""
    remaining, done = list(connections), threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            data = remaining.pop(0) if remaining else None
            if data is not None:
                header = f"Content-Length: {length}\r\n" if length else ""
                self.wfile.write(f"HTTP/1.0 200 OK\r\n{header}\r\n".encode())
                self.wfile.write(data[0] if isinstance(data, list) else data)
            if not isinstance(data, list):
                done.wait()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/live"
        finally:
            done.set()
            server.shutdown()


@pytest.fixture
def stream(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)
    return Path(clips.clip("a.ts", "-g 10", frames=50)).read_bytes()


def test_a_stalled_stream_is_joined_again_and_its_times_go_on(stream):
    with serving(stream, None, [stream]) as url, Reader(url, timeout=1) as reader:
        with pytest.warns(VideoWarning, match="nothing came for 1 seconds. It is connected again"):
            times = [frame.time for frame in reader]
        assert reader.info.reconnects == 1
    assert len(times) >= 99 and np.diff(times).min() > 0.039 and np.diff(times).max() < 0.17


def test_a_download_that_breaks_gives_each_frame_once(stream):
    data = Path(clips.clip("a.mkv", "-g 10 -qp 5", frames=50)).read_bytes()
    with (
        serving(data[: len(data) // 2], [data], length=len(data)) as url,
        Reader(url, timeout=1) as reader,
    ):
        frames = [frame.tensor.numpy() for frame in reader]
        assert not reader.info.damaged
    assert np.array_equal(frames, [frame.tensor.numpy() for frame in Reader("a.mkv")])


@pytest.mark.sanitized
def test_a_stream_that_stays_silent_times_out_and_its_frames_are_kept(stream):
    with serving(stream) as url:
        report = clips.ferrule(f"video {url} --timeout 1 --reconnects 1 -o o.mp4", status=1)[1]
    assert "nothing came for 1 seconds, and 1 new connections" in report
    assert len(clips.times("o.mp4")) >= 49
    with serving() as url, pytest.raises(ferrule.DeadlineError):
        Reader(url, timeout=0.2)


def test_a_stalled_stream_can_be_closed_from_another_thread(stream):
    with serving(stream) as url:
        reader = Reader(url, timeout=None)
        threading.Timer(0.5, reader.close).start()
        with pytest.raises(ferrule.ClosedError):
            list(reader)


def test_the_end_of_a_live_stream_is_told(stream):
    with serving([stream]) as url:
        assert "its sender has ended it" in clips.ferrule(f"video {url} -o o.mp4")[1]
