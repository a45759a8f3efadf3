"""The `handrail` command. Each subcommand in `JOBS` is `command` in the module of that name."""

import atexit
import gc
import os
import sys
from importlib import import_module

import click

from handrail.errors import HandrailError
from handrail.text import printable

JOBS = {
    "Run": ("run", "batch", "web", "serve", "acp", "mcp", "trust"),
    "Check": ("inspect", "check", "explain", "test", "eval"),
    "Ship": ("init", "new", "convert", "pack", "add", "outdated", "update", "sync", "remove"),
    "Watch": ("hooks", "inventory", "log", "usage", "guard", "scan", "rules", "forward"),
}
_FOLDER = click.Path(exists=True, file_okay=False)


class _LazyGroup(click.Group):
    """A group that imports only the subcommand that was asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in JOBS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        known = self.list_commands(ctx)
        if args[0] not in known and args[0][:1] != "-" and not ctx.resilient_parsing:
            raise click.NoSuchCommand(args[0], possibilities=known, ctx=ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, names in JOBS.items():
            with formatter.section(job):
                rows = [(f"{name:9}", _load(name).get_short_help_str(200)) for name in names]
                formatter.write_dl(rows)


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"{__name__}.{name}").command
    return command


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("-C", "directory", metavar="DIR", type=_FOLDER, help="Change to DIR first.")
@click.version_option(package_name="handrail", message="handrail %(version)s")
def handrail(directory: str | None) -> None:
    """Run, check, ship and watch the files that steer the OpenHands coding agent.

    \b
    Examples:
      handrail check                  # what works in OpenHands, and what does not
      handrail run -t "Fix the test"  # set the agent to work
      handrail hooks install          # record what OpenHands does

    \b
    For tab completion in bash (or zsh, with zsh_source):
      eval "$(_HANDRAIL_COMPLETE=bash_source handrail)"
    """
    if directory:
        os.chdir(directory)


def main() -> None:
    # The model libraries make a heap that lives to the end. Searching it for garbage, as it grows
    # and again at exit, would cost a run about a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        handrail(prog_name="handrail")
    except (HandrailError, OSError) as error:
        click.echo(f"handrail: {printable(str(error))}", err=True)
        sys.exit(2)
