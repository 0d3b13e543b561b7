"""Saving, finding, searching and deleting threads."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillkit.agent.events import NetworkRequest
from skillkit.agent.history import CUT_OFF, RequestHead
from skillkit.agent.threads import ThreadDetails, ThreadError, Threads
from skillkit.model import Usage, items
from tests.support.endpoint import outputs, say, shell

DETAILS = ThreadDetails("/project", [{"name": "greeter"}], "scripted", {"mode": "read-only"})
HEAD = RequestHead("Be brief.", [{"type": "function", "name": "shell"}])


@pytest.fixture
def threads():
    with Threads() as opened:
        yield opened


def start(threads, *prompts):
    thread = threads.create(DETAILS)
    thread.history.restart(HEAD, [])
    for prompt in prompts:
        thread.history.add([items.user_message(prompt)])
    return thread


def found(threads, query):
    return [summary.id for summary, _ in threads.search(query)]


def test_a_thread_comes_back_byte_for_byte():
    reasoning = {"type": "reasoning", "z": 1.5, "encrypted_content": "x", "a": [None]}
    with Threads() as threads:
        thread = start(threads, "half a pair \ud83d, a NUL \0 and 日本語")
        thread.history.add([reasoning, say("Yes.")])
        thread.add_usage(Usage(input_tokens=5, cached_tokens=2))
        thread.add_usage(Usage(input_tokens=7))
        thread.update(ThreadDetails("/elsewhere"))
    with Threads() as threads:
        again = threads.open(thread.id)
    assert json.dumps(vars(again.history.request())) == json.dumps(vars(thread.history.request()))
    assert again.usage == Usage(input_tokens=12, cached_tokens=2)
    assert again.details == ThreadDetails("/elsewhere")


def test_a_finished_call_is_kept_though_its_neighbour_was_cut_off():
    slow, quick = shell("sleep 100"), shell("echo hi")
    with Threads() as threads:
        history = start(threads, "go").history
        history.add([slow, quick])
        history.answer(items.function_output(quick["call_id"], "hi"))
    with Threads() as threads:
        history = threads.open("last").history
        history.settle()
    assert outputs(history.items) == [CUT_OFF, "hi"]


def test_a_compaction_shortens_the_history_but_not_the_record():
    with Threads() as threads:
        thread = start(threads, "first")
        thread.history.add([say("aardvark")])
        thread.log_request(NetworkRequest("GET", "example.test", 443, "/a", False, "not granted"))
        thread.history.restart(RequestHead("New.", []), [items.user_message("first")])
        thread.history.add([say("zebra")])
    with Threads() as threads:
        assert threads.open("last").history.request() == thread.history.request()
        assert found(threads, "aardvark") == [thread.id]
        assert [(each.kind, each.text) for each in threads.transcript("last")] == [
            ("user", "first"),
            ("assistant", "aardvark"),
            ("network", "GET example.test:443/a denied (not granted)"),
            ("compaction", "first"),
            ("assistant", "zebra"),
        ]


def test_every_kind_of_item_reads_as_text(threads):
    result = {"stdout": "out", "stderr": "err", "outcome": {"type": "exit", "exit_code": 2}}
    expected = {
        "look\n[image]": items.user_message("look", ["data:image/png;base64,QUJD"]),
        "Hmm.": {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm."}]},
        "$ ls": shell("ls"),
        'find {"q": "é"}': items.function_call("f", "find", {"q": "é"}),
        "$ a\n$ b": {"type": "shell_call", "call_id": "s", "action": {"commands": ["a", "b"]}},
        "out\nerr\n[exit code 2]": items.shell_output("s", [result]),
        'web_search {"query": "x"}': {"type": "web_search_call", "action": {"query": "x"}},
        "[novelty]": {"type": "novelty"},
    }
    start(threads).history.add(list(expected.values()))
    assert {each.text: each.data for each in threads.transcript("last")} == expected
    assert found(threads, "QUJD") == []


def test_a_thread_is_named_by_the_start_of_its_id_or_as_the_last_used(threads):
    older, newer = start(threads, "one"), start(threads, "two")
    assert threads.open("last") is newer
    older.history.add([items.user_message("three")])
    assert threads.open("last") is older
    assert threads.open(f" {newer.id[:13].upper()}\n") is newer
    assert [each.title for each in threads.recent()] == ["one", "two"]


@pytest.mark.parametrize("name", ["", " ", "%", "_", "*", "../threads", "\udcff"])
def test_no_other_name_finds_a_thread(threads, name):
    start(threads, "one")
    with pytest.raises(ThreadError, match="there is no thread"):
        threads.delete(name)


def test_a_start_that_fits_several_threads_is_refused(threads):
    firsts = [start(threads).id[0] for _ in range(17)]
    with pytest.raises(ThreadError, match="Give more of the ID"):
        threads.open(max(firsts, key=firsts.count))


def test_a_held_thread_can_be_read_but_not_opened_or_deleted(threads):
    with Threads() as holder:
        thread = start(holder, "mine")
        for attempt in (threads.open, threads.delete):
            with pytest.raises(ThreadError, match="in use"):
                attempt(thread.id)
        assert [each.text for each in threads.transcript(thread.id)] == ["mine"]
    assert threads.open(thread.id).history.items == thread.history.items


@pytest.mark.parametrize(
    "query",
    [
        "INVOICE",
        "invoices cafe",
        '"the invoices"',
        "q3-report.csv",
        "請求書",
        "NOT",
        'cafe"',
        "do*",
    ],
)
def test_search_takes_words_as_people_type_them(threads, query):
    start(threads, "Something else: 書 請求")
    thread = start(threads, "Do not total the invoices", "Café q3-report.csv この請求書を見て")
    assert found(threads, query) == [thread.id]


def test_search_needs_every_word_and_puts_the_best_first(threads):
    best = start(threads, "tides, tides, 潮汐")
    passing = start(threads, "a long message that mentions tides only once, in passing")
    assert found(threads, "tides") == [best.id, passing.id]
    assert found(threads, "tides passing") == [passing.id]
    assert found(threads, '"passing tides"') == []
    assert [excerpt for _, excerpt in threads.search("tides", 1)] == ["tides, tides, 潮汐"]


def test_no_query_is_a_syntax_error(threads):
    start(threads, "hello")

    @settings(max_examples=60)
    @given(st.text("ab\"'*^:()-+{}, \0\udcff日"))
    def finds_nothing(query):
        assert found(threads, query) == []

    finds_nothing()


def test_deleting_leaves_no_trace_and_spares_the_rest(threads, skillkit_home, tmp_path):
    kept, doomed = start(threads, "harmless"), start(threads, "my password is xyzzyplugh")
    doomed.log_request(NetworkRequest("GET", "xyzzyplugh.test", 443, "/", True))
    (tmp_path / "mine.txt").touch()
    tmp_path.chmod(0o750)
    locked = doomed.folder / "data" / "locked"
    locked.mkdir(parents=True)
    (locked / "link").symlink_to(tmp_path)
    locked.chmod(0)

    assert threads.delete(doomed.id, "last") == [doomed.id]

    files = [path for path in skillkit_home.rglob("*") if path.is_file()]
    assert not [path for path in files if b"zzyplugh" in path.read_bytes()]
    assert not list(skillkit_home.rglob(f"{doomed.id}*"))
    assert (tmp_path / "mine.txt").exists()
    assert tmp_path.stat().st_mode & 0o777 == 0o750
    assert found(threads, "harmless") == [kept.id]


def test_one_wrong_name_deletes_nothing(threads):
    thread = start(threads, "one")
    with pytest.raises(ThreadError):
        threads.delete(thread.id, "nonsense")
    assert [each.id for each in threads.recent()] == [thread.id]
