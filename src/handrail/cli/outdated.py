"""`handrail outdated`: list the installed packages that are behind their sources."""

import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from handrail.cli._options import echo_report, echo_stderr, format_option
from handrail.cli._shipping import target_option
from handrail.ship.outdated import Row, outdated
from handrail.ship.parts import Target
from handrail.ship.sources import Fetcher
from handrail.text import columns, count, one_line

_FOLDER = click.Path(readable=False, resolve_path=True, path_type=Path)  # a bad one gets a row


@click.command("outdated")
@click.argument("directories", metavar="[DIR]...", nargs=-1, type=_FOLDER)
@target_option
@format_option
def command(directories: tuple[Path, ...], target: Target, output_format: str) -> None:
    """List each package's installed and available version.

    Newer tags of a pinned package count. Each source is fetched once, for all the folders.
    Exits with 1 if a package is behind, and with 2 if one could not be compared.

    \b
    Example:
      handrail outdated ~/work/*/
    """
    if directories and target.user:
        raise click.UsageError("--level user takes no DIR.")
    targets = [*map(Target, dict.fromkeys(directories))] or [target]
    with Fetcher(echo_stderr) as fetcher:
        rows = sorted(outdated(targets, fetcher), key=lambda row: row.directory)
    as_json = {"version": 1, "packages": [*map(asdict, rows)]}
    echo_report(output_format, as_json, "\n".join(_lines(rows)))
    statuses = {row.status for row in rows}
    raise SystemExit(2 if "unknown" in statuses else 1 if "behind" in statuses else 0)


def _lines(rows: list[Row]) -> Iterator[str]:
    table = [["Folder", "Package", "Installed", "Available", "Status"]]
    for row in rows:
        status = f"{row.status}: {row.error}" if row.error else str(row.status)
        if row.newer_tags:
            status += f"; pinned to {row.ref}, newer tags: {', '.join(row.newer_tags[-5:])}"
        cells = (each or "-" for each in (row.package, row.installed, row.available))
        table.append([os.path.relpath(row.directory), *cells, status])
    yield from columns(table)
    behind = [row for row in rows if row.status == "behind"]
    yield f"{count(sum(bool(row.package) for row in rows), 'package')}, {len(behind)} behind."
    remedies = (
        f"{row.package}" + "".join(f" --ref {tag}" for tag in row.newer_tags[-1:]) for row in behind
    )
    yield from (
        one_line(f"To update: handrail -C FOLDER update {each}") for each in dict.fromkeys(remedies)
    )
