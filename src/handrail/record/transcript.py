"""Reads a conversation that OpenHands saved, for the replies and usage that no hook sees."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from pathlib import Path

from handrail.record import Json, dig, events, merged, skills, text_at, tool_events
from handrail.record.locating import usual_roots
from handrail.record.recorder import timestamp
from handrail.record.sessions import runs_handrail

_TOKEN_KEYS = ("prompt_tokens", "completion_tokens", "cache_read_tokens", "cache_write_tokens")


@dataclass(frozen=True)
class Transcript:
    """A saved conversation: its folder, and its `base_state.json`."""

    folder: Path
    state: Json

    def entries(self, start: int = 0) -> Iterator[tuple[int, Json]]:
        """Yield each saved event from number `start` on, with its number."""
        numbered = ((p.name.split("-")[1], p) for p in self.folder.glob("events/event-*.json"))
        paths = sorted((int(number), path) for number, path in numbered if number.isdecimal())
        for number, path in paths:
            if number >= start and (entry := _read(path)):
                yield number, entry

    def entry(self, entry_id: str) -> Json:
        if not entry_id.replace("-", "").isalnum():
            return {}
        return next(map(_read, self.folder.glob(f"events/event-*-{entry_id}.json")), {})

    def subagents(self) -> list["Transcript"]:
        return [load(path.parent) for path in sorted(self.folder.glob("subagents/*/events"))]

    def mcp_server(self, tool: str) -> str | None:
        """Return a tool's server. OpenHands prefixes its name only when there are several."""
        config = dig(self.state, "agent", "mcp_config")
        if config is None:  # the CLI leaves it out, and takes its servers from this file alone
            home = os.environ.get("OPENHANDS_PERSISTENCE_DIR") or "~/.openhands"
            config = _read(Path(home, "mcp.json").expanduser())
        table = config.get("mcpServers", config)
        servers: list[str] = [name for name in table if dig(table, name, "enabled") is not False]
        if len(servers) != 1:
            servers = [server for server in servers if tool.startswith(f"{server}_")]
        return max(servers, key=len, default=None)


def load(folder: Path) -> Transcript:
    return Transcript(folder, _read(folder / "base_state.json"))


def started_by_host(workspace: Path) -> dict[str, str]:
    """Return the SessionStart commands that the agent server ran for `handrail acp`, with context.

    It does not say which conversation is ours, so that is the latest to be running here.
    """
    roots = usual_roots(".") if "OH_INTERNAL_SERVER_URL" in os.environ else ()
    states = (path for root in roots for path in Path(root).glob("*/base_state.json"))
    for saved in (load(path.parent) for path in sorted(states, key=os.path.getmtime)[::-1]):
        is_here = Path(text_at(saved.state, "workspace", "working_dir")).resolve() == workspace
        is_running = saved.state.get("execution_status") == "running"
        if is_here and runs_handrail(saved.state) and is_running:
            return {
                text_at(entry, "hook_command"): text_at(entry, "additional_context")
                for _, entry in saved.entries()
                if entry.get("hook_event_type") == "SessionStart" and entry.get("success")
            }
    return {}


def stamp(event: Json, entry: Json) -> Json:
    """Give an event the time and identity of the entry that it was read from."""
    try:  # saved without a zone, in this machine's local time
        moment = datetime.fromisoformat(text_at(entry, "timestamp"))
        time = timestamp(round(moment.timestamp() * 1e6) * 1000)
    except ValueError:
        time = None
    return merged(event, {"timestamp": time, "transcript": {"entry": entry.get("id")}})


def message_event(entry: Json) -> Json | None:
    """Return the event for an entry's reply, condensation or error, if it has one."""
    kind = entry.get("kind")
    if kind == "Condensation":
        return events.condensation(text_at(entry, "summary"))
    if kind == "ConversationErrorEvent":
        return events.error(text_at(entry, "code"), text_at(entry, "detail"))
    parts = [tool_events.text_of(entry.get("thought")), message_of(entry, "agent")]
    if entry.get("tool_name") == "finish":
        parts.append(text_at(entry, "action", "message"))
    text = "\n\n".join(part for part in parts if part.strip())
    return events.reply(text) if text else None


def message_of(entry: Json, source: str) -> str:
    content = dig(entry, "llm_message", "content")
    return tool_events.text_of(content) if entry.get("source") == source else ""


def new_usage(transcript: Transcript, counted: dict[str, list[float]]) -> Iterator[Json]:
    """Yield an event for the growth in each model's totals, which include the sub-agents'."""
    for name, metrics in (dig(transcript.state, "stats", "usage_to_metrics") or {}).items():
        totals = [dig(metrics, "accumulated_token_usage", key) or 0 for key in _TOKEN_KEYS]
        totals.append(dig(metrics, "accumulated_cost") or 0)
        before = counted.get(name, [0] * len(totals))
        if any(now < then for now, then in zip(totals, before, strict=True)):
            before = [0] * len(totals)  # a restart reuses task ids, and counts from zero
        if totals == before:
            continue
        *tokens, cost = (now - then for now, then in zip(totals, before, strict=True))
        prompt, output, read, written = map(int, tokens)
        requests, costs = metrics.get("token_usages") or [{}], metrics.get("costs") or [{}]
        # A task's entry is named "default", and lists its agent's requests before its condenser's.
        request = requests[0 if name.startswith(("task:", "delegate:")) else -1]
        event = events.usage(
            text_at(request, "model") or text_at(metrics, "model_name"),
            input_tokens=prompt - read - written if prompt >= read + written else prompt,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cost_usd=round(cost, 12) or None,  # OpenHands says 0 for a model it has no price for
        )
        if name == dig(transcript.state, "agent", "llm", "usage_id"):
            so_far = accumulate(each.get("prompt_tokens") or 0 for each in requests)
            event = skills.carried_by(event, sum(total > before[0] for total in so_far))
        spent_at = costs[-1].get("timestamp") if cost else None
        time = timestamp(int(spent_at * 1e9)) if spent_at else None
        yield merged(event, {"timestamp": time, "transcript": {"entry": name, "totals": totals}})


def _read(path: Path) -> Json:
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}
