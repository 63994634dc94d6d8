"""The attempts on discovery. It broadcasts, so each first moves into a network of its own."""
import ctypes
import json
import os
import select
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from nodes import Node, runnel, sized
from rows import refusal, write

NEW_USER, NEW_NETWORK = 0x10000000, 0x40000000
QUERY = b"runnel?\1".ljust(1200, b"\0")


def libc(function, *arguments):
    assert getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) == 0, \
        f"{function}: {os.strerror(ctypes.get_errno())}"


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True,
                   env={"PATH": os.environ["PATH"] + ":/sbin"})


def machines(count=1):
    """New network namespaces, with only loopback. This process moves to the last, and cannot return to the real one."""
    user, group, made = os.getuid(), os.getgid(), []
    libc("unshare", NEW_USER)
    for name, text in ("setgroups", "deny"), ("uid_map", f"0 {user} 1"), ("gid_map", f"0 {group} 1"):
        write(f"/proc/self/{name}", text)
    for _ in range(count):
        libc("unshare", NEW_NETWORK)
        ip("link set lo up")
        made.append(os.open("/proc/self/ns/net", os.O_RDONLY))
    return made


def enter(machine):
    libc("setns", machine, NEW_NETWORK)


def lay_cable(left, right, subnet):
    """The ends are 10.9.SUBNET.1 and .2. The left one's default route is the right one, which forwards."""
    enter(left)
    ip(f"link add right type veth peer name left netns /proc/{os.getpid()}/fd/{right}", "link set right up",
       f"address add 10.9.{subnet}.1/24 dev right", f"route add default via 10.9.{subnet}.2")
    enter(right)
    ip("link set left up", f"address add 10.9.{subnet}.2/24 dev left", f"route add 10.9.0.0/16 via 10.9.{subnet}.1")
    write("/proc/sys/net/ipv4/ip_forward", "1")


def discovered(*names, timeout="2s"):
    outcome = runnel("discover", "--json", "--timeout", timeout)
    if reason := refusal(outcome):
        return reason
    if sorted(broker["name"] for broker in json.loads(outcome.stdout)["brokers"]) != sorted(names):
        assert outcome.stderr, f"silently gave {outcome.stdout[:80]}"
        return outcome.stderr.decode()


def behind_routers(count):
    row = machines(count + 2)
    for subnet in range(count + 1):
        lay_cable(row[subnet], row[subnet + 1], subnet)
    Node(in_broker="<discovery/><listen endpoint='tcp://*:7001' auth='none'/>")
    enter(row[0])
    assert not refusal(runnel("pub", "t", "1", "--broker", f"tcp://10.9.{count}.2:7001"))
    return discovered("a")


def long_names(size):
    """The ports that a new network gives out have five digits."""
    machines()
    cluster = ("c" * 49 + "/") * 30
    node = Node(in_broker="<discovery/>", attributes=f"cluster='{cluster[:size - len('atcp://127.0.0.1:12345')]}'")
    reason = discovered("a")
    assert reason or "1,100" not in node.log()
    return reason and reason + node.log()


def is_answered(asker):
    asker.sendto(QUERY, ("127.0.0.1", 7460))
    return bool(select.select([asker], [], [], 1)[0]) and asker.recv(1200).startswith(b"runnel!")


def queries(count):
    """A broker's seconds are those of the steady clock. A round that does not fit in one is made again."""
    machines()
    Node(in_broker="<discovery/>")
    while True:
        asker = socket.socket(type=socket.SOCK_DGRAM)
        time.sleep(1.05 - time.monotonic() % 1)
        deadline = time.monotonic() + 0.5
        answers = [is_answered(asker) for _ in range(count - 1)]
        if time.monotonic() < deadline:
            break
    assert all(answers)
    if not is_answered(asker):
        assert is_answered(asker)
        return "no answer until the next second"


def crowd(count):
    """One socket answers for all, no faster than the asker's buffer takes it."""
    machines()
    names, beacon = [f"b{n}" for n in range(count)], socket.socket(type=socket.SOCK_DGRAM)
    beacon.bind(("", 7460))
    search = ThreadPoolExecutor().submit(discovered, *names, timeout="8s")
    _, asker = beacon.recvfrom(1200)
    while not search.done():
        for name in map(str.encode, names):
            options = b"id", name, b"name", name, b"cluster", b"", b"endpoint", b"tcp://127.0.0.1:7460"
            beacon.sendto(b"runnel!\1" + b"".join(map(sized, options)), asker)
            time.sleep(0.0002)
    return search.result()
