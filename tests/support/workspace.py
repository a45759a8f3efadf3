"""A workspace for tests of one tool."""

from handrail.agent.confinement.sandbox import Sandbox
from handrail.agent.workspace import Workspace


def unconfined(root, output):
    sandbox = Sandbox(root, mode="off", network=True, environment={}, trusted=False)
    return Workspace(root, {}, output, sandbox)
