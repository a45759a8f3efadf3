import fcntl
import json
import subprocess
import sys
from pathlib import Path

import pytest

from handrail.record.log import append, log_path, retention
from handrail.record.reading import Checkpoint, file_sizes, read_events
from tests.support.files import write

WRITER = """
import sys
from handrail.record.log import append, log_path
input("ready\\n")
for number in range(int(sys.argv[2])):
    append(log_path(), [f'{{"timestamp":"{sys.argv[1]}","n":{number},"pad":"{"x" * 5000}"}}'])
    print(number, flush=True)
"""


def keep(home, **settings):
    write(home, {".handrail/recorder.json": settings})


def add(*numbers):
    append(log_path(), [json.dumps({"timestamp": "", "n": n, "pad": "x" * 400}) for n in numbers])


def numbers(after=None):
    return [event["n"] for event, _ in read_events(log_path(), after)]


def writer(name, count):
    command = [sys.executable, "-c", WRITER, name, str(count)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_the_log_is_private_even_if_it_was_not(home):
    add(1)
    log = Path(log_path())
    assert {path.stat().st_mode & 0o777 for path in (log.parent, log.parent.parent)} == {0o700}
    assert log.stat().st_mode & 0o777 == 0o600
    log.chmod(0o666)
    add(2)
    assert log.stat().st_mode & 0o777 == 0o600


def test_rotation_keeps_the_configured_number_of_archives(home):
    keep(home, max_bytes=1024, archives=4)
    add(*range(20))
    assert numbers() == list(range(10, 20))
    keep(home, max_bytes=1024, archives=1)
    add(20)
    assert numbers() == [18, 19, 20]


def test_a_checkpoint_survives_rotation_and_shows_when_it_was_overtaken(home):
    keep(home, max_bytes=1024, archives=2)
    add(0)
    [(_, checkpoint)] = read_events(log_path())
    checkpoint = Checkpoint(*json.loads(json.dumps(checkpoint)))
    add(1, 2, 3, 4)
    assert numbers(checkpoint) == [1, 2, 3, 4]
    assert checkpoint.file in file_sizes(log_path())
    add(5, 6)
    assert numbers(checkpoint) == [2, 3, 4, 5, 6]
    assert checkpoint.file not in file_sizes(log_path())


def test_a_rotation_killed_halfway_loses_nothing(home):
    keep(home, max_bytes=1024, archives=3)
    add(*range(6))
    Path(log_path() + ".2").rename(log_path() + ".3")
    add(6)
    assert numbers() == list(range(7))


def test_a_torn_line_is_never_read_and_the_next_writer_removes_it():
    add(1)
    with open(log_path(), "a") as log:
        log.write('{"timestamp":"2026' + "x" * 9000)
    assert numbers() == [1]
    add(2)
    assert [json.loads(line)["n"] for line in Path(log_path()).read_text().splitlines()] == [1, 2]


def test_foreign_text_in_the_file_is_kept():
    add(1)
    with open(log_path(), "a") as log:
        log.write("a note")
    add(2)
    assert numbers() == [1, 2]
    assert "\na note\n" in Path(log_path()).read_text()


def test_a_stalled_writer_costs_the_next_no_event():
    add(1)
    with open(log_path() + ".lock") as lock, open(log_path(), "a") as log:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print('{"timestamp":"2026', end="", file=log, flush=True)
        add(2)
    assert numbers() == [1, 2]


def test_fifty_writers_some_killed_lose_and_tear_nothing(home):
    keep(home, max_bytes=25_000, archives=200)  # every fourth line rotates the log
    writers = {f"writer{number}": writer(f"writer{number}", 8) for number in range(50)}
    for process in writers.values():
        process.stdout.readline()
    for process in writers.values():
        print(file=process.stdin, flush=True)
    confirmed = dict.fromkeys(writers, 0)
    for name in list(writers)[::2]:
        confirmed[name] = len(writers[name].stdout.readline().split())
        writers[name].kill()
    for name, process in writers.items():
        with process:
            confirmed[name] += len(process.stdout.readlines())
    assert confirmed["writer1"] == 8
    add(0)
    files = [path for path in home.glob(".handrail/logs/*") if path.suffix != ".lock"]
    assert len(files) > 5
    assert all(json.loads(line) for path in files for line in path.read_text().splitlines())
    events = [event for event, _ in read_events(log_path())]
    for name, count in confirmed.items():
        stored = [event["n"] for event in events if event["timestamp"] == name]
        assert stored in (list(range(count)), list(range(count + 1)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "not a JSON object"), ('{"archives": 0}', "from 1 to"), ('{"keep": 2}', "'keep'")],
)
def test_bad_settings_are_named_and_delete_nothing(home, text, cause):
    write(home, {".handrail/recorder.json": text})
    with pytest.raises(ValueError, match=cause):
        retention()
    add(1, 2)
    assert numbers() == [1, 2]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_may_be_saved_in_any_encoding(home, encoding):
    write(home, {".handrail/recorder.json": '{"archives": 9}\r\n'.encode(encoding)})
    assert retention() == (10 * 2**20, 9)
