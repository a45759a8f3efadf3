import fcntl
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from handrail.errors import HandrailError
from handrail.record.log import append, log_path, retention
from handrail.record.reading import Checkpoint, file_sizes, read_events, read_lines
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


def test_everything_is_kept_by_default_and_closed_segments_are_compressed(home):
    keep(home, max_bytes=1024)
    add(*range(420))
    assert numbers() == list(range(420))
    closed = sorted(home.glob(".handrail/logs/*.gz"))
    assert len(closed) == 209
    assert json.loads(gzip.decompress(closed[0].read_bytes()).splitlines()[0])["n"] == 0
    assert {path.stat().st_mode & 0o777 for path in closed} == {0o600}


@pytest.mark.parametrize("leftover", ["runtime.jsonl.tmp", "{name}"])
def test_a_compression_that_was_killed_is_finished_by_the_next(home, leftover):
    keep(home, max_bytes=1024)
    add(0, 1, 2)
    [packed] = home.glob(".handrail/logs/*.gz")
    packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    packed.rename(packed.with_name(leftover.format(name=packed.name)))
    assert numbers() == [0, 1, 2]
    add(3, 4)
    assert numbers() == [0, 1, 2, 3, 4]
    assert {path.suffix for path in packed.parent.iterdir()} == {".jsonl", ".gz", ".lock"}


def test_a_reader_follows_the_segments_that_are_closed_under_it(home):
    keep(home, max_bytes=1024)
    add(0, 1, 2)
    reader = read_events(log_path())
    next(reader)
    add(3, 4, 5)
    assert [event["n"] for event, _ in reader] == [1, 2]  # what there was when it began


def test_a_damaged_segment_is_named(home):
    keep(home, max_bytes=1024)
    add(0, 1, 2)
    [packed] = home.glob(".handrail/logs/*.gz")
    packed.write_bytes(packed.read_bytes()[:30])
    with pytest.raises(HandrailError, match=f"{packed.name} is damaged"):
        numbers()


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
    keep(home, max_bytes=25_000)  # every fourth line rotates the log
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
    assert len(file_sizes(log_path())) > 5
    assert all(json.loads(line) for line, _ in read_lines(log_path()))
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
