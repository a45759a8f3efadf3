"""`handrail run`: run the agent, interactively or headless."""

import sys
from pathlib import Path
from typing import Any, BinaryIO

import click

from handrail.cli._options import agent_options, replay_option
from handrail.encoding import decode

MAX_TASK_BYTES = 2 * 1024 * 1024
_POSITIVE = click.IntRange(1)


@click.command()
@click.argument("words", metavar="[TASK]", nargs=-1)
@click.option("-t", "--task", help="What to do. /NAME runs a skill or command.")
@click.option(
    "-f", "--file", type=click.File("rb"), help="Read the task from a file, or - for stdin."
)
@click.option("--headless", is_flag=True, help="Do the task, asking nothing, and exit.")
@click.option("--json", "as_json", is_flag=True, help="Headless, with each event as a JSON line.")
@click.option(
    "--resume", metavar="ID", is_flag=False, flag_value="last", help="Go on with a conversation."
)
@click.option("--last", is_flag=True, help="Go on with this project's latest conversation.")
@agent_options
@replay_option(type=click.Path(path_type=Path))
@click.option("--always-approve", "--yolo", "approvals", flag_value="never", help="Never ask.")
@click.option(
    "--llm-approve",
    "approvals",
    flag_value="risky",
    help="Ask when the model rates a call as risky.",
)
@click.option("--auto", "approvals", flag_value="auto", help="Ask only to leave the sandbox.")
@click.option("--plan", "approvals", flag_value="plan", help="Investigate, and change nothing.")
@click.option(
    "--max-steps", type=_POSITIVE, default=500, metavar="N", show_default=True, help="Per turn."
)
@click.option(
    "--max-cost", type=click.FloatRange(0, min_open=True), metavar="USD", help="Per conversation."
)
@click.option(
    "--condense-at", type=_POSITIVE, metavar="TOKENS", help="Summarise the history past this size."
)
@click.option(
    "--override-with-envs",
    is_flag=True,
    expose_value=False,
    help="As in OpenHands; here LLM_* always apply.",
)
def command(
    words: tuple[str, ...],
    task: str | None,
    file: BinaryIO | None,
    headless: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run the agent in this project, with its rules, skills, hooks and servers.

    At a terminal this opens a prompt, and asks before each command or change. Without one, the
    task is run headless.

    \b
    Examples:
      handrail run
      handrail run "Fix the failing test"
      handrail run --last
      handrail run --headless -t "Fix the failing test"
      handrail run --json --trust --replay turns.json -t "/release 1.2"
    """
    if task is not None and file:
        raise click.UsageError("Give the task with -t or with -f, not both.")
    if words and (task is not None or file):
        raise click.UsageError(f"The task is given twice. Is {words[0]!r} outside its quotes?")
    task = " ".join(words) if words else task
    if options.pop("last"):
        if options["resume"] not in (None, "last"):
            raise click.UsageError("Use --resume ID or --last, not both.")
        options["resume"] = "last"
    task = _read_task(file) if file else task
    if task is not None and not task.strip():
        raise click.UsageError("The task is empty. With -t or -f, a run needs a task.")
    headless = headless or as_json
    if not headless and sys.stdin.isatty() and sys.stdout.isatty():
        from handrail.tui.launch import run_interactive

        options["approvals"] = options["approvals"] or "always"
        sys.exit(0 if run_interactive(options, task) else 1)
    if headless and options["resume"]:
        task = task or "Go on from where you were."
    if not task:
        run = "A headless run" if headless else "Without a terminal on stdin and stdout, a run"
        raise click.UsageError(f"{run} needs a task: -t TASK or -f FILE.")

    from handrail.agent.conversation import Conversation
    from handrail.agent.headless import run_headless

    if not headless and not options["approvals"]:
        click.echo("There is no terminal, so this runs headless and asks nothing.", err=True)
    options["approvals"] = options["approvals"] or "never"
    sys.exit(0 if run_headless(Conversation(**options), task, as_json=as_json) else 1)


def _read_task(file: BinaryIO) -> str:
    data = file.read(MAX_TASK_BYTES + 1)
    decoded = decode(data) if len(data) <= MAX_TASK_BYTES else None
    if decoded is None:
        raise click.BadParameter(f"{file.name} must be text of at most 2 MiB.", param_hint="--file")
    if decoded.bad_line:
        problem = f"line {decoded.bad_line} of {file.name} is not {decoded.codec.upper()}"
        raise click.BadParameter(f"{problem}. Save it as UTF-8.", param_hint="--file")
    return decoded.text
