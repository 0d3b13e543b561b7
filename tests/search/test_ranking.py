from contextlib import closing
from dataclasses import replace

import pytest

from skillkit import Skills, load
from skillkit.search.index import Document
from skillkit.search.memory import MemoryIndex
from skillkit.search.ranking import rank
from tests.search.libraries import LIBRARIES
from tests.support.skills import make_skill


def ranked(descriptions, query, **options):
    documents = (Document.of(key, f"s{key}", text) for key, text in enumerate(descriptions))
    with closing(MemoryIndex(documents)) as index:
        return rank(index, query, **options).keys


@pytest.mark.parametrize("library", LIBRARIES)
def test_loaded_skills_follow_the_rankers_rules(tmp_path, library):
    described, searches = LIBRARIES[library]
    [skill] = load(make_skill(tmp_path))
    skills = Skills(replace(skill, name=name, description=text) for name, text in described.items())

    assert {query: [it.name for it in skills.search(query)] for query in searches} == searches


def test_a_rare_word_counts_for_more_than_a_common_one():
    assert ranked(["Reads invoices.", "Reads files.", "Sorts files."], "invoice files")[0] == 0


def test_repeating_a_word_gains_nothing():
    assert ranked(["Reads invoices.", "Invoices, invoices, invoices."], "invoices") == [0, 1]


def test_meaning_adds_skills_and_reorders_them_but_an_exact_name_stays_first():
    skills = ["Reads bills.", "Reads bills.", "Reads invoices.", "Bakes."]
    similar = [(0, 0.8), (2, 0.7), (3, 0.1)]

    assert ranked(skills, "bills") == [1, 0]
    assert ranked(skills, "bills", similar=similar) == [0, 1, 2]
    assert ranked(skills, "s3", similar=similar)[0] == 3


def test_a_word_that_many_summaries_have_is_not_taken_for_a_prefix():
    assert 0 in ranked(["Writes JavaScript.", *["Writes Java."] * 99], "java")
    assert 0 not in ranked(["Writes JavaScript.", *["Writes Java."] * 100], "java")
