import gzip
import json
import random
import uuid
from itertools import islice, product

import pytest

from tests.examples.skills import follow_steps


@pytest.fixture
def triage(script):
    def run(text, *options):
        return json.loads(script("triage.py", "-", "--json", *options, stdin=text))

    return run


def counts(summary):
    return [(pattern["count"], pattern["pattern"]) for pattern in summary["patterns"]]


def test_patterns_match_the_templates_that_made_the_log(triage, tmp_path):
    templates = [
        "INFO retrying after ERROR {n}",
        "ERROR timeout after {n}ms from 10.0.0.{n}",
        "ERROR order {id} has no item 'sku-{n}'",
        "FATAL bad checksum {hash}",
    ]
    rng = random.Random(1)
    picks = rng.choices(range(4), weights=[20, 9, 3, 1], k=3000)
    times = [f"2025-03-01T10:{n // 60:02}:{n % 60:02}Z" for n in range(len(picks))]
    log = ""
    for time, pick in zip(times, picks, strict=True):
        key = uuid.UUID(int=rng.getrandbits(128))
        log += f"{time} {templates[pick].format(n=rng.randrange(256), id=key, hash=key.hex)}\n"

    for pick, pattern in zip((1, 2, 3), triage(log)["patterns"], strict=True):
        places = [place for place, other in enumerate(picks) if other == pick]
        assert pattern["count"] == len(places)
        assert pattern["first"] == {"line": places[0] + 1, "time": times[places[0]]}
        assert pattern["last"] == {"line": places[-1] + 1, "time": times[places[-1]]}
    (tmp_path / "app.log").write_text(log)
    answer = follow_steps("log-triage", tmp_path)
    assert f"1. {picks.count(1)} (" in answer
    assert "ERROR timeout after <n>ms from <ip>" in answer


@pytest.mark.parametrize(
    "line",
    [
        '{"time": "2025-03-01T10:00:00Z", "level": "error", "msg": "disk N full"}',
        '{"level": 50, "time": 1740823200, "msg": "disk N full"}',
        'time="2025-03-01T10:00:00Z" level=error msg="disk N full"',
        "2025/03/01 10:00:00 [error] 7#7: disk N full",
        "Mar  1 10:00:00 web app[7]: error: disk N full",
        "\ufeff2025-03-01 10:00:00,123 \x1b[31mERROR\x1b[0m disk N full\r",
    ],
)
def test_common_formats(triage, line):
    lines = [line.replace("disk N", subject) for subject in ("disk 1", "queue", "disk 22")]
    disk, queue = triage("\n".join(lines))["patterns"]
    assert (disk["count"], queue["count"]) == (2, 1)
    assert "disk <n> full" in disk["pattern"]
    assert disk["first"]["time"]


def test_a_stack_trace_counts_once(triage):
    trace = "Traceback (most recent call last):\n  File 'a.py'\n    log(ERROR)\n{}: no\n"
    chain = "\nDuring handling of the above exception, another exception occurred:\n\n"
    log = (
        f"ERROR failed\n{trace.format('KeyError')}{chain}{trace.format('OSError')}"
        f"ERROR failed\n{trace.format('OSError')}{trace.format('MemoryError')}"
        "ERROR failed\njava.lang.Exception: x\n\tat A.b(A.java:1)\nCaused by: IOException: y\n"
    )
    assert counts(triage(log)) == [
        (2, "ERROR failed [OSError]"),
        (1, "Traceback [MemoryError]"),
        (1, "ERROR failed [IOException]"),
    ]


def test_choosing_other_lines(triage):
    log = 'WARN slow\n"GET /a/1 HTTP/1.1" 502 9\n"GET /a/2 HTTP/1.1" 503 9\nno error found\n'
    assert counts(triage(log)) == []
    assert counts(triage(log, "--warnings")) == [(1, "WARN slow")]
    assert counts(triage(log, "--match", r'" 5\d\d')) == [
        (1, '"GET /a/<n> HTTP/1.1" 502 <n>'),
        (1, '"GET /a/<n> HTTP/1.1" 503 <n>'),
    ]


def test_entries_past_the_limit_on_patterns_are_still_counted(script):
    words = islice(product("ghijklmnopqrst", repeat=4), 20_005)
    answer = script("triage.py", "-", stdin="".join(f"ERROR {''.join(w)}\n" for w in words))
    assert "Entries: 20,005. Patterns: 20,000." in answer
    assert "past the limit on patterns: 5." in answer


def test_gzip_long_lines_and_stray_bytes(script, tmp_path):
    packed = gzip.compress(b"INFO " + b"x" * 50_000 + b" ERROR\nERROR \xff\x1b]0;title\x07\n")
    (tmp_path / "app.log.gz").write_bytes(packed)
    answer = script("triage.py", "app.log.gz")
    assert "Entries: 1." in answer
    assert "first:   line 2" in answer
    assert "\x1b" not in answer
    (tmp_path / "app.log.gz").write_bytes(packed[:-10])
    assert "Cannot read app.log.gz" in script("triage.py", "app.log.gz", status=1)


def test_other_line_ends_are_read_and_utf_16_is_refused(triage, script, tmp_path):
    assert counts(triage("ERROR a\rERROR a\r\nERROR a")) == [(3, "ERROR a")]
    (tmp_path / "app.log").write_text("ERROR a\n", encoding="utf-16")
    assert "iconv" in script("triage.py", "app.log", status=1)
