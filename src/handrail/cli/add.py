"""`handrail add`: install a package from a path, git or a marketplace."""

import click

from handrail.cli import _shipping
from handrail.cli._options import dry_run_option, echo_report, echo_stderr, format_option
from handrail.errors import HandrailError
from handrail.ship import marketplaces, report, selection
from handrail.ship.lock import Recipe
from handrail.ship.marketplaces import DEFAULT_MARKETPLACE, resolve_source
from handrail.ship.packages import Packages
from handrail.ship.parts import Target
from handrail.ship.reading.discovery import is_marketplace
from handrail.ship.sources import Fetched, Fetcher
from handrail.text import count, one_line


@click.command("add")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--ref", help="A branch, tag or commit.")
@click.option("--path", default="", help="The folder inside SOURCE that holds the package.")
@click.option(
    "--marketplace",
    metavar="SOURCE",
    help=f"Where names are looked up.  [default: {DEFAULT_MARKETPLACE}]",
)
@click.option("--search", metavar="WORDS", help="Only list the marketplace's plugins with these.")
@click.option("--name", help="Install it under this name.")
@click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help="Take only what has this name, path or kind, such as `skills`.",
)
@_shipping.skip_option
@_shipping.dialect_option
@_shipping.target_option
@click.option("--flat", is_flag=True, help="Merge into .agents/, AGENTS.md and hooks.json.")
@click.option(
    "--mcp",
    is_flag=True,
    help="With --flat: add MCP servers to config.toml, or the user's mcp.json.",
)
@_shipping.include_option
@_shipping.yes_option
@_shipping.force_option
@dry_run_option
@click.option("--diff", is_flag=True, help="A dry run that prints its diff, however long.")
@format_option
def command(
    sources: tuple[str, ...],
    ref: str | None,
    path: str,
    marketplace: str | None,
    search: str | None,
    name: str | None,
    only: tuple[str, ...],
    skip: tuple[str, ...],
    dialect: str | None,
    target: Target,
    flat: bool,
    mcp: bool,
    include: tuple[str, ...],
    yes: bool,
    force: bool,
    dry_run: bool,
    diff: bool,
    output_format: str,
) -> None:
    """Install a plugin, a skill, or a Claude Code or Cursor set-up.

    SOURCE is a path, a git URL, github:owner/repo[/path][@ref], or a name from a marketplace.
    The OpenHands CLI discovers no plugins, so use --flat for it. Given only a marketplace, it
    lists the plugins. Exits with 1 if an input has a fault and was left out.

    \b
    Examples:
      handrail add github:obra/superpowers@main
      handrail add code-review github --level user
      handrail add --marketplace github:wshobson/agents --search python
      handrail add ../team-setup --flat --mcp --yes
    """
    if mcp and not flat:
        raise click.UsageError("--mcp needs --flat; a plugin always brings its MCP servers.")
    if not (sources or marketplace or search is not None):
        raise click.UsageError("Give a SOURCE, or --marketplace or --search to list plugins.")
    if sources[1:] and (name or path):
        raise click.UsageError("--name and --path are for one SOURCE.")
    packages, dry_run = Packages(target, force=force), dry_run or diff
    with Fetcher(echo_stderr) as fetcher:
        if sources and not (marketplace or dialect):
            first = fetcher.fetch(resolve_source(sources[0], ref, None, fetcher).within(path))
            if is_marketplace(first) and not sources[1:]:
                _list(first, search or "", output_format)
                if search is None:
                    raise HandrailError(
                        f"{first.source} is a marketplace: give a plugin's name after it"
                    )
                return
            if is_marketplace(first):
                marketplace, sources = sources[0], sources[1:]
        if not sources:
            return _list(
                marketplaces.fetch_index(marketplace, ref, fetcher), search or "", output_format
            )
        if search is not None:
            raise click.UsageError("--search lists a marketplace, and installs nothing.")
        found = [
            resolve_source(each, ref, marketplace, fetcher).within(path)
            for each in dict.fromkeys(sources)
        ]
        recipes = (
            Recipe(each, "", dialect or "", flat, mcp, include, only, skip) for each in found
        )
        added = [packages.add(recipe, name, fetcher) for recipe in recipes]
    outcome, names = packages.outcome, [built.name for built in added]
    selection.require_known((*only, *skip), outcome.items)
    if not target.user:
        outcome.note_ignored_files()
    shown = (item for item in outcome.items if dry_run or item.status != "converted")
    lines = [*report.item_lines(shown, worst_first=dry_run)]
    lines.append(" ".join(f"{each.name}: {report.inventory(each.bundle.items)}." for each in added))
    if not dry_run:
        _shipping.confirm_install(packages.describe_executables(), yes=yes)
    _shipping.apply_and_report(
        outcome, lines, output_format, dry_run, whole_diff=diff, name=names[0], names=names
    )
    if dry_run:
        _shipping.confirm_install(packages.describe_executables(), yes=True)
    raise SystemExit(1 if outcome.failed else 0)


def _list(index: Fetched, words: str, output_format: str) -> None:
    plugins = marketplaces.search(index.folder, words)
    width = max((len(each["name"]) for each in plugins), default=0)
    rows = (
        f"{each['name']:<{width}}  {each['version'] or '-'!s:<8} {each['description'] or ''}"
        for each in plugins
    )
    lines = [one_line(row, 160) for row in rows]
    lines.append(one_line(f"{count(len(plugins), 'plugin')} found in {index.source}."))
    echo_report(output_format, {"plugins": plugins}, "\n".join(lines))
