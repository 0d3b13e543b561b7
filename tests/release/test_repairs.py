import pytest

from skillkit.bundle import Bundle, BundleFile, validate
from skillkit.release.repairs import repaired


@pytest.mark.parametrize(
    "header",
    [
        "name: greeter\ndescription: One.\ndescription: Two.",
        "nmae: greeter\ndescription: Greets.",
        'name: greeter\ndescription: "Greets\\a."',
        "name: greeter\ndescription:\n  when: asked\n  what: greets",
        "name: greeter\ndescription: Greets.\n  license: MIT",
    ],
)
def test_a_skill_that_fix_leaves_to_its_author_reads_the_same_once_repaired(header):
    text = f"---\nuser-invocable: false\n{header}\n---\n\nSay hello.\n"
    bundle = Bundle((BundleFile.from_bytes("SKILL.md", text.encode()),), "greeter")
    before = validate(bundle).require_readable()

    bundle, repairs = repaired(bundle)

    after = validate(bundle).require_valid()
    assert repairs
    assert (after.name, after.description, after.body) == (
        before.name,
        before.description,
        before.body,
    )
    assert b"user-invocable: false\n" in bundle.skill_file.read()
