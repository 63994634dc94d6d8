"""Limits of video and sound."""
from rows import Untried

ROWS = [
    Untried("delivery", "The node has 32 conversions", "each runs a codec"),
    Untried("sessions", "256 streams", "each runs a codec"),
    Untried("media", "A frame may have 4 MiB", "needs streams of media"),
    Untried("media", "on its input, up to 16", "needs streams of media"),
    Untried("replaying-media", "up to 16 that have a key frame", "needs streams of media"),
]
