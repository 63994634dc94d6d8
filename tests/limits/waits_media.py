"""Attempts of waits.py in which streams of media are late, early or silent."""
import base64
import json
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from pathlib import Path

from media import SILENCE, Player, ffmpeg, media_node, rtsp_server, share_registry
from nodes import wait_for
from rows import refusal
from slets_rig import written
from waits_rig import Clock, Command

EPOCH = datetime(2020, 1, 1, tzinfo=timezone.utc)
SOURCE = "<alpha kind='subscribe' topic='t/#' out='a'/>"
RAW = "audio/raw;rate=48000;channels=1"
BEAT, BEAT_SIZE = 20, 1920  # Milliseconds, and bytes of RAW.
MP3_BEAT, MP3_SIZE = 24, 192
GRID_SIZE = 64 * 64 * 3 // 2


def frame(topic, milliseconds, kind="audio/pcmu", payload=SILENCE):
    return json.dumps({"topic": f"t/{topic}", "time": (EPOCH + timedelta(milliseconds=milliseconds)).isoformat(),
                       "content_type": kind, "payload_base64": base64.b64encode(payload).decode()}) + "\n"


def send(node, *frames):
    assert not refusal(node.command("pub", "--format", "events", input="".join(frames).encode()))


def sound(level, start, end):
    """A stream in which every byte is its level, so that 1 and 2 mix to 3."""
    return "".join(frame(level, at, RAW, bytes([level]) * BEAT_SIZE) for at in range(start, end, BEAT))


def mixed():
    """The milliseconds of each level."""
    return {level: size * BEAT // BEAT_SIZE for level, size in Counter(written()).items() if level in (1, 2, 3)}


def mixer(clock=None, attributes=""):
    mesh = (f"<mesh name='m'>{SOURCE}<pi kind='mix' type='{RAW}' {attributes} in='a' out='b'/>"
            "<omega kind='file' path='out' in='b'/></mesh>")
    share_registry()
    return clock.node(after_broker=mesh) if clock else media_node(after_broker=mesh)


def duet(clock):
    """A mixer that has put out the first 100 ms of two streams, and has heard of both lately."""
    node = mixer(clock)
    send(node, sound(1, 0, 60), sound(2, 0, 60))
    clock.sleep(0.14)
    send(node, sound(1, 60, 100), sound(2, 60, 100))
    wait_for(lambda: mixed() == {3: 100})
    return node


def await_rejects(node, milliseconds):
    wait_for(lambda: node.status()["meshes"][0]["slets"][1]["rejected"] == milliseconds // BEAT)


def unless_all_mixed(node, milliseconds):
    """Whatever of the second stream is not in the mix must have been rejected."""
    wait_for(lambda: sum(mixed().values()) >= milliseconds)
    missed = mixed().get(1, 0)
    assert mixed()[3] + missed == milliseconds, mixed()
    await_rejects(node, missed)
    return node.log() if missed else None


def silent_stream(milliseconds):
    clock = Clock(pace=0.1)
    node = duet(clock)
    send(node, sound(2, 100, 120), sound(1, 100, 200))
    clock.sleep(milliseconds / 1000)
    send(node, sound(2, 120, 200))
    return unless_all_mixed(node, 200)


def lagging_stream(milliseconds):
    """It is never silent for long, but takes that time to catch up."""
    clock = Clock(pace=0.1)
    node, steps = duet(clock), milliseconds // 100
    send(node, sound(2, 100, 120), sound(1, 100, 600))
    began = time.monotonic()
    for step in range(1, steps + 1):
        time.sleep(max(0, began + step * 0.1 / clock.pace - time.monotonic()))
        send(node, sound(2, 100 + step * BEAT, 600 if step == steps else 100 + (step + 1) * BEAT))
    return unless_all_mixed(node, 600)


def stream_behind(milliseconds):
    """It joins when two seconds are mixed. Unless it is moved, it is too late for them."""
    node = mixer()
    send(node, sound(1, 0, 2000))
    wait_for(lambda: mixed() == {1: 2000})
    send(node, sound(2, 2000 - milliseconds, 2100))
    wait_for(lambda: 2 in mixed())
    is_moved = "out of step" in node.log()
    await_rejects(node, 0 if is_moved else milliseconds)
    node.stop()
    assert mixed() == {1: 2000, 2: 100 + milliseconds * is_moved}, mixed()
    return node.log() if is_moved else None


def stream_ahead(milliseconds):
    node = mixer(attributes="wait='3s'")
    send(node, sound(1, 0, 100))
    time.sleep(1)
    send(node, sound(2, 100 + milliseconds, 200 + milliseconds))
    wait_for(lambda: mixed() == {1: 100, 2: 100})
    return node.log() if "out of step" in node.log() else None


def stopped_picture(seconds):
    """One stream has a single picture, and the other goes on."""
    kind = "video/raw;width=16;height=16;fps=5"
    node = media_node(after_broker=f"<mesh name='m'>{SOURCE}<pi kind='grid' type='video/raw;width=64;height=64;fps=5' "
                      "in='a' out='b'/><omega kind='file' path='out' in='b'/></mesh>")
    going, stopped = b"\x50" * 256 + b"\x80" * 128, b"\xc0" * 256 + b"\x80" * 128
    send(node, frame("stopped", 0, kind, stopped), frame("going", 0, kind, going))
    began = time.monotonic()
    for at in range(200, seconds * 1000 + 1, 200):
        time.sleep(max(0, began + at / 1000 - time.monotonic()))
        send(node, frame("going", at, kind, going))
    node.stop()
    pictures = written()
    assert len(pictures) == (seconds * 5 + 1) * (GRID_SIZE + 1), len(pictures) / (GRID_SIZE + 1)
    first, last = pictures[:GRID_SIZE], pictures[-GRID_SIZE:]
    assert stopped[0] in first and going[0] in last
    return None if stopped[0] in last else "the tile is gone"


def tone():
    """Gives frames of MP3 for a topic and a span of time."""
    payload = ffmpeg("-f lavfi -i sine=sample_rate=48000:duration=0.1 -c:a libmp3lame -b:a 64k -reservoir 0 "
                     "-write_xing 0 -id3v2_version 0 tone.mp3")[:MP3_SIZE]
    return lambda topic, start, end: [frame(topic, at, "audio/mpeg", payload) for at in range(start, end, MP3_BEAT)]


def late_track(node, seconds):
    """Plays two tracks, and gives the number of frames."""
    frames = tone()
    send(node, *frames("early", 0, 240))
    time.sleep(seconds)
    send(node, *frames("late", 0, 240))
    return 20


def silent_track(node, seconds):
    """Likewise. Once the container has begun, one leaves out so long."""
    frames, end = tone(), 2880 + seconds * 960
    for at in range(0, end + 480, 240):
        send(node, *frames("steady", at, at + 240), *frames("fitful", at, at + 240) * (not 2880 <= at < end))
        time.sleep(0.24)
    return (end + 480 + 2880 + 480) // MP3_BEAT


def parts(play, seconds):
    node = media_node(after_broker=f"<mesh name='m'>{SOURCE}<pi kind='mux' in='a' out='b'/>"
                      "<pi kind='demux' in='b' out='c'/><omega kind='publish' topic='out' in='b c'/></mesh>")
    reader = Command(node, "sub", "out", "--json")
    wait_for(lambda: "subscribed" in reader.log())
    count = play(node, seconds)
    node.stop()
    wait_for(lambda: "lost the broker" in reader.log())
    types = Counter(json.loads(line)["content_type"] for line in reader.output().splitlines())
    assert sum(types[kind] for kind in types if kind.startswith("audio/mpeg")) == count, types
    return " ".join(kind for kind in types if "part" in kind) or None


def late_for_file(seconds):
    node = media_node(after_broker=f"<mesh name='m'>{SOURCE}<omega kind='media' path='clip.mkv' in='a'/></mesh>")
    late_track(node, seconds)
    node.stop()
    clips = list(Path().glob("clip*.mkv"))
    counts = b"".join(subprocess.check_output(["ffprobe", "-v", "error", "-count_packets", "-show_entries",
                                               "stream=nb_read_packets", "-of", "csv=p=0", clip]) for clip in clips)
    assert counts.split() == [b"10", b"10"], counts
    return node.log() if clips[1:] else None


def unless_both_offered(description):
    return {2: None, 1: "one track"}[description.count("m=audio")]


def recorded_apart(milliseconds):
    node, port = rtsp_server(0)
    send(node, frame("first", 0), frame("other", milliseconds))
    return unless_both_offered(Player(port).ask("DESCRIBE", f"t?from={EPOCH.timestamp():.0f}"))


def live_apart(milliseconds):
    node, port = rtsp_server(0)
    before = node.status()["subscriptions"]
    description = ThreadPoolExecutor().submit(Player(port).ask, "DESCRIBE", "t")
    wait_for(lambda: node.status()["subscriptions"] > before)
    send(node, frame("first", 0))
    time.sleep(milliseconds / 1000)
    send(node, frame("other", 0))
    return unless_both_offered(description.result())
