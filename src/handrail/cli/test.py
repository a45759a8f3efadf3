"""`handrail test`: run a project's test cases for its hooks and skills."""

import sys
from pathlib import Path

import click

from handrail.check.testing import reporting
from handrail.check.testing.cases import FOLDER
from handrail.check.testing.runner import run_cases
from handrail.cli._options import directory_argument, formats_option
from handrail.config.runtimes import RUNTIMES, SDK
from handrail.errors import HandrailError
from handrail.places import FLAT_PACKAGES
from handrail.ship import lock as locks
from handrail.ship.parts import Target, Tree


@click.command("test")
@directory_argument
@click.option(
    "--as",
    "runtimes",
    type=click.Choice(list(RUNTIMES)),
    multiple=True,
    default=[SDK.name],
    show_default=True,
    help="Whose payloads and reply rules to use; repeat for several.",
)
@click.option(
    "--cases",
    "places",
    metavar="DIR",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    multiple=True,
    help="Run the cases in this folder or file instead. Repeatable.",
)
@click.option("-k", "only", metavar="TEXT", default="", help="Only cases with TEXT in their name.")
@click.option("--trust", is_flag=True, help="Run the project's hooks without asking.")
@formats_option(["text", "json", "junit"], help="How to print the results.")
def command(
    directory: Path,
    runtimes: tuple[str, ...],
    places: tuple[Path, ...],
    only: str,
    trust: bool,
    output_format: str,
) -> None:
    """Run the cases in .handrail/tests, and those of installed packages.

    Hooks run for real; the tool calls never do.

    \b
    Example, in .handrail/tests/guard.yaml:
      version: 1
      cases:
        - command: git push --force
          expect: deny
        - prompt: Deploy to staging
          activates: deploy
    \b
      handrail test --trust --format junit > results.xml
    """
    if not places:
        _require_installed_cases(directory)
    chosen = [RUNTIMES[name] for name in dict.fromkeys(runtimes)]
    ask = _ask if sys.stdin.isatty() else None
    results = []
    for result in run_cases(directory, chosen, places=places, only=only, trusted=trust, ask=ask):
        results.append(result)
        if output_format == "text":
            click.echo(reporting.as_text(result, with_runtime=len(chosen) > 1))
    if output_format == "text":
        click.echo(f"\n{reporting.summary(results)}")
    else:
        click.echo((reporting.as_json if output_format == "json" else reporting.as_junit)(results))
    sys.exit(1 if any(result.failures for result in results) else 0)


def _require_installed_cases(root: Path) -> None:
    """Raise if a package's cases are gone: with its guard gone too, all the others would pass."""
    lock = locks.read(Tree(Target(root)), locks.INSTALLED)
    for part, name in lock.owners().items():
        folders = (f".agents/plugins/{name}/{FOLDER}/", f"{FLAT_PACKAGES}/{name}/tests/")
        if part.path.startswith(folders) and not (root / part.path).exists():
            raise HandrailError(f"{part} of {name} is missing; `handrail sync` restores it")


def _ask(summary: str) -> bool:
    return click.confirm(f"{summary}\nTrust this project?", err=True)
