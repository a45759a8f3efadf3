"""Handling the signals that ask a front end to clean up and exit."""

import asyncio
import signal
from collections.abc import Callable


def on_exit_signal(stop: Callable[[], object]) -> None:
    """Have the running loop call `stop` on Ctrl-C, on `kill` and when the terminal closes."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, stop)
