"""Which packages are kept when some cannot be had. The sizes are given, not looked up."""

import pytest

from skillkit.environment.needs import Need
from skillkit.environment.selection import MB, UnavailableError, label, select

pytestmark = pytest.mark.anyio


def need(name, evidence="script", kind="python", requirement=None):
    fields = {"requirement": requirement or name, "file": "SKILL.md", "line": 1}
    return Need(kind=kind, name=name, evidence=evidence, **fields)


async def selected(needs, sizes=None, conflict=()):
    attempts = []

    async def measure(batch):
        names = {each.name for each in batch}
        attempts.append(names)
        if "absent" in names or (conflict and names >= set(conflict)):
            raise UnavailableError("no such version", lasting=True)
        return sum((sizes or {}).get(name, 1) * MB for name in names)

    selection = await select(needs, measure)
    reasons = {each.need.name: each.reason for each in selection.left_out}
    return [each.name for each in selection.chosen], reasons, len(attempts)


async def test_one_absent_package_costs_a_few_attempts_and_stops_no_other():
    names = [f"p{number}" for number in range(63)]
    assert await selected([*map(need, names)]) == (names, {}, 1)
    chosen, reasons, attempts = await selected([*map(need, [*names[:20], "absent", *names[20:]])])
    assert (chosen, reasons) == (names, {"absent": "no such version"})
    assert attempts == 13


async def test_the_earlier_package_wins_a_conflict_and_an_example_is_last():
    needs = [need("a", "example"), need("b"), need("c")]
    assert (await selected(needs, conflict="bc"))[0] == ["b", "a"]
    assert (await selected(needs, conflict="ac"))[0] == ["b", "c"]


async def test_size_matters_only_for_examples():
    needs = [need("model"), need("huge", "example"), need("small", "example")]
    chosen, reasons, _ = await selected(needs, {"model": 3000, "huge": 151})
    assert chosen == ["model", "small"]
    assert "151 MB" in reasons["huge"]
    assert "--with 'huge'" in reasons["huge"]


async def test_many_middling_examples_have_a_limit_together():
    names = list("abcdefg")
    needs = [need(name, "example") for name in names]
    assert (await selected(needs, dict.fromkeys(names, 100)))[0] == names[:5]


def test_a_label_keeps_extras_and_drops_the_version():
    assert label(need("a", requirement="a[x,y]>=1; extra == ']'")) == "a[x,y]"
    assert label(need("a", requirement="a>=1; os_name != '[]'")) == "a"
    assert label(need("@s/a", kind="npm", requirement="@s/a@^1")) == "npm:@s/a"
