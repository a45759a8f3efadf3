"""Detect whether a source is a skill, a plugin or a project, and read it into a `Bundle`."""

from pathlib import Path

from handrail.errors import HandrailError
from handrail.ship.bundle import Bundle, skill_name
from handrail.ship.reading import plugins
from handrail.ship.reading.projects import DIALECT_NAMES, has_setup, read_setup
from handrail.ship.reading.skills import read_loose
from handrail.ship.sources.fetch import Fetched
from handrail.ship.sources.marketplace import INDEXES


def read_source(fetched: Fetched, dialect: str | None, *, for_plugin: bool) -> Bundle:
    """Read a fetched source. `dialect` picks one tool if it is set up for several."""
    folder, source = fetched.folder, fetched.source
    bundle = Bundle(folder, dialect or "", for_plugin=for_plugin)
    manifest = None if source.skills else plugins.find_manifest(folder, dialect)
    skill_file, name = plugins.root_skill_file(folder), skill_name(source.name)
    has_components = manifest and any((folder.root / each).exists() for each in plugins.COMPONENTS)
    if fetched.file:
        if not fetched.file.endswith(".md"):
            raise HandrailError(f"{source} is neither a folder nor a skill in Markdown")
        bundle.for_plugin = False
        read_loose(bundle, fetched.file, fetched.file)
    elif skill_file and not has_components:
        bundle.for_plugin = False  # on its own, a skill reaches the OpenHands CLI too
        plugins.read_root_skill(bundle, skill_file, name)
    elif manifest and not has_components and not dialect and has_setup(folder.root, ""):
        bundle.manifest = folder.json(manifest)  # it only names the project's own set-up
        read_setup(bundle)
    elif manifest or source.skills:
        bundle.dialect = plugins.DIALECTS[manifest] if manifest else "claude"
        plugins.read_plugin(bundle, manifest, name, source.skills)
    elif dialect:
        read_setup(bundle)
    elif _looks_like_plugin(folder.root):
        if any(map(folder.has, INDEXES)):
            raise HandrailError(f"{source} is a marketplace: use `add NAME --marketplace SOURCE`")
        plugins.read_plugin(bundle, None, name)
    else:
        found = (each for each in ("", *DIALECT_NAMES) if has_setup(folder.root, each))
        bundle.dialect = next(found, "")
        read_setup(bundle)
    bundle.require_content(str(source))
    bundle.require_readable_hooks()
    bundle.report_broken_links()
    _report_other_setups(bundle)
    return bundle


def _looks_like_plugin(root: Path) -> bool:
    """Detect a plugin without a manifest. Many projects have `agents` or `commands` too."""
    patterns = ["skills/*/SKILL.md", *INDEXES]
    if not has_setup(root, "") and not any((root / f".{tool}").is_dir() for tool in DIALECT_NAMES):
        patterns += ["skills/*.md", "hooks/hooks.json", "agents/*.md", "commands/*.md"]
    return any(any(root.glob(pattern)) for pattern in patterns)


def _report_other_setups(bundle: Bundle) -> None:
    if bundle.is_plugin and has_setup(bundle.folder.root, ""):
        bundle.skip(".agents", "set-up", "it serves those who work on the plugin, not its users")
    for tool, title in DIALECT_NAMES.items():
        if bundle.folder.has_folder(f".{tool}") and (bundle.is_plugin or bundle.dialect != tool):
            bundle.skip(f".{tool}", "set-up", f"only one set-up is taken, and this is for {title}")
