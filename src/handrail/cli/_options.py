"""Options and output helpers that several commands share."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from handrail.text import one_line

if TYPE_CHECKING:
    from handrail.edits import Plan

_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
LEVELS = click.Choice(["project", "user"])
level_option = partial(click.option, "--level", type=LEVELS, default="project", show_default=True)
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
directory_argument = click.argument("directory", metavar="[DIR]", default=".", type=_FOLDER)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Show what would change, and write nothing."
)
trust_option = click.option(
    "--trust", is_flag=True, help="Trust the project's commands, links and policy, this once."
)
model_option = click.option(
    "--model", metavar="PROVIDER/NAME", help="Instead of LLM_MODEL or the saved model."
)
base_url_option = click.option("--base-url", metavar="URL", help="Instead of LLM_BASE_URL.")
env_option = click.option(
    "--env",
    "pass_env",
    multiple=True,
    metavar="NAME",
    help="Give the agent's shell this variable, although it holds a secret. Repeatable.",
)
sandbox_option = click.option(
    "--sandbox",
    type=click.Choice(["workspace", "read-only", "off"]),
    default="workspace",
    show_default=True,
    help="Where the agent may write: in the project, nowhere, or anywhere that you can.",
)
network_option = click.option("--network", is_flag=True, help="Let the sandbox reach the network.")
setup_option = click.option(
    "--setup",
    is_flag=True,
    help="Run .openhands/setup.sh first, and hold commits to pre-commit.sh. They need trust.",
)
effort_option = click.option(
    "--effort",
    type=click.Choice(["none", "low", "medium", "high", "xhigh"]),
    help="How hard the model reasons. The default is as in OpenHands.",
)
replay_option = partial(
    click.option, "--replay", metavar="FILE", help="Take the model's turns from FILE."
)


def agent_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of every command that runs the agent. They are `Conversation`'s arguments."""
    confinement = (trust_option, setup_option, sandbox_option, network_option, env_option)
    for option in reversed((*confinement, model_option, base_url_option, effort_option)):
        command = option(command)
    return command


def formats_option(formats: Sequence[str], help: str = "How to print the report.") -> _Decorator:
    option = partial(click.option, "--format", "output_format", default="text", show_default=True)
    return option(type=click.Choice(formats), help=help)


format_option = formats_option(["text", "json"])


def echo_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def echo_report(output_format: str, as_json: object, as_text: str) -> None:
    click.echo(json.dumps(as_json, indent=2) if output_format == "json" else as_text)


def echo_stderr(message: str) -> None:
    click.echo(one_line(message), err=True)


def apply_or_show(plan: "Plan", *, dry_run: bool, to_stderr: bool = False) -> bool:
    """Apply the plan, or print its diff if `dry_run`. Return whether it was applied."""
    from handrail.edits import apply, diff  # most commands write nothing, and skip this import

    if dry_run:
        click.echo(diff(plan), nl=False, err=to_stderr)
    else:
        apply(plan)
    return not dry_run
