"""`handrail add`: install a package from a path, git or a marketplace."""

import click

from handrail.cli import _shipping
from handrail.cli._options import dry_run_option, echo_stderr, format_option
from handrail.ship import report
from handrail.ship.lock import Recipe
from handrail.ship.packages import Packages
from handrail.ship.parts import Target
from handrail.ship.sources import DEFAULT_MARKETPLACE, Fetcher, resolve_source


@click.command("add")
@click.argument("source")
@click.option("--ref", help="A branch, tag or commit.")
@click.option("--path", default="", help="The folder inside SOURCE that holds the package.")
@click.option(
    "--marketplace",
    metavar="SOURCE",
    help=f"Where names are looked up.  [default: {DEFAULT_MARKETPLACE}]",
)
@click.option("--name", help="Install it under this name.")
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
@format_option
def command(
    source: str,
    ref: str | None,
    path: str,
    marketplace: str | None,
    name: str | None,
    dialect: str | None,
    target: Target,
    flat: bool,
    mcp: bool,
    include: tuple[str, ...],
    yes: bool,
    force: bool,
    dry_run: bool,
    output_format: str,
) -> None:
    """Install a plugin, a skill, or a Claude Code or Cursor set-up.

    SOURCE is a path, a git URL, github:owner/repo[/path][@ref], or a name from a marketplace.
    The OpenHands CLI discovers no plugins, so use --flat for it.

    \b
    Examples:
      handrail add github:obra/superpowers@main
      handrail add code-review --level user
      handrail add ../team-setup --flat --mcp --yes
    """
    if mcp and not flat:
        raise click.UsageError("--mcp needs --flat; a plugin always brings its MCP servers.")
    packages = Packages(target, force=force)
    with Fetcher(echo_stderr) as fetcher:
        found = resolve_source(source, ref, marketplace, fetcher).within(path)
        built = packages.add(Recipe(found, "", dialect or "", flat, mcp, include), name, fetcher)
    _shipping.confirm_install(packages.describe_executables(), yes=yes or dry_run)
    items = built.bundle.items
    lines = [*report.item_lines(item for item in items if item.status != "converted")]
    lines.append(f"{built.name}: {report.inventory(items)}.")
    _shipping.apply_and_report(packages.outcome, lines, output_format, dry_run, name=built.name)
