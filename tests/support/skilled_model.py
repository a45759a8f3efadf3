"""A scripted model whose turns depend on the request, so that jobs can share it in any order.

It loads the skill that it is offered. For a task with a line `$ COMMAND` it then runs that, and
otherwise writes to greeting.txt what the skill says, or "hello" without one. As a grader, it passes
the assertions whose last word is in the work. Run as a program, it prints its base URL.
"""

import json
import re

from tests.support.agent import call, calls, say, shell
from tests.support.scripted_model import ScriptedModel


class SkilledModel(ScriptedModel):
    def __init__(self):
        super().__init__([])
        self.override = lambda body: None  # may return a turn to give instead

    def take_turn(self, request):
        self.requests.append(request)
        body = request["body"]
        turn = self.override(body) or (_work(body) if body.get("tools") else _grade(body))
        return len(self.requests), turn


def _work(body):
    system, task, *later = (str(message.get("content")) for message in body["messages"])
    offered = "\n- greeting: " in system
    if offered and not later:
        return calls(call("invoke_skill", name="greeting"))
    if len(later) > 2 * offered:
        return say(later[-1])
    if command := re.search(r"(?m)^\$ (.*)", task):
        return shell(command[1])
    word = re.search(r"Greet with (\w+)", "".join(later))
    return shell(f"echo {word[1] if word else 'hello'} > greeting.txt")


def _grade(body):
    instructions, work = (str(message["content"]) for message in body["messages"])
    assertions = json.loads(instructions.rpartition("\n\n")[2])["assertions"]
    grades = [{"passed": each.split()[-1] in work, "evidence": "I looked."} for each in assertions]
    return say(f"```json\n{json.dumps({'assertion_results': grades})}\n```")


if __name__ == "__main__":
    model = SkilledModel()
    print(model.base_url, flush=True)
    model.serve_forever()
