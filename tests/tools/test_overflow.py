"""Output that is too long for the model, in a real sandbox."""

import re

import pytest

from skillkit.tools import events

pytestmark = pytest.mark.anyio

NUMBERS = "".join(f"{n}\n" for n in range(1, 200_001))


def saved(result):
    return re.search(r" in (\S+) …\]", result)[1]


async def test_the_model_sets_the_limit_and_can_search_what_was_cut(caller):
    result = await caller.shell("seq 200000", max_output_chars=14)
    marker = f"[… {len(NUMBERS) - 14} characters cut; the whole output is in {saved(result)} …]"
    assert result == f"Exit code: 0\n1\n2\n3\n4\n{marker}\n200000\n"
    assert await caller.shell(f"seq 200000 | cmp - {saved(result)}") == "Exit code: 0\n"


@pytest.mark.parametrize(("asked", "given"), [(None, 32_000), (10**12, 100_000), (0, 0)])
async def test_the_limit_has_a_default_and_a_ceiling(caller, asked, given):
    result = await caller.shell("seq 200000", max_output_chars=asked)
    assert f"[… {len(NUMBERS) - given} characters cut" in result
    assert len(result) < given + 120
    live = [event.text for event in caller.events if isinstance(event, events.CommandOutput)]
    assert "".join(live) == NUMBERS[:200_000]


async def test_characters_are_counted_and_not_bytes(caller):
    result = await caller.shell("printf '€%.0s' {1..90000}", max_output_chars=4)
    assert re.fullmatch(r"Exit code: 0\n€€\n\[… 89996 characters cut.*\]\n€€", result)


async def test_output_that_fits_costs_no_process_and_leaves_no_file(caller):
    first = await caller.shell("echo $$")
    second = await caller.shell("echo $$; shopt -s nullglob; echo /tmp/skillkit-output*")
    assert second == f"Exit code: 0\n{int(first.split()[-1]) + 1}\n\n"


async def test_files_are_capped_and_the_oldest_make_way(caller, monkeypatch):
    monkeypatch.setattr("skillkit.tools.shell.overflow.FILE_CAP", 1000)
    monkeypatch.setattr("skillkit.tools.shell.overflow.ALL_FILES_CAP", 2000)
    results = [await caller.shell("seq 9999", max_output_chars=10) for _ in range(3)]
    assert "the output's first 1000 bytes are in" in results[0]
    assert results[0].endswith("\n9999\n")
    listing = await caller.shell("stat -c '%n %s' /tmp/skillkit-output*")
    assert listing.splitlines()[1:] == [f"{saved(result)} 1000" for result in results[1:]]


async def test_a_link_in_the_file_s_place_is_replaced_and_not_followed(caller, tmp_path):
    (tmp_path / "precious").write_text("mine")
    link = "ln -s /workspace/precious /tmp/skillkit-output-1.txt"
    result = await caller.shell(f"{link}; seq 99", max_output_chars=10)
    assert saved(result) == "/tmp/skillkit-output-1.txt"
    assert (tmp_path / "precious").read_text() == "mine"


async def test_the_result_survives_when_the_file_cannot_be_written(caller):
    result = await caller.shell("mkdir /tmp/skillkit-output-1.txt; seq 200000")
    assert "characters cut; they could not be saved …]" in result
    assert result.endswith("200000\n")


async def test_run_shares_its_limit_and_a_flood_does_not_hide_an_error(jobs):
    result = await jobs.run("seq 200000; echo failed >&2", limit=100)
    assert result.stderr == "failed\n"
    assert f"[… {len(NUMBERS) - 93} characters cut" in result.stdout
