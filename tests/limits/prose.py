"""Limits that the manual states in passing, outside its tables of limits."""
import ctypes
import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import prose_gateways
import prose_meshes
import prose_servers
from configs import broker, mesh, processor
from gateways import RECORD
from meshes import serving
from nodes import SUBSCRIBE, Node, Wire, die_with_parent, event, free_port, wait_for
from prose_meshes import cut, passes
from rows import KIB, MIB, Tested, Tried, each, refusal, unless_it_gives

DELIVER = 13


def members_dead(count):
    """Each takes the group's one event, and hangs up without having handled it."""
    node = Node(in_broker=RECORD + "<record topic='$SYS/failed/#'/>")
    node.command("pub", "t", "x", "--durable")
    for _ in range(count):
        member = Wire(node)
        member.send(SUBSCRIBE, 1, text=b"t", options=(b"group", b"g", b"name", b"g", b"from-seq", b"0"))
        wait_for(lambda: member.receive()[0] == DELIVER)
        member.socket.close()
        time.sleep(1)
    next_member = node.command("sub", "t", "--group", "g", "--name", "g", "--count", 1, "--timeout", "5s")
    reason = unless_it_gives(next_member, b"x\n")
    assert node.command("replay", "$SYS/failed/g").stdout == (b"x\n" if reason else b"")
    return reason


def shared_subscriptions(count):
    node = Node(in_broker=f"<listen endpoint='tcp://127.0.0.1:{free_port()}' auth='required'/>")
    library = ctypes.CDLL(str(Path(shutil.which("runnel")).with_name("librunnel.so")))
    library.rn_client_new.restype, library.rn_error.restype = ctypes.c_void_p, ctypes.c_char_p
    client = ctypes.c_void_p(library.rn_client_new())
    assert library.rn_connect(client, node.command("share", "t/#").stdout.strip()) == 0
    for n in range(count):
        if library.rn_subscribe(client, b"t/%d" % n, None, None):
            return library.rn_error(client).decode()


def descriptors_free(count):
    return refusal(subprocess.run(["prlimit", f"--nofile={count + 3}", "runnel", "pub", "t", "1", "--broker",
                                   Node().endpoint], input=b"", capture_output=True))


def batch_of(size):
    first = event(b"t", bytes(3 * MIB))
    room = size - len(first) - (len(event(b"t", bytes(MIB))) - MIB)
    return Wire(Node()).publish([first, event(b"t", bytes(room))])


def named_column(size):
    node = Node(in_broker=RECORD)
    node.command("pub", "t", json.dumps({"x" * size: 1}), "--durable")
    header, row = node.command("replay", "t", "--format", "csv").stdout.decode().splitlines()
    assert "x" * size in header + row
    return None if "x" * size in header else header


def ordered_by_text(size):
    """Two texts that differ in their last byte, the greater one first."""
    lines = [json.dumps({"k": "x" * (size - 1) + last}, separators=(",", ":")) for last in "ba"]
    node = serving("")
    for line in lines:
        node.command("pub", "@m/c0", line)
    got = node.command("pull", "--all", "@m/c0", "--order-by", "k").stdout.decode().split()
    assert sorted(got) == sorted(lines)
    return None if got == sorted(lines) else "a tie"


def paged(size):
    return unless_it_gives(serving("", "1\n").command("pull", "--all", "@m/c0", "--page", size), b"1\n")


def top(every):
    return refusal(Node().command("top", "--json", "--count", 1, "--every", every))


def broker_after(seconds):
    """The node is there, but suspended."""
    node = Node()
    node.process.send_signal(signal.SIGSTOP)
    command = subprocess.Popen(["runnel", "pub", "t", "1", "--broker", node.endpoint], stderr=subprocess.PIPE,
                               preexec_fn=die_with_parent)
    time.sleep(seconds)
    node.process.send_signal(signal.SIGCONT)
    said = command.communicate()[1].decode()
    return said if command.returncode else None


def kafka(timeout):
    return mesh(f"<omega kind='kafka' brokers='127.0.0.1:{free_port()}' topic='t' timeout='{timeout}' in='c0'/>")


def instances(count):
    return mesh("<channel name='c0' buffer='last 1'/>"
                f"<service name='s' kind='query' in='c0' select='count(*) AS n' instances='{count}'/>")


def serial(baud):
    return mesh(f"<alpha kind='serial' path='tty' baud='{baud}' out='c0'/>")


def conversion_steps(count):
    return processor(f"kind='convert' from='text/csv{'+gzip' * (count - 1)}' to='application/json'")


ROWS = [
    Tried("alerts", "It reaches 4 MiB", 255, prose_meshes.digested, "2 digests"),
    Tried("archive", "One that four members have died with", 3, members_dead, "gap: 1 event"),
    Tried("calendar", "followed for 500,000 occurrences", 500_000, prose_meshes.last_occurrence, "500,?000"),
    Tried("calendar", "a week may have 100,000 alarms", 100_000,
          lambda n: prose_meshes.alarms_each_second(n, 1000), "too many alarms in one week"),
    Tried("calendar", "of which 31,250 may lie", 31_250, lambda n: prose_meshes.alarms_each_second(n, n), "31,?250"),
    Tried("commands", "If no broker answers within 5 seconds", 3, broker_after, "no broker", step=5),
    Tried("commands", "The range is 1e-6", 10**6,
          lambda n: refusal(Node(in_broker=RECORD).command("replay", "t", "--speed", 1 / n)), "1e-0?6"),
    Tried("commands", "with names over 1 KiB", KIB, named_column, ",other$"),
    Tested("delivery", "It takes no event for 10 seconds",
           "pressure/a_sole_subscriber_that_stalls_meets_its_policy_after_ten_seconds"),
    Tested("delivery", "after 60 seconds of silence",
           "broker/a_silent_session_loses_its_lease_and_a_pinging_one_keeps_it"),
    Tried("expressions", "a width and precision below 1000", 999, prose_meshes.formatted, "below 1000"),
    Tried("expressions", "A position beyond 90", 90,
          lambda n: prose_meshes.distance_to_itself(n, 0), "NULL", step=1e-6),
    Tried("expressions", "or 180 degrees gives NULL", 180,
          lambda n: prose_meshes.distance_to_itself(0, n), "NULL", step=1e-6),
    Tried("files", "above the header, up to 30 lines", 30, prose_meshes.titled_table, "header"),
    Tried("filters", "whose size is from `1m`", 1000, lambda n: processor(f"kind='blur' grid='{n}mm'"), "1m", step=-1),
    Tried("filters", "to `5000km`", 5_000_000, lambda n: processor(f"kind='blur' grid='{n}m'"), "5000 ?km"),
    Tried("filters", "of at least 16 characters", 16,
          lambda n: processor(f"kind='pseudonym' fields='a' secret='{'s' * n}'"), "16", step=-1),
    Tried("filters", "or 9 for gzip", 9, lambda n: processor(f"kind='compress' format='gzip' level='{n}'"), "9"),
    Tried("filters", "over 256 attributes on an element", 256,
          lambda n: prose_meshes.xml_read("<a " + each("a{n}='1' ", n) + "/>"), "256"),
    Tried("filters", "namespaces in scope", 256,
          lambda n: prose_meshes.xml_read("<a " + each("xmlns:a{n}='u:a' ", 200) + "><b " +
                                     each("xmlns:b{n}='u:b' ", n - 200) + "/></a>"), "256"),
    Tried("filters", "in scope or levels", 256, lambda n: prose_meshes.xml_read("<a>" * n + "</a>" * n), "256"),
    Tried("filters", "over 30,000 different names", 30_000, prose_meshes.xml_names, "30,?000"),
    Tried("filters", "no chain of up to six steps", 6, conversion_steps, "can"),
    Tried("folders", "in the first 512 KiB", 512 * KIB, prose_meshes.exif_ending_at, "no camera", step=32),
    Tried("gateways", "has 10 seconds to greet", 8, prose_gateways.late_zmq_greeting, "closed", step=4),
    Tried("gateways", "takes over a minute to arrive", 56, prose_gateways.slow_zmq_message, "over a minute", step=8),
    Tried("geo", "A longitude may run from -180", -180,
          lambda n: passes("kind='kml'", f'{{"lat":0,"lon":{n}}}'), "-180|longitude", step=-1e-6),
    Tried("geo", "to 360", 360, lambda n: passes("kind='kml'", f'{{"lat":0,"lon":{n}}}'), "360|longitude", step=1e-6),
    Tried("geo", "within 5,000 km of the Earth's centre", 5_000_000,
          lambda n: passes("kind='geodetic'", f'{{"x":{n},"y":0,"z":0}}'), "centre", step=-1),
    Tried("geo", "One to four expressions", 4,
          lambda n: processor(f"kind='hmm' of='{each('a{n}', n, ',')}'"), "4|four"),
    Tried("geo", "Items to train on, from 50", 50, lambda n: processor(f"kind='hmm' train='{n}'"), "50", step=-1),
    Tried("geo", "after 256 points", 256, prose_meshes.straight_trace, "kept point 256"),
    Tried("gnss", "A standard rate from 300", 300, serial, "300", step=-100),
    Tried("gnss", "to 921600", 921_600, serial, "921600", step=78_400),
    Tried("gnss", "A longer line is rejected; `64KiB`", 64 * KIB, prose_servers.streamed_line, "64 ?KiB|max-size"),
    Tested("gnss", "`max-topics` | Past this many",
           "gnss/topics_are_decoded_apart_and_one_past_the_limit_gives_out_its_fix"),
    Tried("gnss", "Names run from `A000` to `Z999`", 1000, prose_meshes.stations, "Z999"),
    Tried("http", "a feed of the last 50 events", 50, prose_gateways.atom_entries, "the last 50"),
    Tried("http", "recorded in the last 7 days", 7 * 24 - 1, prose_gateways.atom_age, "no entry", step=2),
    Tried("http", "as plain text, up to 256 KiB", 256 * KIB, prose_gateways.atom_content, "too large for a feed"),
    Tried("http", "its first 120 bytes", 120, prose_gateways.last_value, "cut at 120"),
    Tried("http", "lists up to 1,000 sessions", 1000, prose_gateways.listed_clients, "^1 unlisted"),
    Tried("http", "up to 20 subscriptions each", 20, prose_gateways.listed_subscriptions, "^1 unlisted"),
    Tried("http", "gives the last 20 items", 20, prose_gateways.rejects_listed, "the last 20"),
    Tried("http", "at most 2 KiB of the item", 2 * KIB,
          lambda n: cut(prose_gateways.recent_rejects(["x" * n])[0], "x" * n), "cut at 2048"),
    Tried("http", "A body | 10 s", 8, prose_gateways.late_body, " 408 ", step=4),
    Tried("http", "a second more for each 1,000 bytes", 13,
          lambda n: prose_gateways.late_body(n, 5000), " 408 ", step=4),
    Tried("identity", "The next is refused | 100 |", 100, prose_gateways.shared_streams, " 429 "),
    Tested("identity", "5 for one name",
           "identity/wrong_passwords_tell_no_names_and_are_slowed_without_ending_a_session"),
    Tried("identity", "`max-subscriptions` | Subscriptions", 1000, shared_subscriptions, "1,?000"),
    Tried("kinds", "ahead of the node's clock | 10 items", 9, prose_meshes.leap, "late|closed"),
    Tried("limits", "fewer than 24 free at its start", 24, descriptors_free, "open files|descriptors", step=-1),
    Tried("mail", "cut to 250 characters", 250, prose_servers.mailed_subject, "cut at 250"),
    Tried("management", "`--every` takes 100ms", 100, lambda n: top(f"{n}ms"), "100ms", step=-1),
    Tried("management", "100ms to 1d", 86_400, lambda n: top(f"{n}s"), "1d"),
    Tried("meshes", "cut at about 120 bytes", 120, prose_meshes.value_in_name, "cut at 120"),
    Tried("meshes", "only its latest 16 MiB", 15, prose_meshes.kept_for_failing_sink, "lost|dropped", step=2),
    Tried("meshes", "gone round 1,000 times", 1000, prose_meshes.laps, "keep coming round"),
    Tried("meshes", "a million rounds", 500, lambda n: prose_meshes.laps(n, 2000), "keep coming round"),
    Tried("mqtt", "to take, from 1 KiB", KIB,
          lambda n: broker(f"<mqtt listen='127.0.0.1:{free_port()}' max-packet='{n}B'/>"), "1 ?KiB", step=-1),
    Tried("own-slets", "`16MiB` unless written", 15, prose_meshes.held_by_script, "memory-limit"),
    Tried("own-slets", "nest 3,000 deep", 3000, prose_meshes.recursion, "too deeply", step=2),
    Tried("own-slets", "the input's elements 256", 256,
          lambda n: prose_meshes.transformed("", "<a>" * n + "x" + "</a>" * n, "x"), "256"),
    Tried("own-slets", "a result is at most 4 MiB", 4 * MIB, prose_meshes.xslt_result, "4 ?MiB|4194304"),
    Tried("own-slets", "or a payload over 4 MiB", 4 * MIB, prose_meshes.printed_by_program, "4 ?MiB|4194304"),
    Tested("protocol", "A frame may have up to 4.5 MiB",
           "direct/a_frame_past_the_limit_ends_the_connection_at_its_first_bytes"),
    Tried("protocol", "in at most 4.25 MiB", 17 * MIB // 4, batch_of, "malformed"),
    Tried("protocol", "no session for 30 to 40 seconds", 28, prose_gateways.without_session, "closed", step=15),
    Tried("pull-all", "16,384, unless you give fewer", 16_384, paged, "16,?384"),
    Tried("pull-all", "by its first 1,024 bytes", 1024, ordered_by_text, "a tie"),
    Tried("services", "Instances | 64", 64, instances, "64"),
    Tried("soap", "and sequences, of one `<http>`", 1000, prose_gateways.sequences, "1,?000"),
    Tried("stores", "from `1s`", 1000, lambda n: kafka(f"{n}ms"), "1s", step=-1),
    Tried("stores", "to `5m`", 300, lambda n: kafka(f"{n}s"), "5m"),
    Tried("streamlines", "beyond 30 degrees", 30, lambda n: prose_meshes.sown(n, 1), "-30 to 30"),
    Tried("streamlines", "more than 200 seeds", 200, lambda n: prose_meshes.sown(0, n), "1 to 200"),
    Tried("testing", "a million times between two items", 1_000_000,
          prose_meshes.ticks_between_items, "million|1,?000,?000"),
    Tried("types", "`lat` within ±90", 90, lambda n: prose_meshes.typed_position(n, 0), "position", step=1e-6),
    Tried("types", "`lon` within ±180", 180, lambda n: prose_meshes.typed_position(0, n), "position", step=1e-6),
    Tried("types", "If the object would pass 4 MiB", 4 * MIB - KIB, prose_meshes.kept_reject, "cut at 65536", step=KIB),
    Tried("web-slets", "`max-size` | `4MiB`", 4 * MIB, prose_servers.fetched, "max-size"),
    Tried("web-slets", "`16MiB` | The largest answer", 16 * MIB, lambda n: prose_servers.feed_read(1, n), "max-size"),
    Tried("web-slets", "After three failures in a row", 2, prose_servers.posted_after, "500"),
    Tried("web-slets", "up to ten redirects", 10, lambda n: prose_servers.fetched(1, n), "redirects"),
    Tried("web-slets", "About 4,000 entries", 4000, prose_servers.entries_returning, "came again", step=200),
    Tried("web-slets", "may have 100,000 entries", 100_000, prose_servers.feed_read, "100,?000"),
]
