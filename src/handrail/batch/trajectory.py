"""A conversation's events as a trajectory in ATIF, the Agent Trajectory Interchange Format."""

from collections.abc import Sequence
from functools import cache
from importlib import metadata
from typing import Any

from handrail.agent import events as e

Json = dict[str, Any]
_version = cache(metadata.version)


def trajectory(events: Sequence[e.Event], usage: e.Usage) -> Json:
    """Return the main agent's trajectory, with those of its sub-agents inside it."""
    return _trajectory(next(each for each in events if isinstance(each, e.Started)), events, usage)


def _trajectory(
    started: e.Started, events: Sequence[e.Event], usage: e.Usage | None = None
) -> Json:
    own = [each for each in events if each.conversation == started.conversation]
    if usage is None:
        usage = sum((x.usage for x in own if isinstance(x, e.Replied | e.Spent)), e.Usage())
    # One that was never given a task has no steps, and a trajectory needs one.
    asked = {each.conversation for each in events if isinstance(each, e.Prompted)}
    children = {
        each.conversation: each
        for each in events
        if isinstance(each, e.Started)
        and each.parent == started.conversation
        and each.conversation in asked
    }
    called: dict[str | None, dict[str, Json]] = {}
    for each in events:
        if each.conversation in children:
            reference = {"trajectory_id": each.conversation, "session_id": each.conversation}
            called.setdefault(each.parent_call_key, {})[each.conversation] = reference
    steps = _steps(own, called) or [{"source": "system", "message": "The agent was sent nothing."}]
    totals = {f"total_{name}": value for name, value in _metrics(usage).items()}
    return _without_empty(
        schema_version="ATIF-v1.8",
        session_id=started.conversation,
        trajectory_id=started.conversation,
        agent={
            "name": started.agent or "handrail",
            "version": _version("handrail"),
            "model_name": started.model,
        },
        steps=[{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        final_metrics={**totals, "total_steps": len(steps)},
        subagent_trajectories=[_trajectory(child, events) for child in children.values()],
    )


def _steps(events: Sequence[e.Event], called: dict[str | None, dict[str, Json]]) -> list[Json]:
    steps: list[Json] = []
    step_of: dict[str, Json] = {}  # by the key of each call
    for event in events:
        if isinstance(event, e.Prompted):
            source = "user" if event.source == "user" else "system"
            steps.append(
                {"timestamp": event.time, "source": source, "message": e.model_text(event)}
            )
        elif isinstance(event, e.Condensed):
            steps.append({"timestamp": event.time, "source": "system", "message": event.text})
        elif isinstance(event, e.Replied):
            steps.append(_reply(event))
            step_of |= {call.key: steps[-1] for call in event.calls}
        elif isinstance(event, e.ToolFinished) and (step := step_of.get(event.call_key)):
            result = _without_empty(
                source_call_id=event.call_key,
                content=e.model_text(event),
                subagent_trajectory_ref=list(called.get(event.call_key, {}).values()),
            )
            step.setdefault("observation", {"results": []})["results"].append(result)
    return steps


def _reply(reply: e.Replied) -> Json:
    thoughts = [part.text for part in reply.parts if part.type == "thinking"]
    return {"message": reply.text} | _without_empty(
        timestamp=reply.time,
        source="agent",
        model_name=reply.model,
        reasoning_content="".join(thoughts),
        tool_calls=list(map(_call, reply.calls)),
        metrics=_metrics(reply.usage),
    )


def _call(call: e.Call) -> Json:
    try:
        arguments = call.parse()
    except ValueError:
        arguments = {"malformed": call.arguments}
    return {"tool_call_id": call.key, "function_name": call.tool, "arguments": arguments}


def _metrics(usage: e.Usage) -> Json:
    return _without_empty(
        prompt_tokens=usage.tokens - usage.output_tokens,  # the cached ones included
        completion_tokens=usage.output_tokens,
        cached_tokens=usage.cache_read_tokens,
        cost_usd=usage.cost_usd,
    )


def _without_empty(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [])}
