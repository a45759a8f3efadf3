"""Loading the skills or plugins that OpenHands installed, as listed in `.installed.json`."""

from collections.abc import Callable
from pathlib import Path

from handrail.config.context import Item, LoadContext, Report
from handrail.config.documents import read_state_file
from handrail.config.scalars import KEBAB_CASE
from handrail.config.values import Origin
from handrail.formats.nodes import Node


def load_installed(
    context: LoadContext, folder: Path, load: Callable[[Path], Item | None]
) -> list[Item]:
    """Load the enabled ones in listed order, then any other folder named after what it holds."""
    report = Report(context, Origin(folder / ".installed.json", "user"), "all count as switched on")
    record = read_state_file(report)
    tracked: dict[str, Node] = {}
    for key in ("plugins", "skills", "extensions"):
        if (section := record.child(key)) and isinstance(section.value, dict):
            tracked |= section.children
    present = {path.name: path for path in context.reader.folders(folder) if path.name[0] != "."}
    items = []
    for name in dict.fromkeys([*tracked, *present]):
        enabled = tracked[name].child("enabled") if name in tracked else None
        if name not in present or (enabled and enabled.value is False):
            continue
        item = load(present[name])
        if item and KEBAB_CASE.fullmatch(name) and (name in tracked or item.name == name):
            items.append(item)
        elif item:
            message = f"The folder is not named `{item.name}` in kebab-case, so it is not adopted."
            fix = "Give the folder and what it holds the same lower-case name."
            context.diagnose("installed-name-invalid", item.origin.path, 1, message, fix)
        elif name in tracked and not context.runtime.forgiving:
            cause = f"The installed `{name}` does not load"
            report.loss = "nothing else that is installed here loads either"
            report.reject("file-collateral", tracked[name].line, cause, "Repair or uninstall it.")
            return []
    return items
