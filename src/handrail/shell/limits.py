"""Limits on the work for one command, since OpenHands runs the call if its hook times out."""

import time

MAX_CHARACTERS = 1024 * 1024
MAX_WORD = 4 * MAX_CHARACTERS  # Once expanded.
MAX_STEPS = 20_000
MAX_PATHS = 5000
MAX_SECONDS = 3


class TooComplex(Exception):
    """The command exceeds a limit, which the message names."""


class Budget:
    """Raises TooComplex past a count, which is the same on every machine, or past a deadline."""

    def __init__(self, limit: int, unit: str) -> None:
        self._limit, self._unit, self._spent = limit, unit, 0
        self._deadline = time.monotonic() + MAX_SECONDS

    def spend(self, amount: int = 1) -> None:
        self._spent += amount
        if self._spent > self._limit:
            raise TooComplex(f"it has more than {self._limit:,} {self._unit}")
        if time.monotonic() > self._deadline:
            raise TooComplex(f"following it takes more than {MAX_SECONDS} seconds")
