"""Lay a bundle out in `.agents/`, AGENTS.md and hooks.json, beside the user's own content."""

from collections.abc import Callable
from dataclasses import dataclass

from handrail.config.plugins.manifests import MANIFESTS
from handrail.ship.bundle import Bundle, Hook, Instructions, Item, Json, Server
from handrail.ship.hook_commands import PROJECT_ADAPTERS, InstallLocation
from handrail.ship.reading.projects import SERVERS_PLUGIN
from handrail.ship.secrets import holds_secret
from handrail.ship.state import blocks
from handrail.ship.state.parts import Part, Parts, hook_part, json_file, text_file
from handrail.ship.state.target import HOOKS, USER_SERVERS
from handrail.ship.writing import common

_PLUGIN_DESCRIPTION = "This project's MCP servers"
PlaceServer = Callable[[Item, Json], Parts]


@dataclass(frozen=True, slots=True)
class FlatLayout:
    """Turns a bundle's items into parts of a project's or user's own folders."""

    bundle: Bundle
    name: str  # labels the marked blocks
    location: InstallLocation
    servers: PlaceServer  # returns the parts for one MCP server
    user: bool = False

    def parts(self) -> Parts:
        found: Parts = {}
        for item in self.bundle.items:
            found |= self.parts_of(item)
        if self.bundle.in_place:
            return found
        root = self.location.path.removeprefix("~/")
        needed = self.bundle.scripts
        if self.bundle.is_plugin and any(root.encode() in file.data for file in found.values()):
            needed = self.bundle.folder.read_all() | needed
        return {Part(f"{root}/{name}"): file for name, file in needed.items()} | found

    def block(self, folder: str) -> Part:
        """Return the block of AGENTS.md for the instructions about `folder`.

        Once CLAUDE.md is cut down to `@AGENTS.md`, the block made from it is the only copy of
        its old text. So anything else that it then says gets a separate block.
        """
        label = f"{self.name} additions" if folder in self.bundle.imports_agents_md else self.name
        return Part(f"{folder}/AGENTS.md".lstrip("/"), f"block {label}")

    def parts_of(self, item: Item) -> Parts:
        bundle, content = self.bundle, item.content
        top = "~/.agents" if self.user else ".agents"
        files = common.files_of(bundle, item, self.location, top)
        found: Parts = {}
        if isinstance(content, Instructions):
            joined = common.joined_instructions(bundle, content.folder)
            if self.user:
                files = common.instructions_as_rule(self.name, joined)
            else:
                found = {self.block(content.folder): text_file(f"{joined.text}\n")}
        elif isinstance(content, Hook):
            [group] = common.hook_table(bundle, [content], self.location)[content.event]
            found = hook_part(HOOKS, content.event, group)
        elif isinstance(content, Server):
            root = self.location.path.replace("~", "${HOME}")
            found = self.servers(item, common.server_settings(content, root))
        found |= {Part(f".agents/{name}"): file for name, file in files.items()}
        item.outputs = [part.path for part in found][:1]
        own_folder = f"{self.location.path.removeprefix('~/')}/hooks"
        adapters = common.adapter_files(item, PROJECT_ADAPTERS if bundle.in_place else own_folder)
        return found | {Part(name): file for name, file in adapters.items()}


def in_servers_plugin(item: Item, settings: Json) -> Parts:
    """Put a server in a plugin, the only place where the OpenHands SDK finds a project's."""
    metadata = {"name": SERVERS_PLUGIN.rpartition("/")[2], "description": _PLUGIN_DESCRIPTION}
    found = {
        Part(f"{SERVERS_PLUGIN}/.mcp.json", f"server {item.name}"): json_file(settings),
        Part(f"{SERVERS_PLUGIN}/{MANIFESTS[0]}"): json_file(metadata),
    }
    if holds_secret(settings):
        found[Part(f"{SERVERS_PLUGIN}/.gitignore")] = text_file(".mcp.json\n")
        item.note("kept out of git, as it holds a secret; write ${NAME} in its place")
    return found


def in_user_file(item: Item, settings: Json) -> Parts:
    """Put a server in the user's mcp.json, the only place where the OpenHands CLI looks."""
    return {Part(USER_SERVERS, f"server {item.name}"): json_file(settings)}


def in_config_toml(bundle: Bundle, name: str, location: InstallLocation) -> PlaceServer:
    def place(item: Item, settings: Json) -> Parts:
        key, entry = _toml_entry(item.name, settings)
        if entry is None:
            item.skip("[mcp] has no place for its `headers` or `cwd`; add it as a plugin")
            return {}
        found = (
            _toml_entry(each.name, common.server_settings(server, location.path))
            for each, server in bundle.contents(Server)
        )
        tables = [table for its_key, table in found if its_key == key and table]
        return {Part("config.toml", f"toml {name} {key}"): text_file(blocks.server_entries(tables))}

    return place


def nowhere(item: Item, _: Json) -> Parts:
    item.skip("a flat install takes MCP servers only with --mcp")
    return {}


def _toml_entry(name: str, settings: Json) -> tuple[str, Json | None]:
    if "command" in settings:
        entry: Json = {key: settings[key] for key in ("command", "args", "env") if key in settings}
        return "stdio_servers", None if "cwd" in settings else {"name": name, **entry}
    headers = dict(settings.get("headers", {}))
    entry = {"name": name, "url": settings["url"]}
    if headers.get("Authorization", "").startswith("Bearer "):
        entry["api_key"] = headers.pop("Authorization").removeprefix("Bearer ")
    implied = "sse" if entry["url"].rstrip("/").endswith("/sse") else "http"
    sse = settings.get("transport", implied) == "sse"
    if "timeout" in settings and not sse:
        entry["timeout"] = settings["timeout"]
    return "sse_servers" if sse else "shttp_servers", None if headers else entry
