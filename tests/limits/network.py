"""Limits between nodes: discovery, management, replication, remote channels and deployments."""
from rows import Untried

ROWS = [
    Untried("archive", "The limit is 256 archives", "needs more nodes than one machine runs in the time"),
    Untried("discovery", "Reach | IPv4 broadcast", "is no figure"),
    Untried("discovery", "together | 1,100 bytes", "needs a network with broadcast"),
    Untried("discovery", "a broker answers | 100 a second", "needs a network with broadcast"),
    Untried("discovery", "Brokers in one search | 4,096", "needs more nodes than one machine runs in the time"),
    Untried("management", "that await others | 256", "needs a linked broker that is slow to answer"),
    Untried("management", "such as a traced message | 256 KiB", "is more than a command line holds"),
    Untried("management", "is sending to others | 16", "needs a linked broker that is slow to ask"),
    Untried("pipelines", "Results kept for resends | 64 MiB", "needs connections that break at chosen moments"),
    Untried("replication", "A page | 4 KiB at first", "paces the work, and refuses nothing"),
    Untried("replication", "one archive's pages | 4,096", "needs more nodes than one machine runs in the time"),
    Untried("replication", "Peers | Every pair", "is no figure"),
    Untried("replication", "more than three holes", "is no figure"),
    Untried("deploying", "must be 32 KiB under 4 MiB", "needs a mesh that is spread over nodes"),
    Untried("remote", "Readers that wait on one channel | 1,024", "needs a thousand connectors"),
    Untried("remote", "wait for other nodes | 16 at a time", "needs a node that is slow to answer"),
]
