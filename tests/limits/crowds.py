"""Limits on what many clients, or slow ones, may take of one node."""
from rows import Untried

ROWS = [
    Untried("delivery", "Sessions | 65,536", "needs more descriptors than a process usually may have"),
    Untried("delivery", "Unconfirmed events of a publisher | 4 MiB", "paces the work, and refuses nothing"),
    Untried("identity", "up to 64 waiting and 16 from one address", "depends on a race with the check itself"),
    Untried("sharing", "A node keeps 4,096 shares", "each syncs the whole list to disk"),
    Untried("pipelines", "Costly batches at once | 2", "paces the work, and refuses nothing"),
    Untried("delivery", "at most 256 unhandled events", "paces the work, and refuses nothing"),
    Untried("meshes", "about 8,000 of them", "needs as many threads"),
    Untried("mqtt", "once all queues hold 256 MiB", "needs many absent clients with full queues"),
    Untried("gateways", "the last 4,096 senders", "forgets a sender, and refuses nothing"),
    Untried("http", "takes nothing of its answer | 60 s", "takes a minute or more on each side"),
    Untried("http", "answers no ping | 90 s", "takes a minute or more on each side"),
    Untried("soap", "on their way, together | 256 MiB", "paces the work, and refuses nothing"),
    Untried("services", "sessions of one service | 100,000", "needs as many distinct calls; make bench holds 10,000"),
]
