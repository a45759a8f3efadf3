"""Finding a sandboxed command from outside, where the `$$` that it sees means nothing."""

from contextlib import suppress

import psutil


def sleepers(ancestor):
    """The ids of the `sleep` processes under the process with this id."""
    found = []
    for process in psutil.Process(ancestor).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [process.pid] * (process.name() == "sleep")
    return found
