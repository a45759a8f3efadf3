"""A scripted conversation in which every call has the same provider id.

Two sub-agents of one type run `COMMAND` in parallel. The main agent then runs it in a later step,
and again in a later turn. Run N prints `progress-N`, waits for the file `go` or `go-N`, and then
prints `result-N`.
"""

from tests.support.agent import call, calls, say
from tests.support.files import write

COMMAND = "sh work.sh"
_SCRIPT = """\
n=1; until mkdir run-$n 2>/dev/null; do n=$((n + 1)); done
echo progress-$n
until [ -e go ] || [ -e go-$n ]; do sleep 0.05; done
echo result-$n
"""


def twin_turns(project):
    """Write the script that `COMMAND` runs, and return the model's turns."""
    write(project, {"work.sh": _SCRIPT})
    spawn = _step("delegate", command="spawn", ids=["a", "b"])
    delegate = _step("delegate", command="delegate", tasks={"a": "Task A", "b": "Task B"})
    work = _step("terminal", command=COMMAND)
    sub_agents = [work, work, say("Reported."), say("Reported.")]
    return [spawn, delegate, *sub_agents, work, say("First turn over."), work, say("All over.")]


def _step(tool, **arguments):
    return calls({**call(tool, **arguments), "id": "call_0"})
