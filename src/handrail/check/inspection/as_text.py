"""The text output of `inspect`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from click import style

from handrail.check.inspection.descriptions import Row, reason, sections
from handrail.check.inspection.loading import Inspection
from handrail.config.context import label
from handrail.config.skills.activation import Activation
from handrail.config.tokens import always_on_tokens, tokens
from handrail.config.values import Project
from handrail.text import count, one_line

_NAME_WIDTH, _DETAIL_WIDTH = 32, 44  # a longer cell shifts only its own row
_COLOURS = {"error": "red", "warning": "yellow", "note": "blue"}
_NOTHING = "Nothing here steers the agent yet. `handrail init` makes a start."


def as_text(inspection: Inspection) -> str:
    project = inspection.project
    name = style(one_line(project.root.name or "/"), bold=True)
    blocks = [f"{name}, as {inspection.runtime.title} loads it", *_contents(project)]
    if len(blocks) == 1 and not inspection.published:
        blocks.append("Nothing is loaded." if inspection.publishes_more else _NOTHING)
    if project.hooks_error and inspection.runtime.sdk is None:
        blocks.append(style("No run starts until the hooks file is fixed.", fg="red", bold=True))
    if project.skills or project.agents:
        blocks.append(_token_total(project))
    if inspection.published:
        heading = style("Published here", bold=True, underline=True)
        blocks.append(f"{heading}: these load where they are installed.")
        blocks += _contents(inspection.published)
    if inspection.publishes_more:
        blocks.append("This folder publishes more, which a plain `handrail inspect` shows.")
    blocks += (_activations(f"The message “{text}”", hits) for text, hits in inspection.messages)
    blocks += (_activations(f"Touching {path}", hits) for path, hits in inspection.touched)
    return "\n\n".join(blocks)


def _contents(project: Project) -> Iterator[str]:
    yield from _tables(sections(project), project)
    if project.diagnostics:
        yield "\n".join([style("Problems", bold=True), *_problems(project)])


def _tables(tables: dict[str, list[Row]], project: Project) -> Iterator[str]:
    all_rows = [row for rows in tables.values() for row in rows]
    names = _width([row.name for row in all_rows], _NAME_WIDTH)
    details = _width([row.detail for row in all_rows], _DETAIL_WIDTH)
    shadows_by_winner = defaultdict(list)
    for shadow in project.shadows:
        shadows_by_winner[shadow.winner.path].append(shadow)
    for title, rows in tables.items():
        lines = [style(title, bold=True)]
        if rows[0].text is not None:
            lines[0] += style(" tokens".rjust(names + 10 - len(title)), dim=True)
        for row in rows:
            cost = "" if row.text is None else f"{tokens(row.text):,}"
            name = _name(row.name, names)
            source = style(one_line(label(row.origin.path, project.root)), dim=True)
            lines.append(f"  {name}  {cost:>6}  {one_line(row.detail):{details}}  {source}")
            hidden = [
                f"shadows {label(each.loser.path, project.root)}"
                for each in shadows_by_winner[row.origin.path]
                if each.name == row.name or (title == "Hooks" and row is rows[0])
            ]
            indent = " " * (names + 12)
            lines += (indent + one_line(each, 100) for each in [row.extra_line, *hidden] if each)
        yield "\n".join(lines)


def _name(name: str, width: int) -> str:
    return style(one_line(name).ljust(width), fg="cyan")


def _width(cells: Sequence[str], limit: int) -> int:
    return max((len(cell) for cell in cells if len(cell) <= limit), default=0)


def _problems(project: Project) -> Iterator[str]:
    for each in sorted(project.diagnostics, key=lambda each: (each.path, each.line)):
        place = one_line(f"{label(each.path, project.root)}:{each.line}")
        severity = style(each.severity, fg=_COLOURS[each.severity])
        yield f"  {place}: {severity} {style(f'[{each.code}]', dim=True)}"
        yield f"    {one_line(each.message)}\n    {one_line(each.fix)}"


def _token_total(project: Project) -> str:
    listed = [skill for skill in project.skills if skill.listed]
    total = always_on_tokens(project.skills, project.agents)
    skills, agents = always_on_tokens(listed), always_on_tokens((), project.agents)
    parts = (
        f"{total - skills - agents:,} of rules, {skills:,} to list {count(len(listed), 'skill')}"
    )
    if agents:
        parts += f", {agents:,} to list {count(len(project.agents), 'agent')}"
    return style(f"Always-on total: about {count(total, 'token')}", bold=True) + f" ({parts})"


def _activations(subject: str, hits: list[Activation]) -> str:
    heading = f"{one_line(subject, 100)} activates{'' if hits else ' nothing.'}"
    width = _width([hit.skill.name for hit in hits], _NAME_WIDTH)
    lines = (f"  {_name(hit.skill.name, width)}  {one_line(reason(hit))}" for hit in hits)
    return "\n".join([style(heading, bold=True), *lines])
