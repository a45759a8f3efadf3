"""Running a project's `setup.sh` before the agent starts, in the sandbox and with the network."""

import shlex

from handrail.agent.commit_gate import mended_text
from handrail.agent.events import HookRan, Notice
from handrail.agent.state import AgentState
from handrail.config.context import label
from handrail.errors import HandrailError
from handrail.text import clip

TIMEOUT = 600  # seconds, as in OpenHands Cloud


class SetupError(HandrailError):
    """`setup.sh` failed."""


async def run_setup_script(state: AgentState) -> None:
    """Run the script if the user asked for it: once, even if it fails, and not while planning."""
    services, project = state.services, state.services.project
    script = services.pending_setup
    if script is None or state.parent or services.sandbox.read_only:
        return
    services.pending_setup = None
    name = label(script, project.root)
    if services.lacks_sandbox:
        raise SetupError(f"{name} was not run. {services.sandbox.remedies}")
    state.emit(Notice(f"Running {name}, with the network."))
    # Sourced, as in OpenHands Cloud, so it may `return` and needs no right to be executed.
    mended = mended_text(script)
    source = f"<(printf %s {shlex.quote(mended)})" if mended else '"$0"'
    command = ["bash", "-c", f"exec 2>&1; . {source}", str(script)]
    await services.prepare_sandbox()
    done = await services.workspace.run(
        command, timeout=TIMEOUT, cwd=script.parent.parent, network=True
    )
    if done.exit_code == 0:
        state.emit(HookRan(event="Setup", hook=name))
        return
    problem = f"exited with {done.exit_code}" if done.exit_code else f"took over {TIMEOUT} s"
    state.emit(HookRan(event="Setup", hook=name, problem=problem))
    raise SetupError(f"{name} {problem}: {clip((done.stdout + done.stderr).strip(), 2000)}")
