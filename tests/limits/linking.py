"""Limits of time between nodes and on what they serve: notices, leases, choices, and peers that fall silent."""
import json
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

from configs import deploy
from crowd_peers import plugin, suspended
from linking_peers import distant, vanished_clients, vanished_server
from media import frames, media_node, picture
from network import linked
from nodes import Node, Wire, die_with_parent, event, free_port, links_to, runnel, wait_for
from rows import Tried, each, refusal, write
from slets_rig import written
from stragglers_peers import PONDERER
from waits_rig import Clock, Command, comes_within


def sleep_until(moment, now=time.monotonic):
    time.sleep(max(0, moment - now()))


def publish(node, *words, input=b""):
    assert not refusal(node.command("pub", *words, input=input))


def subscribed(node, *words):
    reader = Command(node, "sub", *words)
    wait_for(lambda: "subscribed" in reader.log())
    return reader


def confined_apart(seconds):
    """Two confined events. Each must get a notice, and neither may cross."""
    ward = Node("ward", "<confine topic='t/secret' tag='clinic'/>", attributes="tags='clinic'")
    reader = subscribed(linked(ward), "t/#")
    publish(ward, "t/secret", "1")
    wait_for(lambda: "confined" in reader.log())
    time.sleep(seconds)
    publish(ward, "t/secret", "2")
    publish(ward, "t/open", "3")
    is_prompt = comes_within(1.2, lambda: reader.log().count("confined") == 2)
    wait_for(lambda: reader.log().count("confined") == 2 and reader.output())
    assert reader.output() == b"3\n"
    return None if is_prompt else "the second notice waited"


def absent_coordinator(milliseconds):
    """Whether or not the fragment stops, each item passes it once."""
    host = Node("host", "<host/>", attributes="tags='far'")
    near = linked(host)
    assert not deploy("<mesh name='m'><alpha kind='subscribe' topic='in' out='a' on='near'/>"
                      "<pi kind='where' test='n > 0' in='a' out='b' needs='far'/>"
                      "<omega kind='publish' topic='out' in='b' on='near'/></mesh>", node=near)
    reader, items = subscribed(near, "out"), [b'{"n":%d}\n' % n for n in (1, 2)]
    publish(near, "in", input=items[0])
    wait_for(reader.output)
    with suspended(near):
        time.sleep(milliseconds / 1000)
    publish(near, "in", input=items[1])
    wait_for(lambda: items[1] in reader.output())
    assert reader.output() == b"".join(items)
    assert not refusal(near.command("undeploy", "m"))
    return host.log() if "lapsed" in host.log() else None


def late_entry(milliseconds):
    """The first answer takes 400 ms, for which the others would get 900. The nearer broker is stopped meanwhile."""
    near, tap = Node("near"), distant(Node("far"), 0.4)
    with suspended(near):
        asking = ThreadPoolExecutor().submit(runnel, "status", "--json", "--broker", f"{tap.endpoint},{near.endpoint}")
        wait_for(lambda: tap.answered)
        time.sleep(milliseconds / 1000)
    assert not refusal(asking.result())
    return {"near": None, "far": "chose the slower"}[json.loads(asking.result().stdout)["name"]]


def removed_while_busy(milliseconds):
    """Events keep coming for so long after the command. All must arrive, or a notice of those that do not."""
    far, clock = Node("far"), Clock(pace=0.5)
    near = clock.node(name="near", in_broker=links_to([far]))
    near.await_log("link to far is up")
    reader, wire, sent = subscribed(near, "t"), Wire(far), b""
    removal, end = Command(near, "link", "remove", "far"), time.monotonic() + milliseconds / 1000 / clock.pace
    while time.monotonic() < end:
        number = b"%d" % len(sent)
        assert not wire.publish([event(b"t", number)])
        sent += number + b"\n"
        time.sleep(0.01)
    assert not removal.refusal()
    near.await_log("link to far is down")
    if comes_within(2, lambda: reader.output() == sent):
        return None
    assert reader.output() and sent.startswith(reader.output())
    wait_for(lambda: "gap" in reader.log())
    return reader.log()


def slow_leader(milliseconds):
    """The oldest broker of a cluster is stopped while a younger one links to another cluster."""
    clock = Clock(pace=0.25)
    oldest, far = clock.node(name="oldest", attributes="cluster='x'"), clock.node(name="far", attributes="cluster='y'")
    near = clock.node(name="near", in_broker=links_to([oldest]), attributes="cluster='x'")
    near.await_log(" is up")
    reader = subscribed(near, "t")
    with suspended(oldest):
        adding = Command(near, "link", "add", far.endpoint, "--timeout", "30s")
        wait_for(lambda: far.status()["links"])
        clock.sleep(milliseconds / 1000)
        assert near.log().count(" is up") == 1
    assert not adding.refusal()
    wait_for(lambda: publish(far, "t", "1") or reader.output())
    return reader.log() + near.log() if "gap" in reader.log() else None


def candidates(count):
    """One piece, which has so many in all: a class's options, on each of the nodes."""
    options = next(n for n in range(8, 0, -1) if count % n == 0)
    hub = linked(*[Node(f"n{n}", "<host/>", attributes=f"tags='fit' cluster='c{n}'") for n in range(count // options)])
    mesh = write("m.xml", "<runnel><class name='c'>" + each("<option kind='where' test='n > {n}'/>", options) +
                 "</class><mesh name='m'><alpha kind='subscribe' topic='in' out='a' on='near'/>"
                 "<pi class='c' in='a' out='b' needs='fit'/><omega kind='publish' topic='out' in='b' on='near'/>"
                 "</mesh></runnel>")

    def plan_of_all():
        plan = hub.command("plan", mesh).stdout.decode()
        return f"prune: {count + 3} candidates" in plan and plan
    plan = wait_for(plan_of_all)
    shortlisted = int(re.search(r"rank: (\d+)", plan)[1]) - 3  # The ends and the fragment for `pub` have one each.
    assert ("the best possible" in plan) == (shortlisted == count), plan
    assert re.search(r"where.2 on \S+: on ", plan), plan
    return None if shortlisted == count else f"{shortlisted} shortlisted"


def late_for_row(milliseconds):
    """A window has one event in good time, and one that comes so long after its end."""
    node = Node(in_broker=f"<listen endpoint='tcp://127.0.0.1:{free_port()}' auth='required'/>"
                "<role name='r'><allow action='subscribe' topic='t' window='1s'/></role>")
    uri = node.command("share", "t", "--role", "r").stdout.decode().strip()
    subprocess.Popen(["runnel", "sub", uri], stdout=open("out", "w"), stderr=open("sub.log", "w"),
                     preexec_fn=die_with_parent)
    wait_for(lambda: b"subscribed" in written("sub.log"))
    end = int(time.time()) + 3

    def send():
        publish(node, "--format", "events", input=json.dumps(
            {"topic": "t", "time": datetime.fromtimestamp(end - 0.5, timezone.utc).isoformat(), "payload": 1}).encode())
    sleep_until(end - 0.5, time.time)
    send()
    sleep_until(end + milliseconds / 1000, time.time)
    has_come = bool(written())
    send()
    sleep_until(end + 4, time.time)
    [row] = map(json.loads, written().splitlines())
    assert row["n"] == 2 - has_come, row
    return "the row came without it" if has_come else None


def offering(name, clock, inside=""):
    """Its service answers with the node's name, once there is a file `go`."""
    logic = plugin(PONDERER.replace('"1", 1', f'"\\"{name}\\"", {len(name) + 2}')).replace("own.so", f"{name}.so")
    os.rename("own.so", f"{name}.so")
    return clock.node(name=name, in_broker=inside, after_broker=f"{logic}<mesh name='m'><channel name='c' "
                      "buffer='last 1'/><service name='s' kind='ponderer' in='c'/></mesh>")


def two_offers(clock):
    far = offering("far", clock)
    near = offering("near", clock, links_to([far]))
    near.await_log("link to far is up")
    return near, far


def call(node, *words):
    return ThreadPoolExecutor().submit(node.command, "call", "@m/s", *words)


def answerers(*calls):
    write("go", "")
    assert not any(refusal(call.result()) for call in calls)
    return [json.loads(call.result().stdout) for call in calls]


def behind_a_question(milliseconds):
    clock = Clock(pace=0.05)
    near, _ = two_offers(clock)
    first = call(near)
    clock.sleep(milliseconds / 1000)
    second = call(near)
    clock.sleep(0.05)
    return {"near near": None, "near far": "went to the other"}[" ".join(answerers(first, second))]


def late_offer(milliseconds):
    """The node addressed is loaded, and the idle one is stopped for so long."""
    clock = Clock(pace=0.1)
    near, far = two_offers(clock)
    first = call(near)
    clock.sleep(0.2)
    with suspended(far):
        second = call(near)
        clock.sleep(milliseconds / 1000)
    clock.sleep(0.1)
    return {"near far": None, "near near": "stayed at the loaded one"}[" ".join(answerers(first, second))]


def active_session():
    node = media_node()
    for verb in "create", "activate":
        assert not refusal(node.command("session", verb, "s"))
    return node


def shown(node):
    return json.loads(node.command("session", "show", "s", "--json").stdout)


def silent_participant(milliseconds):
    node = active_session()
    wait_for(lambda: publish(node, "--format", "events", input=frames("sessions/s/audio/ada", 1).encode()) or
             any(stream["role"] == "source" for stream in shown(node)["streams"]))
    publish(node, "--format", "events", input=frames("sessions/s/audio/ada", 1).encode())
    time.sleep(milliseconds / 1000)
    [stream] = (stream for stream in shown(node)["streams"] if stream["role"] == "source")
    return None if stream["live"] else "not live"


def stopped_camera(seconds):
    node, frame = active_session(), frames("sessions/s/video/ada", 1, "image/jpeg", picture()).encode()

    def makers():
        return [service["state"] for service in shown(node)["services"] if "thumbnails/ada" in service["topic"]]

    def film_until_running():
        wait_for(lambda: publish(node, "--format", "events", input=frame) or time.sleep(0.5) or makers() == ["running"])
    film_until_running()
    time.sleep(5)  # So that the minute is not that since the session began.
    film_until_running()
    time.sleep(seconds)
    left = makers()
    film_until_running()
    return None if left == ["running"] else f"makers: {left}"


def topic_after_silence(seconds):
    """A 65th topic, so long after one frame of each of the others."""
    node = media_node(after_broker="<mesh name='m'><alpha kind='subscribe' topic='t/#' out='a'/><pi kind='convert' "
                      "to='audio/pcma' in='a' out='b'/><omega kind='file' path='out' in='b'/></mesh>")

    def converted():
        return written().count(b"\xd5" * 160)
    publish(node, "--format", "events", input=frames("t/{n}", 64).encode())
    wait_for(lambda: converted() == 64)
    time.sleep(seconds)
    publish(node, "--format", "events", input=frames("t/last", 1).encode())
    wait_for(lambda: converted() == 65 or "64 streams" in node.log())
    node.stop()
    assert converted() == 65 - ("64 streams" in node.log())
    return None if converted() == 65 else node.log()


ROWS = [
    Tried("confinement", "at most once in 5 seconds for a link", 5, confined_apart, "notice waited", step=-2),
    Tried("deploying", "a lease of 3 s", 2000, absent_coordinator, "lease has lapsed, as near", step=2500),
    Tried("discovery", "from the first answer; at most 500 ms", 300, late_entry, "chose the slower", step=350),
    Tried("gateways", "vanished ends within about three minutes", 165, vanished_clients, "all have ended", step=35),
    Tried("gnss", "notices a dead server in a minute", 45, vanished_server, "timed out", step=22),
    Tried("management", "after 2 seconds at the latest", 1600, removed_while_busy, "gap", step=900),
    Tried("network", "waits over 0.4 s and a round trip", 200, slow_leader, "(?s)gap: unknown.*slow to come", step=350),
    Tried("placement", "the best of each piece: up to 256", 256, candidates, "256 shortlisted", step=3),
    Tried("access", "one to two seconds after its window ends", 600, late_for_row, "came without it", step=1600),
    Tried("services", "have been waiting for over 100 ms", 70, behind_a_question, "went to the other", step=60),
    Tried("services", "after 250 ms, to the least loaded", 200, late_offer, "stayed at the loaded", step=200),
    Tried("sessions", "stops a minute after its stream does", 57, stopped_camera, r"makers: \[\]", step=6),
    Tried("sessions", "an event in the last 3 s", 2300, silent_participant, "not live", step=1000),
    Tried("media", "silent for 10 s no longer counts", 12, topic_after_silence, "64 streams", step=-4),
]
