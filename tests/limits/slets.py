"""Limits of particular slets, pulls and stores, and the sizes that pace a mesh."""
from rows import Untried

ROWS = [
    Untried("calendar", "may `REPEAT` up to 1,000 times", "needs a thousand reminders on a virtual clock"),
    Untried("filters", "in a mesh holds up to 64 MiB", "paces the work, and refuses nothing"),
    Untried("own-slets", "up to 16 MiB in all", "needs a plug-in that defers items"),
    Untried("meshes", "sink pauses its sources | 128 KiB", "paces the work, and refuses nothing"),
    Untried("meshes", "Backlog at which `publish` does", "paces the work, and refuses nothing"),
    Untried("kinds", "A timer's pace", "depends on the machine"),
    Untried("pull", "A page of a result | 4,096 items", "paces the work, and refuses nothing"),
    Untried("pull", "Values bound in SQL | 200", "only moves work from SQLite to the mesh"),
    Untried("pull", "its wait for a lock | 5 s", "depends on the machine"),
    Untried("pull", "wait for plug-ins at one time | 8", "needs a plug-in that is slow to answer"),
    Untried("pull", "the sink pauses its sources | 1 MiB", "paces the work, and refuses nothing"),
    Untried("stores", "has over 500 fields", "needs a PostgreSQL server"),
    Untried("state", "whole state, up to 1 GB", "needs more memory than the cap"),
    Untried("mail", "The limits are 8 KiB for a header", "cuts a message short, and refuses nothing"),
]
