"""Names in every script, and names that try to pass for others."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillkit.bundle import BundleFile, from_files, parse_reference, validate
from skillkit.bundle.files.paths import path_fault
from skillkit.bundle.names import ascii_name, is_skill_name, is_valid_name, slug
from skillkit.bundle.validation.targets import TARGETS
from skillkit.errors import BadReferenceError
from tests.support.skills import skill_md

NAMES = ["café", "周报", "月报", "отчёт-pdf", "تقرير", "हिंदी-अनुवाद", "คำนวณ", "보고서", "pdfデータ"]


def check(name, folder, **options):
    file = BundleFile.from_bytes(f"{folder}/SKILL.md", skill_md(name).encode())
    return validate(from_files([file]), **options)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_its_authors_own_with_accents_composed_or_not(name):
    decomposed = unicodedata.normalize("NFD", name)
    for report in check(name, decomposed), check(decomposed, name):
        assert (report.skill.name, report.findings) == (name, ())
    assert parse_reference(f"acme/{decomposed}@2").name == name
    with pytest.raises(BadReferenceError):
        parse_reference(f"{name}/report")


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("Отчёт за День", "отчёт-за-день"),
        ("İstanbul", "istanbul"),
        ("\uff52\uff45port", "report"),
        ("re\u200bport", "re-port"),
        ("re\ufe00port", "re-port"),
        ("周\u3164报", "周-报"),
        ("\u202ereport", "report"),
        ("p\u0430ypal", "p-\u0430-ypal"),
        ("rep\u0966rt", "rep-\u0966-rt"),
        ("отч\x65т", "отч-e-т"),
        ("\U00020000" * 64, "\U00020000" * 48),
    ],
    ids=ascii,
)
def test_what_is_unseen_or_of_another_script_is_an_error_and_is_shown(written, name):
    report = check(written, "folder")
    assert (report.skill.name, report.errors[0].rule) == (name, "invalid-name")


@pytest.mark.parametrize("name", ["\u0441\u043e\u0440\u0443", "c\u1d0fpy"], ids=ascii)
def test_a_whole_name_of_lookalikes_is_pointed_out(name):
    [warning] = check(name, name).findings
    assert warning.rule == "lookalike-name"
    assert 'looks like "copy"' in warning.message


def test_the_ascii_forms_are_valid_distinct_and_stable():
    forms = [ascii_name(name) for name in [*NAMES, "cafe", "cafè", "é" * 64]]
    assert all(map(is_valid_name, forms))
    assert len(set(forms)) == len(forms)
    assert forms[:2] == ["cafe-850f7dc43910", "skill-949ded34c945"]
    [warning] = check("café", "café", for_author=True, targets=[TARGETS["openai"]]).findings
    assert warning.rule == "target-name"
    assert forms[0] in warning.remedy


@given(
    st.text() | st.text("aИİΣ\u0307\u0301\u0345\u0e4d\u0e32\u1100\u1161周/. -\u200d", max_size=80)
)
def test_any_text_gives_a_name_that_is_safe_as_a_folders_or_none(text):
    name = slug(text)
    assert not name or (is_skill_name(name) and path_fault(name) is None and name.isprintable())
