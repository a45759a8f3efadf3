"""Short ways to script a model and to read what it was sent."""

import json
import time

import psutil


def call(tool, **arguments):
    return {"name": tool, "arguments": arguments}


def calls(*made, **turn):
    """A turn of tool calls."""
    return {"tool_calls": list(made), **turn}


def shell(command, **arguments):
    return calls(call("terminal", command=command, **arguments))


def say(text="Done.", **turn):
    return {"text": text, **turn}


def messages(model, request=-1, role=None):
    """The text of each message in one request to a `ScriptedModel`."""
    sent = model.requests[request]["body"]["messages"]
    return [_text(message.get("content")) for message in sent if role in (None, message["role"])]


def system(model, request=0):
    return messages(model, request, "system")[0]


def results(model, request=-1):
    return messages(model, request, "tool")


def offered(model, request=0):
    tools = model.requests[request]["body"].get("tools", [])
    return {tool["function"]["name"]: tool["function"] for tool in tools}


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def hooks_file(matcher="*", **events):
    """`.openhands/hooks.json`, from a command, a hook or a list of them for each event."""
    table = {}
    for event, hooks in events.items():
        listed = hooks if isinstance(hooks, list) else [hooks]
        entries = [{"command": hook} if isinstance(hook, str) else hook for hook in listed]
        table[event] = [{"matcher": matcher, "hooks": entries}]
    return {".openhands/hooks.json": table}


def _text(content):
    return content if isinstance(content, str) else json.dumps(content)


def of_type(events, kind):
    return [event for event in events if event.type == kind]


def eventually(condition, seconds=30):
    """Wait for what another process is about to do."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def pid_in(path):
    return int(eventually(lambda: path.exists() and path.read_text().strip()))


def sleeper(project):
    """Wait for the `sleep` that runs in `project`. In the sandbox, `$!` would not be its pid."""

    def find():
        for process in psutil.process_iter(["name", "cwd"]):
            if process.info == {"name": "sleep", "cwd": str(project)}:
                return process.pid

    return eventually(find)


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
