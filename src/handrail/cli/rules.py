"""`handrail rules`: list, add, remove and lint detection rules."""

import sys
from pathlib import Path

import click

from handrail.audit.scan import rule_files
from handrail.cli._options import (
    apply_or_show,
    dry_run_option,
    echo_report,
    echo_stderr,
    format_option,
)
from handrail.places import make_state_dir
from handrail.text import count, one_line

_PATH = click.Path(exists=True, path_type=Path)


@click.group("rules")
def command() -> None:
    """Manage the detection rules that `handrail scan` runs.

    \b
    Example:
      handrail rules add team-rules/
    """


@command.command("list")
@format_option
def list_(output_format: str) -> None:
    """List the built-in rules and yours.

    \b
    Example:
      handrail rules list --format json
    """
    loaded = rule_files.load_rules(warn=lambda problem: echo_stderr(str(problem)))
    rules = [rule_files.summary(rule) for rule in loaded]
    lines = []
    width = max(len(str(rule["id"])) for rule in rules)
    for rule in rules:
        source = "built-in" if rule["source"] == "built-in" else "added"
        severity = "off" if rule["status"] == "deprecated" else rule["severity"]
        lines.append(f"{rule['id']:<{width}}  {severity:<8}  {source:<8}  {rule['title']}")
    echo_report(output_format, {"rules": rules}, "\n".join(map(one_line, lines)))


@command.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=_PATH)
@dry_run_option
def add(paths: tuple[Path, ...], dry_run: bool) -> None:
    """Install rule files, or folders of them, if all of their tests pass.

    \b
    Example:
      handrail rules add no-prod-db.rule.yaml
    """
    from handrail.audit.scan.lint import plan_install  # needs the `rules` extra

    plan, found = plan_install(paths)
    for each in found.set_aside:
        echo_stderr(str(each))
    if not dry_run:
        make_state_dir()
    if apply_or_show(plan, dry_run=dry_run):
        added = count(len(found.rules), "rule")
        rest = f", with {count(len(found.set_aside), 'warning')}" if found.set_aside else ""
        click.echo(one_line(f"Added {added} to {rule_files.user_folder()}{rest}"))


@command.command()
@click.argument("name", metavar="ID")
@dry_run_option
def remove(name: str, dry_run: bool) -> None:
    """Remove a rule that you added.

    \b
    Example:
      handrail rules remove no-prod-db
    """
    if apply_or_show(rule_files.plan_removal(name), dry_run=dry_run):
        click.echo(one_line(f"Removed {name}"))


@command.command("lint")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=_PATH)
@format_option
def lint_(paths: tuple[Path, ...], output_format: str) -> None:
    """Check rules and run their embedded tests. Without PATH, all that are installed.

    \b
    Example:
      handrail rules lint team-rules/
    """
    from handrail.audit.scan.lint import lint  # needs the `rules` extra

    found = lint(paths)
    rules, problems = found.rules, [*found.problems, *found.set_aside]
    tests = sum(len(rule.tests) for rule in rules)
    report = {"rules": len(rules), "tests": tests, "problems": [p._asdict() for p in problems]}
    counts = (count(len(rules), "rule"), count(tests, "test"), count(len(problems), "problem"))
    lines = [*(one_line(str(problem)) for problem in problems), ", ".join(counts)]
    echo_report(output_format, report, "\n".join(lines))
    sys.exit(1 if problems else 0)
