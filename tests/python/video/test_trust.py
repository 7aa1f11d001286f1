"""Certificates are checked, and passwords are never shown."""

import shutil
from pathlib import Path

import clips
import ferrule
import pytest
import senders
from ferrule.video import Reader, Writer
from senders import playlist, site

pytestmark = [
    pytest.mark.filterwarnings("ignore::ferrule.video.VideoWarning"),
    pytest.mark.usefixtures("files"),
]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("site"))
        clips.clip("0.ts", "-qp 40 a.264 -g 5 -seg_duration 0.2 a.mpd", size="32x32", frames=10)
        senders.certificate("own.pem")
        senders.certificate("other.pem")
        senders.certificate("misnamed.pem", "127.0.0.2")
        return Path.cwd()


@pytest.fixture
def files(originals, in_an_empty_folder):
    shutil.copytree(originals, ".", dirs_exist_ok=True)


def count(url, **options):
    with Reader(url, timeout=None, reconnects=0, **options) as reader:
        frames = len(list(reader))
        assert not reader.info.damaged
        return frames


def refer(way, secure):
    """What a plain server answers, so as to lead its reader to the secure one."""
    if way == "redirect":
        return f"https://{secure}/0.ts"
    if way == "variant":
        return f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nhttps://{secure}/b.m3u8\n".encode()
    return playlist([0], ended=True, prefix=f"https://{secure}/")


@pytest.mark.parametrize("way", ["direct", "redirect", "segment", "variant"])
@pytest.mark.parametrize("shown", ["own.pem", "misnamed.pem"])
def test_every_connection_needs_a_certificate_that_is_trusted_for_its_host(way, shown):
    Path("b.m3u8").write_bytes(playlist([0], ended=True))
    with site(certificate=shown) as secure, site(lambda _: refer(way, secure)) as plain:
        url = f"https://{secure}/0.ts" if way == "direct" else f"http://{plain}/a.m3u8"
        for ca_file in [None, "other.pem"] if shown == "own.pem" else [shown]:
            with pytest.raises(ferrule.Error, match=r"(?i)certificate"):
                count(url, ca_file=ca_file)
        assert (
            count(url, **({"ca_file": shown} if shown == "own.pem" else {"insecure": True})) == 10
        )


@pytest.mark.parametrize("kind", ["dash", "rtsps"])
def test_what_ffmpeg_fetches_by_itself_is_not_taken_unchecked(kind):
    camera = senders.camera(Path("a.264").read_bytes(), "tcp", "tcp", "other.pem")
    stranger = camera if kind == "rtsps" else site(certificate="other.pem")
    with stranger as untrusted, site(certificate="own.pem") as trusted:
        base = f"<BaseURL>https://{untrusted}/</BaseURL><Period"
        Path("a.mpd").write_text(Path("a.mpd").read_text().replace("<Period", base))
        url = f"rtsps://{untrusted}/a" if kind == "rtsps" else f"https://{trusted}/a.mpd"
        with pytest.raises(ferrule.Error, match=r"(?i)certificate"):
            count(url, ca_file="own.pem")
        assert count(url, insecure=True) == 10


@pytest.mark.sanitized
def test_the_command_takes_a_ca_file_or_goes_unchecked():
    with site(certificate="own.pem") as host:
        words = f"video https://{host}/0.ts --timeout none -o o.mp4"
        assert "certificate" in clips.ferrule(words, status=1)[1]
        # Not a certificate, whose random letters FFmpeg now and then takes for some format.
        Path("text").write_text("Nothing to see.\n" * 100)
        stray = f"video https://{host}/text --insecure -o o.mp4"
        assert "not a video" in clips.ferrule(stray, status=1)[1]
        for option in ("--ca-file own.pem", "--insecure"):
            assert clips.ferrule(f"{words} {option}")[1] == ""
        assert (
            "CA file none.pem: No such" in clips.ferrule(f"{words} --ca-file none.pem", status=1)[1]
        )
        assert "of no use" in clips.ferrule(f"{words} --ca-file own.pem --insecure", status=1)[1]


@pytest.mark.parametrize("password", ["hush", "a@hush", "hush" * 100])
def test_a_readers_messages_and_ffmpegs_lines_in_them_hide_the_password(password):
    Path("a.m3u8").write_bytes(playlist([0], ended=True).replace(b"0.ts", b"0.exe"))
    Path("b.m3u8").write_bytes(playlist([7], ended=True))
    with site() as host:
        messages = []
        for name in ("missing.ts?password=hush", "a.m3u8", "b.m3u8"):
            with pytest.raises(ferrule.Error, match=r"^http://me:\*\*\*@127") as caught:
                Reader(f"http://me:{password}@{host}/{name}")
            messages.append(str(caught.value))
    with (
        senders.raw_http([b"HTTP/1.0 200 OK\r\n\r\n" + Path("0.ts").read_bytes()]) as host,
        pytest.warns(match=r"me:\*\*\*@127.*ended it") as notices,
    ):
        count(f"http://me:{password}@{host}/a")
    assert "hush" not in f"{messages}{[str(notice.message) for notice in notices]}"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtmp://me:hu/s#h@127.0.0.1/a", "rtmp://me:***@127.0.0.1/a"),
        ("rtsp://me@home:1234@127.0.0.1:554/a", "rtsp://me@home:***@127.0.0.1:554/a"),
        (
            "srt://127.0.0.1:9?passphrase=hush&mode=caller",
            "srt://127.0.0.1:9?passphrase=***&mode=caller",
        ),
        ("rtsp://127.0.0.1/user=me&PWD=hush", "rtsp://127.0.0.1/user=me&PWD=***"),
        ("http://127.0.0.1:80/a@2x.png", "http://127.0.0.1:80/a@2x.png"),
        ("http://[::1]/a@2x.png", "http://[::1]/a@2x.png"),
    ],
)
def test_an_output_that_is_a_url_is_refused_without_its_password(url, shown):
    with pytest.raises(ferrule.UnsupportedError) as caught:
        Writer(url, size=(16, 16))
    assert str(caught.value).startswith(f"{shown}: ")


@pytest.mark.sanitized
def test_the_commands_own_messages_hide_it_too():
    url = "http://me:hush@127.0.0.1/a"
    for words, status in [(f"video 0.ts --results {url}", 1), (f"video 0.ts {url}", 2)]:
        assert "me:***@127" in clips.ferrule(words, status=status)[1]
