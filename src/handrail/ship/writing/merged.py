"""A kit merged into `.agents/`, AGENTS.md and hooks.json, beside what is there already."""

from collections.abc import Callable
from dataclasses import dataclass

from handrail.config.plugins.manifests import MANIFESTS
from handrail.ship.bundle import Bundle, Hook, Instructions, Item, Json, Server
from handrail.ship.commands import PROJECT_ADAPTERS, Home
from handrail.ship.reading.setups import SERVERS_PLUGIN
from handrail.ship.secrets import holds_secret
from handrail.ship.state import blocks
from handrail.ship.state.parts import Part, Parts, hook_part, json_file, text_file
from handrail.ship.state.target import HOOKS, USER_SERVERS
from handrail.ship.writing import contents

PlaceServer = Callable[[Item, Json], Parts]


@dataclass(frozen=True, slots=True)
class Merge:
    """`name` labels the marked blocks. `servers` gives an MCP server its place, if it has one."""

    bundle: Bundle
    name: str
    home: Home
    servers: PlaceServer
    user: bool = False

    def parts(self) -> Parts:
        found: Parts = {}
        for item in self.bundle.items:
            found |= self.parts_of(item)
        if self.bundle.in_place:
            return found
        root = self.home.path.removeprefix("~/")
        needed = self.bundle.carried
        pointing = (file.data for file in found.values())
        if self.bundle.is_plugin and any(root.encode() in data for data in pointing):
            needed = {
                name: self.bundle.folder.read(name) for name in self.bundle.folder.names()
            } | needed
        return {Part(f"{root}/{name}"): file for name, file in needed.items()} | found

    def block(self, folder: str) -> Part:
        """Where the instructions about `folder` go.

        Once CLAUDE.md is cut down to `@AGENTS.md`, the block made from it is the only copy of
        that text. So what such a file says besides has a block of its own.
        """
        label = f"{self.name} additions" if folder in self.bundle.extended else self.name
        return Part(f"{folder}/AGENTS.md".lstrip("/"), f"block {label}")

    def parts_of(self, item: Item) -> Parts:
        bundle, content = self.bundle, item.content
        files = contents.files_of(bundle, item, self.home, "~/.agents" if self.user else ".agents")
        found: Parts = {}
        if isinstance(content, Instructions):
            joined = contents.joined_instructions(bundle, content.folder)
            if self.user:
                files = contents.instructions_as_rule(self.name, joined)
            else:
                found = {self.block(content.folder): text_file(f"{joined.text}\n")}
        elif isinstance(content, Hook):
            [group] = contents.hook_table(bundle, [content], self.home)[content.event]
            found = hook_part(HOOKS, content.event, group)
        elif isinstance(content, Server):
            root = self.home.path.replace("~", "${HOME}")
            found = self.servers(item, contents.server_settings(content, root))
        found |= {Part(f".agents/{name}"): file for name, file in files.items()}
        item.outputs = [part.path for part in found][:1]
        folder = (
            PROJECT_ADAPTERS if bundle.in_place else f"{self.home.path.removeprefix('~/')}/hooks"
        )
        return found | {
            Part(name): file for name, file in contents.adapter_files(item, folder).items()
        }


def in_servers_plugin(item: Item, settings: Json) -> Parts:
    """The OpenHands SDK takes a project's MCP servers only from a plugin."""
    about = {"name": SERVERS_PLUGIN.rpartition("/")[2], "description": "This project's MCP servers"}
    found = {
        Part(f"{SERVERS_PLUGIN}/.mcp.json", f"server {item.name}"): json_file(settings),
        Part(f"{SERVERS_PLUGIN}/{MANIFESTS[0]}"): json_file(about),
    }
    if holds_secret(settings):
        found[Part(f"{SERVERS_PLUGIN}/.gitignore")] = text_file(".mcp.json\n")
        item.note("kept out of git, as it holds a secret; write ${NAME} in its place")
    return found


def in_user_file(item: Item, settings: Json) -> Parts:
    """The one place where the OpenHands CLI looks."""
    return {Part(USER_SERVERS, f"server {item.name}"): json_file(settings)}


def in_config_toml(bundle: Bundle, name: str, home: Home) -> PlaceServer:
    def place(item: Item, settings: Json) -> Parts:
        key, entry = _toml_entry(item.name, settings)
        if entry is None:
            item.skip("[mcp] has no place for its `headers` or `cwd`; add it as a plugin")
            return {}
        found = (
            _toml_entry(each.name, contents.server_settings(server, home.path))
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
    sse = settings.get("transport") == "sse" or (
        "transport" not in settings and entry["url"].rstrip("/").endswith("/sse")
    )
    if "timeout" in settings and not sse:
        entry["timeout"] = settings["timeout"]
    return "sse_servers" if sse else "shttp_servers", None if headers else entry
