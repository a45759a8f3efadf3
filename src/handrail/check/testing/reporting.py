"""Formatting test results as text, JSON and JUnit XML."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from xml.etree import ElementTree

from click import style

from handrail.check.testing.runner import Result
from handrail.config.runtimes import HANDRAIL
from handrail.credentials.masking import mask_command
from handrail.hooks.replies import HookReply
from handrail.text import one_line, printable

_SHOWN_LINES = 15  # of each stream


def as_text(result: Result, with_runtime: bool) -> str:
    case = result.case
    mark = style("FAIL", fg="red", bold=True) if result.failures else style("ok  ", fg="green")
    runtime = f"  ({result.runtime})" if with_runtime else ""
    title = f"{mark}  {one_line(case.name, 100)}{runtime}"
    if not result.failures:
        return title
    details = f"{one_line(case.file)}:{case.line}\n{_details(result)}"
    return f"{title}\n{textwrap.indent(details, ' ' * 6)}"


def summary(results: Sequence[Result]) -> str:
    failed = sum(bool(result.failures) for result in results)
    runtimes = " and ".join(dict.fromkeys(result.runtime for result in results))
    counts = f"{len(results) - failed:,} passed" + (f", {failed:,} failed" if failed else "")
    return style(f"{counts}, as {runtimes}.", bold=True)


def as_json(results: Sequence[Result]) -> str:
    cases = [
        {
            "name": result.case.name,
            "path": result.case.file,
            "line": result.case.line,
            "runtime": result.runtime,
            "passed": not result.failures,
            "failures": result.failures,
            "remarks": result.notes,
            "hooks": [_reply_as_json(reply) for reply in result.replies],
        }
        for result in results
    ]
    return json.dumps({"version": 1, "cases": cases}, indent=2)


def as_junit(results: Sequence[Result]) -> str:
    root = ElementTree.Element("testsuites", _totals("handrail", results))
    for (runtime, file), group in groupby(results, lambda one: (one.runtime, one.case.file)):
        members, name = list(group), _xml(f"{file} ({runtime})")
        suite = ElementTree.SubElement(root, "testsuite", _totals(name, members))
        for result in members:
            attributes = {
                "classname": name,
                "name": _xml(result.case.name),
                "file": _xml(file),
                "line": str(result.case.line),
                "time": f"{result.seconds:.3f}",
            }
            element = ElementTree.SubElement(suite, "testcase", attributes)
            if result.failures:
                message = _xml(result.failures[0])
                failure = ElementTree.SubElement(element, "failure", message=message)
                failure.text = _xml(_details(result))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()


def _xml(text: str) -> str:
    """Remove the characters that XML cannot hold, even escaped."""
    return printable(text).replace("\ufffe", "").replace("\uffff", "")


def _totals(name: str, results: Sequence[Result]) -> dict[str, str]:
    return {
        "name": name,
        "tests": str(len(results)),
        "failures": str(sum(bool(result.failures) for result in results)),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }


def _details(result: Result) -> str:
    lines = [*result.failures, *result.notes]
    lines += [line for reply in result.replies for line in _reply_lines(reply, result.runtime)]
    return printable("\n".join(lines))


def _reply_lines(reply: HookReply, runtime: str) -> Iterator[str]:
    hook, done = reply.hook, reply.completed
    what = mask_command(hook.command) or f"of type {hook.type}"
    yield f"Hook: {what}  ({hook.origin.path.name}:{hook.origin.line})"
    if done is None:
        yield "  not run: it needs a model" if reply.problem else "  async, so it has no say"
        return
    ending = reply.problem if done.exit_code is None else f"exit {done.exit_code}"
    asks = runtime == HANDRAIL.name and hook.event == "PreToolUse" and reply.has_no_verdict
    yield f"  {ending}, which {'denies' if reply.denied else 'is no verdict' if asks else 'allows'}"
    for name, stream in (("stdout", done.stdout), ("stderr", done.stderr)):
        lines = stream.strip().splitlines()
        if len(lines) > _SHOWN_LINES:
            lines = ["…", *lines[-_SHOWN_LINES:]]
        yield from (f"  {name}: {one_line(line, 300)}" for line in lines)


def _reply_as_json(reply: HookReply) -> dict[str, object]:
    done = reply.completed
    return {
        "command": mask_command(reply.hook.command),
        "denied": reply.denied,
        "exit_code": done.exit_code if done else None,
        "stdout": done.stdout if done else "",
        "stderr": done.stderr if done else "",
    }
