"""Building an agent with its delegation tools and model hooks, which both spawn further agents."""

import uuid
from functools import partial

from handrail.agent.events import Result
from handrail.agent.loop import Agent
from handrail.agent.model_hooks import run_model_hook
from handrail.agent.roles import Role
from handrail.agent.state import AgentState
from handrail.agent.subagents.delegation import Children, Delegate, Task, child_state
from handrail.agent.toolbox import Toolbox

MAX_DEPTH = 2  # a sub-agent may delegate, and its sub-agents may not


def build_agent(state: AgentState) -> Agent:
    state.judge = partial(run_model_hook, state, partial(_run_hook_agent, state))
    children = Children(state, build_agent)
    may_delegate = len(list(state.lineage())) <= MAX_DEPTH
    delegation = (Task(children), Delegate(children)) if may_delegate else ()
    return Agent(state, Toolbox(state, delegation))


async def _run_hook_agent(parent: AgentState, name: str, role: Role, prompt: str) -> Result:
    """Run the agent of an `agent` hook. Model hooks skip it, or they would recurse for ever."""
    state = child_state(parent, name, role, str(uuid.uuid4()))
    state.hooks = [hook for hook in state.hooks if hook.type == "command"]
    return await Agent(state, Toolbox(state, ())).run_once(prompt)
