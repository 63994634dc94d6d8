"""Limits on what people write: configs, topologies, deployments and packages."""
import os
import tempfile

from nodes import Node, runnel
from rows import GIB, KIB, MIB, Tested, Tried, check, each, refusal, write

SOURCE, SINK = "<alpha kind='timer' every='1h' out='c0'/>", "<omega kind='stdout' in='c0'/>"
FILTER = "<filter kind='where' test='a'/>"


def mesh(inside, beside=""):
    return check(f"{beside}<mesh name='m'>{SOURCE}{SINK}{inside}</mesh>")


def broker(inside):
    return check(f"<broker>{inside}</broker>")


def chain(slets, attributes=""):
    return (f"<mesh name='m'>{SOURCE}" +
            each("<pi kind='where' test='a' in='c{n}' out='c{m}' " + attributes + "/>", slets - 2) +
            f"<omega kind='publish' topic='t' in='c{slets - 2}'/></mesh>")


def padded(text, size):
    return text + " " * (size - len(text))


def with_include(size):
    main = "<runnel><include file='i.xml'/></runnel>"
    write("i.xml", padded("<runnel/>", size - len(main)))
    return refusal(runnel("check", write("c.xml", main)))


def includes(depth):
    for n in range(depth):
        inner = f"<include file='{n + 1}.xml'/>" if n + 1 < depth else ""
        write(f"{n}.xml", f"<runnel>{inner}</runnel>")
    return check("<include file='0.xml'/>")


def nested_fields(depth):
    return check("<type name='t'>" + "<field name='f'>" * (depth - 3) +
                 "<field name='f' type='int'/>" + "</field>" * (depth - 3) + "</type>")


def attributes(count):
    """No element takes so many, so at the limit each is a mistake of its own."""
    reason = check("<broker " + each("a{n}='1' ", count) + "/>")
    return None if reason.count("c.xml:1:") == count else reason


def mistakes(count):
    reason = runnel("check", write("c.xml", "<runnel>" + each("<a{n}/>", count) + "</runnel>"))
    text = (reason.stdout + reason.stderr).decode()
    return None if text.count("c.xml:1:") == count else text


def socket_path(size):
    with tempfile.TemporaryDirectory() as folder:
        listen = f"<listen endpoint='ipc://{(folder + '/').ljust(size, 's')}'/>"
        if not (reason := broker(listen)):
            Node(in_broker=listen).stop()
        return reason


def topology(inside, size=0):
    """With no broker running, a file that is accepted gets as far as looking for one."""
    path = write("t.xml", padded(f"<topology>{inside}</topology>", size))
    outcome = runnel("topology", "apply", path, "--dry-run", "--broker", Node().endpoint)
    return refusal(outcome) if outcome.returncode != 1 else None


def links(count):
    pairs = [(a, b) for a in range(150) for b in range(a)][:count]
    return topology(each("<broker name='b{n}'/>", 150) +
                    "".join(f"<link from='b{a}' to='b{b}'/>" for a, b in pairs))


def deploy(inside, size=0, *words, node=None):
    node = node or Node(in_broker="<host/>")
    return refusal(node.command("deploy", write("d.xml", padded(f"<runnel>{inside}</runnel>", size)), *words))


def scripted(*sizes):
    slets = ""
    for n, size in enumerate(sizes):
        write(f"{n}.lua", padded("function receive(item) end", size))
        slets += f"<pi kind='lua' script='{n}.lua' in='c0' out='o'/>"
    return f"<mesh name='m'>{SOURCE}{slets}<omega kind='publish' topic='t' in='o'/></mesh>"


def deploy_from_afar(size):
    far = Node("far", "<host/>")
    near = Node("near", f"<link to='{far.endpoint}'/>")
    near.await_log("link to far is up")
    return deploy(scripted(size), 0, "--node", "far", node=near)


def package(size):
    runnel("keygen")
    kinds = each("<kind name='k{n}' help='H.' script='{n}.lua'/>", 64)
    for n in range(64):
        write(f"{n}.lua", padded("function receive(item) end", size // 64))
    made = runnel("package", "make", write("p.xml", f"<package name='p' version='1'>{kinds}</package>"))
    return refusal(made) or refusal(runnel("package", "inspect", "p@1.rnpkg"))


def password_hash(memory=64, passes=2):
    made = runnel("passwd", input=b"a long password\n").stdout.decode().strip()
    made = made.replace("m=65536,t=2", f"m={memory * KIB},t={passes}")
    return broker(f"<user name='u' password-hash='{made}'/>")


def stylesheet(size):
    write("s.xsl", padded("<stylesheet version='1.0' xmlns='http://www.w3.org/1999/XSL/Transform'/>", size))
    return mesh("<pi kind='xslt' stylesheet='s.xsl' in='c0' out='o'/><omega kind='stdout' in='o'/>")


def calendar(size):
    head, tail = "BEGIN:VCALENDAR\nVERSION:2.0\n", "END:VCALENDAR\n"
    filler = ("X-A:" + "a" * 1019 + "\n") * (size // KIB - 1)
    write("c.ics", head + filler + "X-A:".ljust(KIB + size % KIB - len(head + tail) - 1, "a") + "\n" + tail)
    return refusal(runnel("run", "--once", write("c.xml", "<runnel><mesh name='m'><alpha kind='calendar' "
                                                 f"path='c.ics' out='c0'/>{SINK}</mesh></runnel>")))


def processor(attributes, inside=""):
    return mesh(f"<pi {attributes} in='c0' out='o'>{inside}</pi><omega kind='stdout' in='o'/>")


def condition(test):
    return processor(f"kind='where' test=\"{test}\"")


def zones(count):
    names = sorted(os.listdir("/usr/share/zoneinfo/Europe"))[:count]
    return condition(" OR ".join(f"hour(time(), 'Europe/{name}') = 1" for name in names))


ROWS = [
    Tried("config", "A config with all its includes | 4 MiB", 4 * MIB, with_include, "4 ?MiB"),
    Tried("config", "Includes within includes | 16", 16, includes, "16"),
    Tried("config", "Elements within elements | 32", 32, nested_fields, "limit is 32"),
    Tried("config", "Attributes of an element | 64", 64, attributes, "limit is 64"),
    Tried("config", "A name | 64 bytes", 64, lambda n: check(f"<broker name='{'a' * n}'/>"), "64"),
    Tried("config", "after `ipc://` | 107 bytes", 107, socket_path, "107"),
    Tried("config", "Mistakes listed | 1,000", 1000, mistakes, "1 more mistake"),
    Tried("access", "A broker takes 1,024", 1024, lambda n: broker(each("<role name='r{n}'/>", n)), "1,?024"),
    Tried("confinement", "A broker takes 256 rules", 256,
          lambda n: check("<broker tags='a'>" + each("<confine topic='t{n}' tag='a'/>", n) + "</broker>"), "256"),
    Tried("pipelines", "Pipelines in a broker | 64", 64,
          lambda n: broker(each(f"<pipeline topic='t{{n}}'>{FILTER}</pipeline>", n)), "64"),
    Tried("pipelines", "up to 64 filters", 64, lambda n: processor("kind='pipeline'", FILTER * n), "64"),
    Tried("replication", "`copies` | 1 to 9", 9, lambda n: broker(f"<record topic='t' copies='{n}'/>"), "9"),
    Tried("network", "this many connections, up to 16", 16,
          lambda n: broker(f"<link to='ipc://far' stripes='{n}'/>"), "16"),
    Tried("identity", "hashes of up to 256 MiB", 256, lambda n: password_hash(memory=n), "256"),
    Tried("identity", "and ten passes", 10, lambda n: password_hash(passes=n), "10|ten"),
    Tried("meshes", "Slets in a mesh | 10,000", 10_000, lambda n: check(chain(n)), "limit is 10000"),
    Tried("parallel", "The number of instances, up to 64", 64,
          lambda n: processor(f"kind='where' test='a' parallel='{n}'"), "64"),
    Tried("kinds", "`size` divided by `slide` | 1,000", 1000,
          lambda n: processor(f"kind='window' size='{n}s' slide='1s'"), "1,?000"),
    Tried("filters", "up to 19", 19, lambda n: processor(f"kind='compress' level='{n}'"), "19"),
    Tried("geo", "from 50 to 3600", 3600, lambda n: processor(f"kind='hmm' train='{n}'"), "3600"),
    Tried("geo", "in training, up to 8", 8, lambda n: processor(f"kind='hmm' states='{n}'"), "8"),
    Tried("types", "at most 1,000 fields", 1000,
          lambda n: check("<type name='t'>" + each("<field name='f{n}' type='int'/>", n) + "</type>"), "1,?000"),
    Tried("types", "Types nest at most 32 deep", 32,
          lambda n: check(each("<type name='t{n}'><field name='f' type='t{m}'/></type>", n - 1) +
                          f"<type name='t{n - 1}'><field name='f' type='int'/></type>"), "32"),
    Tried("types", "in a chain of at most 8", 8,
          lambda n: mesh(each("<channel name='c{n}' rejects='c{m}'/>", n) + f"<omega kind='stdout' in='c{n}'/>"), "8"),
    Tried("expressions", "An expression, select list or template | 16 KiB", 16 * KIB,
          lambda n: condition(f"a = '{'x' * (n - 6)}'"), "limit is 16384"),
    Tried("expressions", "adds a level | 100 levels", 100, lambda n: condition("NOT " * (n - 1) + "a"), "100 levels"),
    Tried("expressions", "Arguments of a function | 8", 8,
          lambda n: condition(f"coalesce({each('a', n, ',')})"), "8"),
    Tried("expressions", "Calls that name a zone | 32", 32, zones, "32"),
    Tried("gateways", "datagrams go, up to 255", 255,
          lambda n: broker(f"<udp to='239.1.2.3:7465' topic='t' ttl='{n}'/>"), "255"),
    Tried("gnss", "and at most `4MiB`", 4 * MIB,
          lambda n: mesh(f"<alpha kind='serial' path='tty' max-size='{n}B' out='c0'/>"), "4 ?MiB"),
    Tested("stores", "from `1KiB` to `950MiB`", "kafka/a_max_size_that_librdkafka_would_wrap_is_refused"),
    Tried("testing", "up to 3650 days", 3650, lambda n: mesh(f"<test name='t' for='{n}d'><expect channel='c0' item='1'/></test>"), "3650"),
    Tried("own-slets", "A file of up to 4 MiB", 4 * MIB, stylesheet, "4 ?MiB"),
    Tried("calendar", "A file of up to 32 MiB", 32 * MIB, calendar, "32 ?MiB"),
    Tried("management", "A topology file | 1,000 brokers", 1000,
          lambda n: topology(each("<broker name='b{n}'/>", n)), "1,?000"),
    Tried("management", "10,000 links", 10_000, links, "10,?000"),
    Tried("management", "links, 4 MiB", 4 * MIB, lambda n: topology("<broker name='b'/>", n), "4 ?MiB"),
    Tried("deploying", "up to 256 slets", 256, lambda n: deploy(chain(n, "together='a'")), "256", memory=16 * GIB),
    Tried("deploying", "may come to 3 MiB", 3 * MIB * 3 // 4 - KIB,
          lambda n: deploy(scripted(*[n // 4] * 4)), "3 ?MiB", step=KIB),
    Tried("deploying", "or 256 KiB with `--node`", 191 * KIB, deploy_from_afar, "256 ?KiB", step=KIB),
    Tried("deploying", "A script may have 1 MiB", MIB, lambda n: deploy(scripted(n)), "1 ?MiB"),
    Tried("deploying", "A class has up to 8 options", 8,
          lambda n: mesh("<pi class='k' in='c0' out='o'/><omega kind='stdout' in='o'/>",
                         "<class name='k'>" + each("<option kind='where' test='a'/>", n) + "</class>"), "8"),
    Tried("packages", "A package holds up to 64 MiB", 64 * MIB - 16 * KIB, package, "64 ?MiB", step=16 * KIB),
]
