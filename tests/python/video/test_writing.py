"""`ferrule video`, `ferrule run` on pictures, and writers."""

import json
import os
import signal
import subprocess
from pathlib import Path

import clips
import numpy as np
import onnx
import pytest
from capi import PROGRAM
from clips import clip, ferrule, probe, times
from ferrule import Error, video
from graphs import Builder

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

sanitized = pytest.mark.sanitized
COLOURS = np.uint8([[255, 0, 0], [0, 255, 0], [0, 0, 255]])
LABELS = ['red "%{n}\\', "grün", "blue"]


def colour_classifier():
    g = Builder()
    x = g.input(np.float32(0), [1, 3, 32, 32])
    onnx.save(g.model(g.ReduceMean(x, np.array([2, 3]), keepdims=0)), "m.onnx")
    Path("labels.txt").write_text("\n".join(LABELS) + "\n")
    return clips.from_arrays("in.mp4", [np.tile(colour, (120, 160, 1)) for colour in COLOURS])


@sanitized
def test_the_reported_transcode_has_every_frame():
    clip("in.mp4", size="640x368", frames=12, sound="aac")
    words = "video in.mp4 --size 1920*1080 --codec h264 -o out.264 --codec-options preset=ultrafast"
    assert "cannot hold sound" in ferrule(words)[1]
    assert [(f["width"], f["height"]) for f in probe("out.264", "frame=width,height")] == [
        (1920, 1080)
    ] * 12


@pytest.mark.parametrize(
    ("name", "codec", "sound", "kept"),
    [
        pytest.param("o.mp4", "h264", "aac", "aac", marks=sanitized),
        pytest.param("o.mp4", "h264", "pcm_s16le", "aac", marks=sanitized),
        ("o.mkv", "hevc", "flac", "flac"),
        ("o.webm", "vp9", "aac", "opus"),
        ("o.mkv", "av1", "ac3", "ac3"),
        ("o.avi", "mjpeg", "pcm_s16le", "pcm_s16le"),
        ("o.ts", "libx264", "aac", "aac"),
    ],
)
def test_pictures_and_sound_pass_through(name, codec, sound, kept):
    clip("in.mov" if sound != "flac" else "in.mkv", sound=sound)
    (source,) = os.listdir()
    report = json.loads(ferrule(f"video {source} --codec {codec} -o {name} --json")[0])
    assert (report["frame_count"], report["damaged"], report["encoder"]["width"]) == (
        25,
        False,
        160,
    )
    assert np.diff(times(name)) == pytest.approx([0.04] * 24, abs=1e-3)
    assert clips.distance(clips.decoded(name, 160, 96), clips.decoded(source, 160, 96)) < 6
    assert probe(name, "stream=codec_name", "a")[0]["codec_name"] == kept
    wave = np.frombuffer(clips.ffmpeg(f"-i {name} -ar 8000 -f s16le -"), np.int16)
    assert abs(len(wave) - 8000) < 500 and np.abs(np.fft.rfft(wave, 8000)).argmax() == 440
    ferrule(f"video {source} --no-audio -o silent.mp4")
    assert probe("silent.mp4", "stream=codec_name", "a") == []


def test_variable_rates_odd_sizes_depth_and_colours_are_kept():
    uneven = "-vf setpts=N*N/100/TB -vsync passthrough -enc_time_base 1/1000 -r 100"
    ferrule(f"video {clip('a.mp4', uneven)} --size 101x75 -o b.mp4")
    assert times("b.mp4") == pytest.approx(times("a.mp4"), abs=1e-6)
    assert probe("b.mp4", "stream=width,height")[0] == {"width": 101, "height": 75}
    tags = "-vf scale=out_color_matrix=bt709:out_range=pc -colorspace bt709 -color_range pc"
    clips.from_arrays("c.mkv", [clips.bars()], f"{tags} -pix_fmt yuv420p10le -c:v ffv1")
    for name, codec in [
        ("d.mp4", "hevc"),
        ("d.jpg", "mjpeg"),
        ("d.png", "png"),
        ("d.y4m", "wrapped_avframe"),
    ]:
        ferrule(f"video c.mkv --size 512x128 --codec {codec} -o {name}")
        assert np.abs(clips.bar_colours(clips.decoded(name, 512, 128)[0]) - clips.BARS).max() <= 3
    assert probe("d.mp4", "stream=pix_fmt")[0]["pix_fmt"] == "yuv420p10le"


@sanitized
def test_results_are_a_line_a_frame_and_labels_can_be_drawn():
    colour_classifier()
    options = "--preprocess imagenet --labels labels.txt --top 2 --results r.jsonl --draw -o o.mp4"
    assert ferrule(f"video in.mp4 --model m.onnx {options}") == ("", "")
    lines = [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()]
    assert [(r["frame"], r["time"], r["top"][0]["label"]) for r in lines] == [
        *zip(range(3), [0, 0.04, 0.08], LABELS, strict=True)
    ]
    assert 0.9 < lines[0]["top"][0]["score"] < 1 and len(lines[0]["top"]) == 2
    change = np.abs(
        clips.decoded("o.mp4", 160, 120).astype(int) - clips.decoded("in.mp4", 160, 120)
    )
    assert change[:, :30, :60].mean() > 10 and change[:, 60:].mean() < 2
    lines, notice = ferrule("video in.mp4 --model m.onnx --bgr")
    (output,) = json.loads(lines.splitlines()[0])["outputs"].values()
    assert output == [pytest.approx([0, 0, 1], abs=0.02)] and "--preprocess" in notice


@sanitized
def test_an_image_to_image_models_output_is_encoded():
    g = Builder()
    x = g.input(np.float32(0), [1, 3, "h", "w"])
    onnx.save(g.model(g.Resize(g.Neg(x), None, np.float32([1, 1, 2, 2]))), "m.onnx")
    clips.from_arrays("in.mp4", [clips.bars()] * 3, "-qp 0")
    assert ferrule("video in.mp4 --model m.onnx --preprocess signed -o o.mp4")[0] == ""
    images = clips.decoded("o.mp4", 512, 128)
    assert len(images) == 3 and np.abs(clips.bar_colours(images[2]) - (255 - clips.BARS)).max() <= 4


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("\n", " \r\n").encode("utf-8-sig") + b"\r\n\r\n",
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_a_photo_is_classified_however_its_labels_were_saved(saved):
    colour_classifier()
    Path("labels.txt").write_bytes(saved(Path("labels.txt").read_text()))
    clips.from_arrays("photo.jpg", [np.tile([100, 250, 0], (50, 70, 1))])
    words = "run m.onnx -i photo.jpg --preprocess imagenet --labels labels.txt --top 5"
    assert [c["label"] for c in json.loads(ferrule(words, "--json")[0])["top"]] == [
        LABELS[i] for i in (1, 0, 2)
    ]
    assert ferrule(words)[0].splitlines()[0].endswith("1  grün")


@sanitized
def test_a_refusal_names_its_cause_and_changes_no_file():
    colour_classifier()
    os.link("in.mp4", "same.mp4")
    Path("two.txt").write_text("a\nb\n")
    Path("latin.txt").write_bytes("a\ngrün\nc\n".encode("latin-1"))
    Path("old.mp4").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for words, status, cause in [
        ("", 2, "nothing to do"),
        ("-o same.mp4", 1, "would be overwritten"),
        ("--model m.onnx --results m.onnx", 1, "would be overwritten"),
        ("-o old.mp4 --size 1920", 2, "such as 1920x1080"),
        ("-o old.mp4 --codec h265x", 1, 'no video codec or encoder "h265x"'),
        ("-o old.mp4 --codec-options crff=1", 1, 'no setting "crff"'),
        ("-o old.mp4 --hwaccel npu", 1, 'without the device type "npu"'),
        ("-o o.webm --codec h264", 1, "cannot hold h264"),
        ("-o o.xyz", 1, "suffix"),
        ("-o o.png", 1, "one frame"),
        ("-o no/o.mp4", 1, "No such file"),
        ("-o old.mp4 --model m.onnx", 2, "results would be lost"),
        ("--model m.onnx --preprocess image", 2, "imagenet"),
        ("--model m.onnx --labels two.txt --results old.mp4", 1, "2 labels, but the model has 3"),
        ("--model m.onnx --labels latin.txt", 1, "not UTF-8, at line 2"),
    ]:
        assert cause in ferrule(f"video in.mp4 {words}", status=status)[1]
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


@sanitized
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_leaves_a_playable_file_and_a_kill_leaves_none(stop):
    data = Path(clip("in.mkv", "-bf 0", frames=150, sound="aac")).read_bytes()
    words = ["video", "-", "-o", "o.mp4", "--results", "-"]
    with subprocess.Popen([PROGRAM, *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdin.write(data[: len(data) // 2])
        job.stdin.flush()
        lines = [job.stdout.readline() for _ in range(30)]
        job.send_signal(stop)
        lines += job.stdout.readlines()
        assert job.wait() == (130 if stop == signal.SIGINT else -stop)
    if stop == signal.SIGKILL:
        assert os.listdir() == ["in.mkv"]
        return
    assert len(clips.decoded("o.mp4", 160, 96)) == len(lines)
    assert float(probe("o.mp4", "stream=duration", "a")[0]["duration"]) == pytest.approx(
        len(lines) / 25, abs=0.3
    )


def test_python_writes_arrays_and_frames():
    with video.Writer("a.mp4", frame_rate=10, codec_options="qp=0") as writer:
        writer.write(clips.bars())
        writer.write(clips.bars().transpose(2, 0, 1)[None] / 255)
        writer.write(np.full((64, 256), 0.5), time=1)
        assert os.listdir() == []
        with pytest.raises(Error, match="not a picture"):
            writer.write(np.zeros((2, 5, 5)))
    images = clips.decoded("a.mp4", 256, 64)
    assert times("a.mp4") == [0, 0.1, 1] and np.abs(images[2] - 128.0).max() <= 1
    assert max(np.abs(clips.bar_colours(image) - clips.BARS).max() for image in images[:2]) <= 3
    with video.Reader("a.mp4", pictures=True) as reader:
        with pytest.raises(Error, match="is the input"):
            video.Writer("./a.mp4", reader)
        with video.Writer("b.mkv", reader, size=(128, 32)) as writer:
            for frame in reader:
                writer.write(frame, caption=f"{frame.index}")
    assert times("b.mkv") == [0, 0.1, 1]
    with pytest.raises(ZeroDivisionError), video.Writer("c.mp4") as writer:
        writer.write(clips.bars(), time=1 / 0)
    assert sorted(os.listdir()) == ["a.mp4", "b.mkv"]


@pytest.mark.parametrize("name", ["o.avi", "o.mpg", "o.ts"])
@pytest.mark.parametrize("rate", ["1000000/33333", "12.3"])
def test_an_odd_frame_rate_keeps_its_times_where_frames_are_counted(name, rate):
    clip("a.mp4", f"-r {rate}")
    ferrule(f"video a.mp4 --codec {'mpeg4' if name == 'o.avi' else 'mpeg2video'} -o {name}")
    # The container gives the last frame no time.
    given, kept = (np.array(times(each))[:10] for each in ("a.mp4", name))
    assert len(times(name)) == len(times("a.mp4"))
    assert kept - kept[0] == pytest.approx(given, abs=0.021)


@sanitized
def test_sound_that_changes_its_channels_midway_is_converted():
    parts = [clip(f"{n}.ts", f"-ac {n} -output_ts_offset {n // 6}", sound="ac3") for n in (2, 6)]
    Path("both.ts").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    ferrule("video both.ts --codec-options deadline=realtime -o o.webm")
    assert abs(len(clips.ffmpeg("-i o.webm -ac 1 -ar 8000 -f s8 -")) - 16000) < 1000


def test_an_input_named_by_a_url_is_not_overwritten():
    before = Path(clip("a.mp4")).read_bytes()
    url = f"file://{os.getcwd()}/a.mp4"
    for words in (f"{url} -o a.mp4", f"{url} --results a.mp4", f"cache:{url} -o a.mp4"):
        ferrule(f"video {words}", status=1)
    assert Path("a.mp4").read_bytes() == before
    assert json.loads(ferrule(f"video {url} -o b.mp4 --json")[0])["frame_count"] == 25


@pytest.mark.parametrize(("fit", "shape"), [("crop", "1:1"), ("stretch", "5:3")])
def test_a_models_pictures_are_shown_in_the_shape_that_it_saw(fit, shape):
    g = Builder()
    onnx.save(g.model(g.Relu(g.input(np.float32(0), [1, 3, 32, 32]))), "m.onnx")
    ferrule(f"video {clip('a.mp4')} --model m.onnx --fit {fit} -o o.mp4")
    assert probe("o.mp4", "stream=display_aspect_ratio")[0]["display_aspect_ratio"] == shape


@sanitized
def test_frames_that_run_side_by_side_give_the_same_lines_and_the_same_failure():
    colour_classifier()
    words = f"video {clip('a.mp4')} --model m.onnx --threads"
    lines = ferrule(words, "1")[0]
    assert len(set(lines.splitlines())) == 25 and ferrule(words, "4")[0] == lines
    g = Builder()
    onnx.save(g.model(g.Reshape(g.input(np.float32(0), [1, 3, "h", "w"]), np.array([7]))), "m.onnx")
    assert "frame 0: " in ferrule(words, "4", status=1)[1]
