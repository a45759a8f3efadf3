"""Running a function in a child process, to kill it or to take its privileges away."""

import os
import signal
import sys
import traceback

STEPS = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.truncate", "os.chmod")


def in_child(function):
    """Call `function` in a fork, and return whether it was killed. It must not raise."""
    if not (child := os.fork()):
        try:
            function()
        except BaseException:  # noqa: BLE001 (the fork must never return into pytest)
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


def killed_at(step, function, *arguments):
    """Call `function`, and die just before its Nth change to a file. False if it has fewer."""
    steps = iter(range(step))

    def die(event, _):
        if event in STEPS and next(steps, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)

    def run():
        sys.addaudithook(die)
        function(*arguments)

    return in_child(run)
