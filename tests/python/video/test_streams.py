"""Network inputs that stall or break, from loopback servers."""

import threading
from pathlib import Path

import clips
import ferrule
import numpy as np
import pytest
import senders
from ferrule.video import ImageFormat, Reader
from senders import playlist, raw_http

pytestmark = [
    pytest.mark.filterwarnings("ignore::ferrule.video.VideoWarning"),
    pytest.mark.usefixtures("in_an_empty_folder"),
]
PLAIN = b"HTTP/1.0 200 OK\r\n\r\n"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Frames whose halves' shades are the digits of their number, whole and in 20 segments."""
    folder = tmp_path_factory.mktemp("clips")
    frames = [
        np.repeat(divmod(number, 10), 16 * 32 * 3).reshape(32, 32, 3) * 25 for number in range(100)
    ]
    coding = "-c:v libx264 -pix_fmt yuv420p -g 5 -sc_threshold 0 -bf 1 -b_strategy 0 -qp 10"
    parts = (
        f"-vf setpts=5*PTS -r 5 -hls_time 1 -hls_segment_filename {folder}/%d.ts {folder}/a.m3u8"
    )
    clips.from_arrays(folder / "a.264", frames, f"{coding} {folder}/a.ts {coding} {parts} -bf 0")
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def read(url, timeout=100, **options):
    """The frames' numbers and times, and how it went."""
    with Reader(url, ImageFormat(dtype="uint8"), timeout=timeout, **options) as reader:
        frames = list(reader)
        digits = [np.rint(frame.tensor.numpy()[0, 0, [8, 24], 16] / 25) for frame in frames]
        numbers = [int(10 * tens + ones) for tens, ones in digits]
        return numbers, np.array([frame.time for frame in frames]), reader.info


def test_a_stalled_stream_is_joined_again_and_its_times_go_on(made):
    stream = PLAIN + made["a.ts"]
    with raw_http(stream, [b""], *[[stream]] * 4) as host:
        numbers, times, info = read(f"http://{host}/live", timeout=2)
    assert numbers == [*range(100)] * 2 and np.diff(times) == pytest.approx(0.04)
    assert info.reconnects == 1


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_a_download_that_breaks_gives_each_frame_once(name):
    data = Path(clips.clip(name, "-g 10 -qp 5", frames=50)).read_bytes()
    head = b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(data)
    cuts = [[head + data[: len(data) * tenths // 10 // 188 * 188]] for tenths in (1, 6, 7)]
    with raw_http(*cuts, [head + data]) as host, Reader(f"http://{host}/a", timeout=None) as reader:
        frames = [frame.tensor.numpy() for frame in reader]
        assert not reader.info.damaged and reader.info.reconnects == 3
    assert np.array_equal(frames, [frame.tensor.numpy() for frame in Reader(name)])


@pytest.mark.sanitized
def test_a_stream_that_stays_silent_times_out_and_its_frames_are_kept(made):
    with raw_http(PLAIN + made["a.ts"]) as host:
        words = f"video http://{host}/live --timeout 2 --reconnects 0 -o o.mp4"
        report = clips.ferrule(words, status=1)[1]
    assert "nothing came for 2 seconds" in report
    assert len(clips.times("o.mp4")) == 100
    with raw_http() as host, pytest.raises(ferrule.DeadlineError):
        Reader(f"http://{host}/live", timeout=0.05)


def test_a_stalled_stream_can_be_closed_from_another_thread(made):
    with raw_http(PLAIN + made["a.ts"]) as host:
        reader = Reader(f"http://{host}/live", timeout=None, threads=1)
        with pytest.raises(ferrule.ClosedError):
            for frame in reader:
                if frame.index == 90:
                    threading.Thread(target=reader.close).start()


@pytest.mark.parametrize("header", [b"", b"Connection: close\r\n"])
@pytest.mark.parametrize("end", [b"", b"400\r\n", b"4"])
def test_chunks_that_break_off_are_a_break_and_the_last_chunk_is_the_end(made, header, end):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n%s\r\n" % header
    chunk = b"%x\r\n%s\r\n" % (len(made["a.ts"]), made["a.ts"])
    with raw_http([head + chunk + end], [head + chunk + b"0\r\n\r\n"]) as host:
        numbers, _, info = read(f"http://{host}/live")
    assert numbers == [*range(100)] * 2 and info.reconnects == 1 and not info.damaged
    assert info.notice.endswith("its sender has ended it")


def test_no_reconnects_means_none_in_python_and_in_the_command(made):
    with raw_http([PLAIN + made["a.ts"]]) as host:
        assert "its sender has ended it" in clips.ferrule(f"video http://{host}/a -o o.mp4")[1]
    head = b"HTTP/1.0 200 OK\r\nContent-Length: 999999\r\n\r\n"
    with raw_http(*[[head + made["a.ts"]]] * 9) as host:
        with pytest.raises(ferrule.Error, match="the connection broke") as caught:
            read(f"http://{host}/a", reconnects=0)
        report = clips.ferrule(f"video http://{host}/a --reconnects 0 -o o.mp4", status=1)[1]
    assert "the connection broke" in report and "new connections" not in f"{report}{caught.value}"


def offer(*numbers, until=None):
    """A live playlist, which stays until a segment of it is asked for: by default, its last."""
    return playlist(range(*numbers)), f"{until or numbers[-1] - 1}.ts"


def outage(reply=None):
    """It lasts until the reader begins anew."""
    return reply, "a.m3u8"


def playing(made, *steps, missing=()):
    """Of a.m3u8, which names one variant. The last step is that one's playlist for good. A segment
    is missing for as many requests as it is listed."""
    steps, missing = [*steps[:-1], (steps[-1], None)], list(missing)
    files = made | {"a.m3u8": b"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nvariant.m3u8\n"}

    def answer(name):
        if name == steps[0][1]:
            del steps[0]
        return missing.remove(name) if name in missing else files.get(name, steps[0][0])

    return senders.site(answer)


def frames_of(*segments):
    return [5 * segment + frame for segment in segments for frame in range(5)]


START = [offer(3), offer(12)]
BREAKS = {
    "nothing is new": ([outage(), offer(12)], range(12), range(12)),
    "much is on offer": ([outage(b"no playlist"), offer(4, 20, until=12)], range(4, 20), range(20)),
    "some has expired": (
        [outage(), offer(14, 19, until=14)],
        range(14, 19),
        [*range(12), *range(14, 19)],
    ),
    "it has ended": ([outage(b"no playlist")], range(14), range(14)),
}


@pytest.mark.parametrize("case", BREAKS)
def test_a_live_playlist_goes_on_after_a_break_with_all_that_is_on_offer(made, case):
    steps, last, expected = BREAKS[case]
    with playing(made, *START, *steps, playlist(last, ended=True)) as host:
        numbers, times, info = read(f"http://{host}/a.m3u8")
    assert numbers == frames_of(*expected) and np.diff(times) == pytest.approx(0.2)
    assert info.reconnects == 1 and not info.damaged
    assert info.notice.endswith("its sender has ended it")


def test_a_live_playlist_that_starts_again_with_earlier_times_loses_nothing(made):
    steps = offer(10, 13), offer(10, 19), outage(b"no playlist"), offer(3), offer(9)
    with playing(made, *steps, playlist(range(9), ended=True)) as host:
        numbers, times, _ = read(f"http://{host}/a.m3u8")
    assert numbers == frames_of(*range(10, 19), *range(9)) and np.diff(times) == pytest.approx(0.2)


@pytest.mark.sanitized
def test_a_live_playlist_that_stays_away_is_a_failure(made):
    with playing(made, *START, None) as host:
        words = f"video http://{host}/a.m3u8 --timeout none --reconnects 1 -o o.mp4"
        report = clips.ferrule(words, status=1)[1]
    assert "404 Not Found" in report and "1 new connections did no better" in report
    assert len(clips.times("o.mp4")) == 60


@pytest.mark.parametrize("first", [9, 13], ids=["missing", "expired"])
def test_segments_that_a_live_playlist_loses_are_told(made, first):
    last = playlist(range(first, 15), ended=True)
    with playing(made, *START, last, missing=["12.ts"] * 9) as host:
        numbers, _, info = read(f"http://{host}/a.m3u8")
    assert numbers == frames_of(*range(12), 13, 14) and info.damaged


@pytest.mark.parametrize("segment", ["1.ts", "10.ts", "19.ts"])
def test_a_finished_playlist_loses_no_segment(made, segment):
    whole = playlist(range(20), ended=True)
    with playing(made, whole, missing=[segment] * 2) as host:
        numbers, _, info = read(f"http://{host}/a.m3u8")
    assert numbers == [*range(100)] and not info.damaged
    with (
        playing(made, whole, missing=[segment] * 9) as host,
        pytest.raises(ferrule.Error, match="404 Not Found"),
    ):
        read(f"http://{host}/a.m3u8", reconnects=0)


def test_a_fragment_that_dash_lacks_is_told_and_one_past_the_end_is_not():
    clips.clip("a.mpd", "-g 25 -seg_duration 1 -use_timeline 0", size="32x32", frames=100)
    with senders.site() as host:
        for count, is_damaged in [(100, False), (75, True)]:
            numbers, _, info = read(f"http://{host}/a.mpd")
            assert (len(numbers), info.damaged) == (count, is_damaged)
            Path("chunk-stream0-00003.m4s").unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("agrees", "delivers"), [("tcp udp", "tcp"), ("udp", "udp"), ("tcp udp", "udp")]
)
def test_a_camera_plays_by_whichever_transport_arrives(made, agrees, delivers):
    timeout = 2 if "tcp" in agrees and delivers == "udp" else 100
    with senders.camera(made["a.264"], agrees, delivers) as host:
        assert read(f"rtsp://{host}/a", timeout=timeout)[0] == [*range(100)]
