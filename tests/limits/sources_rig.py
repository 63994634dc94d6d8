"""What sources.py sets up: slow clocks, two plug-ins, a mailbox that is renumbered and a hesitant MQTT broker."""
import contextlib
import glob
import os
import socketserver
import subprocess
import time
from types import SimpleNamespace
from unittest import mock

from gateways import packet, text
from prose_servers import serve
from sizes_peers import packets

# A sink whose job goes on for as many milliseconds after `closed` as its item says. It notes each step in `steps`.
LINGERER = """
#include <poll.h>
#include <runnel/slet.h>
#include <stdio.h>
#include <stdlib.h>

static void note(const char *step)
{
    FILE *file = fopen("steps", "a");
    fprintf(file, "%s\\n", step);
    fclose(file);
}

static void run(void *milliseconds, int closed)
{
    note("begun");
    while (poll(&(struct pollfd){closed, POLLIN, 0}, 1, 100) < 1)
        continue;
    poll(NULL, 0, (int)(intptr_t)milliseconds);
}

static void done(rn_slet *slet, void *data) { note("done"); }
static void abandon(void *data) { note("abandoned"); }
static void close_sink(rn_slet *slet) { note("closed"); }

static void receive(rn_slet *slet, size_t port, const rn_event *item)
{
    static const rn_job job = {run, done, abandon};
    rn_slet_start(slet, &job, (void *)atol(rn_slet_evaluate(slet, "milliseconds")));
}

static const rn_property properties[] = {{"label", "anything", RN_TEXT}, {0}};
static const rn_kind lingerer = {.name = "lingerer", .help = "Is slow to end its job", .inputs = RN_NAMES("in"),
                                 .properties = properties, .receive = receive, .close = close_sink};

RN_PLUGIN(&lingerer);
"""

# A processor that makes the file `begun`, and passes items on once there is a file `go`.
DAWDLER = """
#include <fcntl.h>
#include <runnel/slet.h>
#include <unistd.h>

static void receive(rn_slet *slet, size_t port, const rn_event *item)
{
    close(creat("begun", 0600));
    while (access("go", F_OK) != 0)
        usleep(20000);
    rn_slet_emit(slet, 0, NULL, rn_event_payload(item), rn_event_size(item), NULL);
}

static const rn_kind dawdler = {.name = "dawdler", .help = "Is slow to pass items on", .inputs = RN_NAMES("in"),
                                .outputs = RN_NAMES("out"), .receive = receive};

RN_PLUGIN(&dawdler);
"""


@contextlib.contextmanager
def slowed(times):
    """Programs that start within it have clocks that slow. It gives a sleep in their milliseconds."""
    [library] = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    with mock.patch.dict(os.environ, LD_PRELOAD=library, FAKETIME=f"+0 x{1 / times}", NO_FAKE_STAT="1",
                         FAKETIME_DONT_FAKE_MONOTONIC="0"):
        yield lambda milliseconds: time.sleep(milliseconds * times / 1000)


def renumbered_mailbox(letters):
    """An IMAP server. Each list that is added to its `epochs` is the mailbox under a new UIDVALIDITY."""
    mailbox = SimpleNamespace(epochs=[letters])

    def answer(command, validity):
        letters = mailbox.epochs[validity - 1]
        if command.startswith("UID SEARCH "):
            return f"* SEARCH {' '.join(str(n + 1) for n in range(len(letters)))}\r\n"
        if command.startswith("UID FETCH "):
            uid = int(command.split()[2])
            return f"* {uid} FETCH (UID {uid} BODY[]<0> {{{len(letters[uid - 1])}}}\r\n{letters[uid - 1]})\r\n"
        return f"* OK [UIDVALIDITY {validity}]\r\n" if command.startswith("EXAMINE") else ""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            validity = len(mailbox.epochs)
            with contextlib.suppress(ConnectionError):
                self.wfile.write(b"* PREAUTH hello\r\n")
                for line in self.rfile:
                    tag, command = line.decode().strip().split(" ", 1)
                    self.wfile.write(f"{answer(command, validity)}{tag} OK\r\n".encode())
    mailbox.url = f"imap://{serve(Handler)}"
    return mailbox


def hesitant_broker(hesitate):
    """Of version 3.1.1. It sends the messages 1, 2 and 3, each after the one before is `confirmed`."""
    broker = SimpleNamespace(confirmed=b"", has_ended=False)

    def message(number):
        return packet(0x32, text(b"t") + bytes([0, number]) + b"%d" % number)

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with contextlib.suppress(ConnectionError):
                for first, body in packets(self.rfile):
                    self.answer(first, body)
            broker.has_ended = True

        def answer(self, first, body):
            if first == 0x10:
                self.wfile.write(packet(0x20, b"\0\0"))
            elif first == 0x82:
                self.wfile.write(packet(0x90, body[:2] + b"\1") + message(1))
            elif first == 0x40:
                broker.confirmed += b"%d\n" % body[1]
                if body[1] < 3:
                    hesitate()
                    self.wfile.write(message(body[1] + 1))
    broker.url = f"mqtt://{serve(Handler)}"
    return broker


def query(url, statement):
    return subprocess.check_output(["psql", "-XAtc", statement, url])


@contextlib.contextmanager
def table_locked(url):
    with subprocess.Popen(["psql", "-XAtq", url], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as holder:
        holder.stdin.write(b"BEGIN; LOCK t; SELECT 'locked';\n")
        assert holder.stdout.readline() == b"locked\n"
        yield
