"""Making names that every provider takes, and that differ from those in use."""

import itertools
import re
from collections.abc import Container

MAX_NAME = 64  # characters, at the strictest provider
LOAD_TOOLS = "load_tools"


def valid_name(name: str) -> str:
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return (safe if re.match(r"[A-Za-z_]", safe) else f"_{safe}")[:MAX_NAME]


def free_name(name: str, taken: Container[str]) -> str:
    numbered = (f"{name[: MAX_NAME - 6]}_{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)
