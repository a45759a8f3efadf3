"""A plugin's entry in a marketplace."""

from pathlib import Path

from handrail.edits import Plan, read_json, write_json
from handrail.errors import HandrailError
from handrail.ship.bundle import Json, package_name
from handrail.ship.sources.marketplace import INDEXES


def list_plugin(plan: Plan, folder: Path, about: Json) -> None:
    """Add or update the entry of the plugin at the plan's root, in the marketplace at `folder`."""
    if not plan.root.is_relative_to(folder):
        raise HandrailError(f"the plugin must be inside its marketplace, and {plan.root} is not")
    source = "./" + "/".join(plan.root.relative_to(folder).parts)
    if source.startswith("./."):
        raise HandrailError(f"OpenHands drops the leading dot of a marketplace path: {source}")
    path = folder / next((name for name in INDEXES if (folder / name).exists()), INDEXES[0])
    title = package_name(None, folder.name, "marketplace")
    index = read_json(plan, path) or {"name": title, "owner": {"name": title}}
    entries = index.setdefault("plugins", []) if isinstance(index, dict) else None
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise HandrailError(f"{path} has no list of plugins")
    entry = {"name": about["name"], "source": source, **about}
    if old := next((each for each in entries if each.get("name") == about["name"]), None):
        old.update(entry)
    else:
        entries.append(entry)
    write_json(plan, path, index)
