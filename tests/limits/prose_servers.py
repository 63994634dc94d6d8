"""Attempts of prose.py in which a slet talks to a mock server."""
import email
import email.policy
import http.server
import os
import socketserver
import threading
from pathlib import Path

from meshes import once, sink
from nodes import Node, wait_for
from prose_meshes import PRINT, cut
from rows import each, unless_it_gives


def serve(handler):
    server = socketserver.TCPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_address[1]}"


def site(page):
    """Its path /N leads to `page()` in N redirects."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            left = int(self.path[1:])
            self.wfile.write(b"HTTP/1.0 302 Found\r\nLocation: /%d\r\n\r\n" % (left - 1) if left else
                             b"HTTP/1.0 200 OK\r\n\r\n" + page())
    return f"http://{serve(Handler)}"


def fetched(size, redirects=0):
    url = f"{site(lambda: b'x' * size)}/{redirects}"
    return unless_it_gives(once(f"<alpha kind='http' url='{url}' out='b'/>{PRINT}"), b"x" * size + b"\n")


def rss(ids):
    return ("<rss><channel>" + "".join(f"<item><guid>e{n}</guid></item>" for n in ids) + "</channel></rss>").encode()


def feed_read(entries, size=0):
    url = site(lambda: rss(range(entries)).ljust(size))
    return unless_it_gives(once(f"<alpha kind='feed' url='{url}/0' out='a'/><pi kind='template' payload='{{{{id}}}}' "
                                f"in='a' out='b'/>{PRINT}"), each("e{n}\n", entries).encode())


def entries_returning(count):
    readings = [range(count), ["other"], [*range(count), "last"]]
    url = site(lambda: rss(readings.pop(0) if readings[1:] else readings[0]))
    Node(after_broker=f"<mesh name='m'><alpha kind='feed' url='{url}/0' every='1s' out='a'/><pi kind='template' "
         "payload='{{id}}' in='a' out='b'/><omega kind='file' path='out' in='b'/></mesh>")
    wait_for(lambda: os.path.exists("out") and "elast" in Path("out").read_text())
    ids = Path("out").read_text().split()
    assert len(set(ids)) == count + 2
    return f"{len(ids) - count - 2} came again" if len(ids) > count + 2 else None


def streamed_line(size):
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"x" * size + b"\n")
    return unless_it_gives(once(f"<alpha kind='tcp' url='tcp://{serve(Handler)}' out='b'/>{PRINT}"),
                           b"x" * size + b"\n")


def take_letters(handler, letters):
    """A mail server's side of one connection."""
    handler.wfile.write(b"220 here\r\n")
    for command in handler.rfile:
        if command == b"DATA\r\n":
            handler.wfile.write(b"354 go on\r\n")
            letters.append(b"".join(iter(handler.rfile.readline, b".\r\n")))
        handler.wfile.write(b"250 done\r\n")


def mailed_subject(size):
    letters = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            take_letters(self, letters)
    assert not sink(f"kind='mail' url='smtp://{serve(Handler)}' starttls='false' from='a@example.org' "
                    "to='b@example.org' subject='{{payload()}}'", "é" * size + "\n")
    return cut(str(email.message_from_bytes(letters[0], policy=email.policy.default)["Subject"]), "é" * size)


def posted_after(failures):
    bodies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.0 %d X\r\n\r\n" % (200 if len(bodies) > failures else 500))
    reason = sink(f"kind='http' url='http://{serve(Handler)}'", "1\n")
    assert bodies == [b"1"] * 3
    return reason
