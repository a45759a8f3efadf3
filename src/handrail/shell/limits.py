"""Bounds on the work for one command. OpenHands runs the call if its hook takes too long."""

import time

MAX_CHARACTERS = 1024 * 1024
MAX_WORD = 4 * MAX_CHARACTERS  # Once expanded.
MAX_STEPS = 20_000
MAX_PATHS = 5000
MAX_SECONDS = 3


class TooComplex(Exception):
    """The line is past a limit, which the message names."""


class Budget:
    """A count gives the same verdict on every machine. The clock catches what it does not see."""

    def __init__(self, most: int, unit: str) -> None:
        self._most, self._unit, self._spent = most, unit, 0
        self._deadline = time.monotonic() + MAX_SECONDS

    def spend(self, amount: int = 1) -> None:
        self._spent += amount
        if self._spent > self._most:
            raise TooComplex(f"it has more than {self._most:,} {self._unit}")
        if time.monotonic() > self._deadline:
            raise TooComplex(f"following it takes more than {MAX_SECONDS} seconds")
