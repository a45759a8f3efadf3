"""`handrail pack`: pack a project's configuration as a plugin."""

from pathlib import Path

import click

from handrail.check.testing import cases
from handrail.cli._options import directory_argument, dry_run_option, format_option
from handrail.cli._shipping import apply_and_report, dialect_option, include_option
from handrail.ship import report
from handrail.ship.launch import launch_link
from handrail.ship.pack import pack

_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command("pack")
@directory_argument
@click.option("--out", type=_FOLDER, metavar="DIR", required=True, help="The plugin's folder.")
@click.option("--name", help="The plugin's name.  [default: that of the source]")
@click.option(
    "--version", help="Its version.  [default: that of the source or the last pack, or 1.0.0]"
)
@click.option("--description", help="One line about it.")
@click.option("--marketplace", type=_FOLDER, metavar="DIR", help="List it in this marketplace.")
@dialect_option
@click.option(
    "--allow",
    multiple=True,
    metavar="PATH",
    help="Secrets in these files of the plugin are only samples.",
)
@include_option
@click.option("--force", is_flag=True, help="Overwrite files and edits of yours in --out.")
@dry_run_option
@format_option
def command(
    directory: Path,
    out: Path,
    marketplace: Path | None,
    dialect: str | None,
    allow: tuple[str, ...],
    include: tuple[str, ...],
    force: bool,
    dry_run: bool,
    output_format: str,
    **about: str | None,
) -> None:
    """Pack a project's set-up as one plugin.

    The same input always gives the same bytes. Secrets, and links that leave DIR, are refused.
    What git ignores is left out.

    \b
    Example:
      handrail pack --out ../market/plugins/team --name team --marketplace ../market
    """
    for path in cases.case_files(directory / cases.FOLDER):  # or it would break in every repository
        cases.read_file(path, str(path.relative_to(directory)))
    given = {key: value for key, value in sorted(about.items()) if value is not None}
    outcome = pack(
        directory,
        out,
        given,
        dialect=dialect,
        marketplace=marketplace,
        allow=allow,
        include=include,
        force=force,
    )
    lines = [*report.item_lines(outcome.items), f"{out}: {report.inventory(outcome.items)}."]
    if link := launch_link(out):
        outcome.notes.append(f"To try it, once pushed, open this on an agent's server: {link}")
    apply_and_report(outcome, lines, output_format, dry_run, launch=link)
