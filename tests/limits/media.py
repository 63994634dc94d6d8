"""Limits of video and sound, met with tiny pictures and short clips."""
import base64
import json
import os
import re
import shutil
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

from gateways import RECORD, dial
from meshes import once
from nodes import Node, die_with_parent, free_port, wait_for
from rows import GIB, MIB, Tried, each, refusal, unless_it_gives, write

SILENCE = b"\xff" * 160  # 20 ms of G.711.


def share_registry():
    """Has GStreamer look for its plug-ins once, and not for each attempt."""
    os.environ["GST_REGISTRY"] = str(Path(shutil.which("runnel")).with_name("gstreamer.registry"))


def media_node(**config):
    share_registry()
    return Node(**config)


def media_once(slets):
    share_registry()
    return once(slets)


def ffmpeg(words):
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *words.split()], check=True)
    return Path(words.split()[-1]).read_bytes()


def picture():
    return ffmpeg("-f lavfi -i testsrc=size=16x16 -frames 1 -pix_fmt yuvj420p p.jpg")


def frames(topic, count, kind="audio/pcmu", payload=SILENCE):
    """One for each of so many topics, in the `events` format."""
    return each(json.dumps({"topic": topic, "content_type": kind,
                            "payload_base64": base64.b64encode(payload).decode()}) + "\n", count)


def converting_reader(address):
    reader = subprocess.Popen(["runnel", "sub", address, "--count", "1", "--timeout", "60s", "--type", "audio/pcma"],
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=die_with_parent)
    return reader, reader.stderr.readline().decode()


def conversions(count, is_shared=False):
    node = media_node(in_broker=f"<listen endpoint='tcp://127.0.0.1:{free_port()}' auth='required'/>")
    uri = node.command("share", "t/#").stdout.decode().strip() if is_shared else f"runnel://127.0.0.1:{node.port}/t/%23"
    readers = []
    for n in range(count):
        reader, said = converting_reader(uri.replace("%23", str(n)))
        if "subscribed" not in said:
            assert reader.wait() == 1
            return said
        readers.append(reader)
    node.command("pub", "--format", "events", input=frames("t/{n}", count).encode())
    for reader in readers:
        assert reader.communicate()[0] == b"\xd5" * len(SILENCE) + b"\n"


def session_streams(count):
    """Notes are streams too, and start no codec."""
    node = media_node()
    node.command("session", "create", "s")
    assert not refusal(node.command("session", "activate", "s"))

    def settled():
        node.command("pub", "--format", "events", input=frames("sessions/s/notes/w{n}", count, "text/plain").encode())
        shown = json.loads(node.command("session", "show", "s", "--json").stdout)
        return shown if shown.get("problem") or len(shown["streams"]) == count else None
    shown = wait_for(settled)
    assert len(shown["streams"]) == 256
    return shown.get("problem") or None


def padded_jpeg(size):
    """With comments, each of which has four bytes of its own."""
    plain, parts = picture(), 100
    room = size - len(plain)
    sizes = [room // parts + (n < room % parts) for n in range(parts)]
    return plain[:2] + b"".join(b"\xff\xfe" + struct.pack(">H", n - 2) + b"x" * (n - 4) for n in sizes) + plain[2:]


def frame_read(size):
    frame = padded_jpeg(size)
    ffmpeg(f"-f image2 -i {write('large.jpg', frame)} -c copy clip.mkv")
    return unless_it_gives(media_once("<alpha kind='media' path='clip.mkv' paced='false' out='a'/>"
                                      "<omega kind='stdout' in='a'/>"), frame + b"\n")


def converted(events, to):
    write("in", events)
    return media_once(f"<alpha kind='file' path='in' format='events' out='a'/><pi kind='convert' to='{to}' in='a' "
                      "out='b'/><omega kind='stdout' in='b'/>")


def frame_made(height):
    outcome = converted(frames("t", 1, "image/jpeg", picture()), f"video/raw;width=2048;height={height}")
    assert outcome.returncode or len(outcome.stdout) == 2048 * height * 3 // 2 + 1
    return refusal(outcome)


def topics_converted(count):
    return unless_it_gives(converted(frames("t/{n}", count), "audio/pcma"), (b"\xd5" * len(SILENCE) + b"\n") * count)


def multiplexed(count):
    ffmpeg("-f lavfi -i sine=sample_rate=48000:duration=0.24 -c:a libmp3lame -write_xing 0 tone.mp3")
    outcome = media_once(each("<alpha kind='media' path='tone.mp3' paced='false' topic='t{n}' out='a'/>", count) +
                         "<pi kind='mux' in='a' out='b'/><pi kind='demux' in='b' out='c'/>"
                         "<pi kind='template' payload='{{topic()}}' in='a' out='d'/>"
                         "<pi kind='template' payload='{{topic()}}' in='c' out='d'/><omega kind='stdout' in='d'/>")
    counts = Counter(outcome.stdout.decode().split())
    assert len(counts) == count + 16 and len(set(counts.values())) == 1, (counts, outcome.stderr)
    return refusal(outcome)


def rtsp_server(streams):
    port = free_port()
    node = media_node(in_broker=RECORD, after_broker="<mesh name='m'><alpha kind='rtsp-server' topic='t/#' "
                      f"listen='127.0.0.1:{port}'/></mesh>")
    node.await_log("serving rtsp://")
    node.command("pub", "--format", "events", "--durable", input=frames("t/{n}", streams).encode())
    return node, port


class Player:
    def __init__(self, port):
        self.url, self.session, self.socket = f"rtsp://127.0.0.1:{port}/", "", dial(port)
        self.input = self.socket.makefile("rb")

    def ask(self, method, path, headers=""):
        """The answer, or nothing if the server hangs up."""
        request, answer = f"{method} {self.url}{path} RTSP/1.0\r\nCSeq: 1\r\n{self.session}{headers}\r\n", ""
        try:
            self.socket.sendall(request.encode())
            while line := self.input.readline().strip():
                answer += line.decode() + "\n"
        except ConnectionError:
            return ""
        if session := re.search("Session: [^;\n]+", answer):
            self.session = session[0] + "\r\n"
        size = re.search(r"Content-Length: (\d+)", answer)
        return answer + (self.input.read(int(size[1])).decode() if size else "")


def tracks_offered(count):
    node, port = rtsp_server(count)
    assert Player(port).ask("DESCRIBE", "t?from=0").count("m=audio") == 16
    time.sleep(3)  # It logs once a second.
    return node.log() if "offered only" in node.log() else None


def players(count):
    node, port = rtsp_server(1)
    audience = []
    for _ in range(count):
        audience.append(Player(port))
        if "m=audio" not in audience[-1].ask("DESCRIBE", "t?from=0"):
            node.await_log("player")
            return node.log()
    assert all(" 200 " in player.ask("OPTIONS", "t") for player in audience)


def scaled(factor):
    player = Player(rtsp_server(1)[1])
    player.ask("DESCRIBE", "t?from=0")
    player.ask("SETUP", "show/stream=0", f"Transport: RTP/AVP;unicast;client_port={free_port()}\r\n")
    answer = player.ask("PLAY", "show/", f"Scale: {factor}\r\n")
    granted = re.search(r"(?s) 200 .*Scale: ([\d.]+)", answer)
    return None if granted and abs(float(granted[1]) / factor - 1) < 0.05 else answer


ROWS = [
    Tried("delivery", "The node has 32 conversions", 32, conversions, "32 for a node"),
    Tried("delivery", "the user or share has started 8", 8, lambda n: conversions(n, True), "8 for a user or a share"),
    Tried("sessions", "256 streams", 256, session_streams, "only 256 streams"),
    Tried("media", "A frame may have 4 MiB", 4 * MIB, frame_read, "4 ?MiB|4194304"),
    Tried("media", "of over 2.79 million pixels", 1364, frame_made, "4 ?MiB|4194304", step=2),
    Tried("media", "A slet takes 64 at once", 64, topics_converted, "64 streams"),
    Tried("media", "on its input, up to 16", 16, multiplexed, "16 streams"),
    Tried("replaying-media", "up to 16 that have a key frame", 16, tracks_offered, "only 16 of the streams"),
    Tried("replaying-media", "It takes 64 players at once", 64, players, "64 are connected",
          memory=4 * GIB),  # For the stacks of some 300 threads.
    Tried("replaying-media", "from 1/64", 64, lambda n: scaled(1 / n), "400 Scale.*1/64"),
    Tried("replaying-media", "to 64, and no sound", 64, scaled, "400 Scale.*64"),
]
