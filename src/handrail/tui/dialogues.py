"""The agent's questions to the user: approvals, trust, and a task's inputs."""

from typing import TYPE_CHECKING

from handrail.agent.approvals import Answer, Question
from handrail.agent.display.menus import MODE_LABELS, looser_modes
from handrail.config.values import Input
from handrail.text import count, one_line
from handrail.tui.question import Asking, Option
from handrail.tui.render import indented, plain
from handrail.tui.screen import Screen

if TYPE_CHECKING:
    from handrail.tui.chat import Chat

_YES, _NO = ("y", "yes", "ok"), ("n", "no")


async def approve(chat: "Chat", question: Question) -> Answer:
    conversation = chat.conversation
    looser = looser_modes(question, conversation.approvals)
    options = [
        Option("Yes", _YES),
        Option("No", _NO),
        *(Option(f"Yes, and from now on {MODE_LABELS[mode]}") for mode in looser),
    ]
    asking = Asking(_wording(question), options, hint="or say why not")
    with chat.view.presenting(question):
        answer = await chat.screen.pose(asking)
    match answer:
        case str(reason):
            return Answer(False, reason)
        case 1:
            return Answer(False)
        case int(index) if index > 1:
            conversation.approvals = looser[index - 2]
    return Answer(True)


async def ask_trust(screen: Screen, listing: str) -> bool:
    screen.print("", plain(listing))
    options = [Option("Yes, and ask again if the list changes", _YES), Option("No", _NO)]
    return await screen.choose("Trust this project?", options, selected=1) == 0


async def ask_input(screen: Screen, task: str, wanted: Input) -> str:
    title = f"{task} needs {wanted.name}" + (wanted.description and f": {wanted.description}")
    value = await screen.ask(title, hint="or Enter, to leave it to the agent")
    if value:
        screen.print(indented(plain(f"{wanted.name}: {value}", "dim")))
    return value


def _wording(question: Question) -> str:
    what = "this change" if question.diffs else f"this {question.tool} call"
    if question.tool == "terminal":
        what = "this command"
    if (lines := len(question.title.split("\n"))) > 1:
        what += f" of {count(lines, 'line')}"  # its start may have scrolled out of sight
    who = f" by {question.agent}" if question.agent else ""
    return one_line(f"Allow {what}{who}?")
