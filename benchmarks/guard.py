"""The pre-tool hook with the guard on and off, beside `python -c pass`.

python -m benchmarks.guard

The commands are judged, never run.
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import handrail
from handrail.guard import is_on
from tests.support.files import write
from tests.support.recording import command, payload

ROUNDS = 40
TARGET = 4
STANDARD = "preset: standard\n"
OWN_RULES = STANDARD + "rules: [{command: npm publish}, {path: migrations/**}, {mcp: delete_*}]\n"
COMPOUND = "cd src && rm -rf build/* && git commit -m \"$(cat <<'E'\nTidy up\nE\n)\" 2>&1 | tail -5"
TEN_TIMES_THE_RULES = (
    STANDARD
    + "rules:\n"
    + "".join(
        f"- command: tool{n} publish\n- path: data{n}/**\n- mcp: delete{n}_*\n" for n in range(10)
    )
)
# The policy, the call, and whether the hook should deny it.
CASES = {
    "guard off": (None, command("pytest -q"), False),
    "simple command": (STANDARD, command("pytest -q"), False),
    "compound command": (STANDARD, command(COMPOUND), False),
    "denied command": (STANDARD, command("git reset --hard"), True),
    "compound command, own rules": (OWN_RULES, command(COMPOUND), False),
    "ten times the command": (STANDARD, command("\n".join([f"({COMPOUND})"] * 10)), False),
    "ten times the rules": (TEN_TIMES_THE_RULES, command(COMPOUND), False),
    "file edit": (STANDARD, payload("pre_tool_use.file_editor_str_replace"), False),
}


def timed(arguments, stdin):
    start = time.perf_counter()
    result = subprocess.run(arguments, input=stdin, capture_output=True, check=True)
    return time.perf_counter() - start, b'"deny"' in result.stdout


def measure(folder):
    hook = [Path(sys.executable).with_name("handrail-hook"), "--platform", "openhands", "pre-tool"]
    runs = {"peer": ([sys.executable, "-c", "pass"], b"")}
    for name, (policy, call, denied) in CASES.items():
        workspace = write(folder / name, {".git/HEAD": "", "src/build/a.o": ""})
        write(workspace, {".handrail/policy.yaml": policy} if policy else {})
        runs[name] = (hook, json.dumps(call | {"working_dir": str(workspace)}).encode())
        assert timed(*runs[name])[1] == denied, name  # This also fills the policy's cache.
    rounds = [{name: timed(*run)[0] for name, run in runs.items()} for _ in range(ROUNDS)]
    peer = min(times["peer"] for times in rounds)
    for name, (policy, *_) in CASES.items():
        ours = min(times[name] for times in rounds)
        median = statistics.median(times[name] / times["peer"] for times in rounds)
        target = f"; target {TARGET}" if policy else ""
        print(
            f"{name}: {ours * 1e3:.1f} ms, python -c pass {peer * 1e3:.1f} ms,"
            f" ratio {ours / peer:.2f} (median {median:.2f}{target})"
        )
    off = import_seconds() + min(timeit.repeat(lambda: is_on(str(folder / "guard off")), number=1))
    print(f"the guard's whole cost when off: {off * 1e3:.2f} ms, ratio {off / peer:.3f} (target 0)")


def import_seconds():
    arguments = [sys.executable, "-X", "importtime", "-c", "import handrail.guard"]
    reports = [subprocess.run(arguments, capture_output=True, text=True).stderr for _ in range(10)]
    rows = (line.split("|") for report in reports for line in report.splitlines())
    return (
        min(int(own.split()[-1]) for own, _, name in rows if name.strip() == "handrail.guard") / 1e6
    )


def main():
    compileall.compile_dir(Path(handrail.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.clear()
        os.environ["HOME"] = f"{folder}/home"
        measure(Path(folder))


if __name__ == "__main__":
    main()
