"""A large, seeded log in the recorder's own format, for the benchmarks that read one."""

import itertools
import json
import random
import time
import uuid

from handrail.record import events, log_line, merged, skills, tool_events
from handrail.record.recorder import LIFECYCLE, envelope, timestamp

RARE_WORD = "xylophone"  # in one of every 100,000 events
COMMON_WORD = "pytest"  # in about every third event
_DAYS = 60


def write_log(path, count):
    """Conversations of about a hundred events, evenly spread over the last sixty days."""
    start, gap = time.time_ns() - _DAYS * 86_400 * 10**9, _DAYS * 86_400 * 10**9 // count
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=7)) for _ in range(20_000)]
    lines = itertools.islice(_lines(chance, words), count)
    with open(path, "w") as log:
        for number, line in enumerate(lines):
            if number % 100_000 == 50:
                line = line.replace('"message":"', f'"message":"{RARE_WORD} ')
            line = line.replace("@ID", str(uuid.UUID(int=number)))
            log.write(f'{{"timestamp":"{timestamp(start + number * gap)}",{line[1:]}\n')


def _lines(chance, words):
    """Filling in templates is much faster than recording each event."""
    listing, opening, steps, closing = _templates()
    while True:
        session, repository = str(uuid.UUID(int=chance.getrandbits(128))), chance.choice(words[:20])
        model = chance.choice(["openai/gpt-4o", "anthropic/claude-sonnet-4", "local/small"])
        turns = [
            [opening, *chance.choices(steps, [40, 30, 25, 3, 2], k=8), closing] for _ in range(5)
        ]
        turns[0][:0] = [listing]
        for step in itertools.chain.from_iterable(turns):
            file, text = chance.choice(words[:500]), " ".join(chance.choices(words, k=12))
            for line in step:
                line = line.replace("@SESSION", session).replace("@REPO", repository)
                yield line.replace("@MODEL", model).replace("@FILE", file).replace("@TEXT", text)


def _templates():
    path = "/srv/@REPO/src/@FILE.py"
    shell = {"tool_name": "terminal", "tool_input": {"command": f"{COMMON_WORD} -q @FILE"}}
    view = {"tool_name": "read_file", "tool_input": {"file_path": path}}
    edit = {"tool_name": "edit", "tool_input": {"file_path": path}}
    usage = events.usage("@MODEL", input_tokens=9000, output_tokens=300, cost_usd=0.03)
    usage = skills.carried_by(usage, 9)
    listed = skills.listed(
        {f"skill-{n}": "word " * n for n in range(1, 21)}, {"agents": "Be brief."}
    )
    listing = _serialised(listed, skills.activated({"@FILE": "word " * 200}))

    def call(request, **response):
        answered = {**request, "tool_response": {"content": "@TEXT", **response}}
        return _serialised(tool_events.invoked(request), *tool_events.completed(answered))

    steps = [
        call(shell, exit_code=0),
        call(view),
        call(edit, old_content="pass\n", new_content="# @TEXT\n"),
        call(edit, is_error=True),
        _serialised(events.denied(shell, {"name": "guard", "id": "rule", "reason": "@TEXT"})),
    ]
    closing = _serialised(events.reply("@TEXT"), usage, tool_events.event(*LIFECYCLE["Stop"]))
    return listing, _serialised(events.prompt("@TEXT")), steps, closing


def _serialised(*batch):
    base = merged(envelope("openhands", "hook", "@SESSION", "/srv/@REPO"), {"event": {"id": "@ID"}})
    return [json.dumps(log_line.scrub(merged(base, each)), separators=(",", ":")) for each in batch]
