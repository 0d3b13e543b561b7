import cProfile
import pstats

import pytest

from skillkit.bundle.markdown import fenced_blocks, links


def all_links(text):
    return list(links(text, lambda _: True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("One\ntwo `a\nb` [c](c.md)\n[d](d.md)", [(2, "c.md"), (3, "d.md")]),
        ("> - One\n>   [a](<a b.md>)", [(1, "a b.md")]),
        ("[![a](a.png)](b.md)", [(0, "b.md"), (0, "a.png")]),
        ("a | b\n--|--\n` | x\n[a](a.md) | `", [(3, "a.md")]),
        ("See [a][B].\n\n[b]: b\\_c.md\n[unused]: d.md", [(2, "b_c.md")]),
        ("[^1]: Smith, in\n\n    [a](a.md)\n\nA claim.[^1]", [(2, "a.md")]),
        ("".join(f"{'  ' * depth}- a\n" for depth in range(15)) + "\n[a](a.md)", [(16, "a.md")]),
    ],
)
def test_a_link_is_found_at_its_line(text, expected):
    assert all_links(text) == expected


def test_a_fence_is_found_in_a_list_but_not_in_another_fence():
    text = "1. Run:\n\n   ``` sh\n   ls\n   ```\n\n````\n```py\n```\n````\n"
    assert list(fenced_blocks(text)) == [(2, "sh", "ls\n"), (6, "", "```py\n```\n")]


@pytest.mark.parametrize(
    "hostile",
    [
        lambda size: "> # a\nb\n" * size,
        lambda size: "|a" * size + "\n" + "|-" * size + "\n" + "x\n" * size,
        lambda size: "![" * size,
        lambda size: "[a](" * size,
    ],
    ids=["lazy quotes", "missing cells", "brackets", "destinations"],
)
def test_work_grows_no_faster_than_the_text_and_later_links_are_found(hostile):
    def calls(size):
        with cProfile.Profile() as profile:
            found = all_links(f"{hostile(size)}\n\n[z](z.md)")
        assert found[-1][1] == "z.md"
        return pstats.Stats(profile).total_calls

    assert calls(240) < 3.6 * calls(80)
