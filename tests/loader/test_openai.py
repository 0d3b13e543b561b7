"""OpenAI's examples in docs/loading.md, through the real SDK, against a scripted endpoint."""

import base64
import io
import re

import pytest
from openai.types.responses import InlineSkill, LocalSkill

import skillkit
from skillkit.bundle import read_folder, read_zip
from skillkit.errors import IntegrityError, LimitError
from tests.support.command import CHECKOUT
from tests.support.endpoint import as_json, say
from tests.support.skills import DESCRIPTION, make_skill, tree


@pytest.fixture
def report(tmp_path):
    return make_skill(tmp_path, "report", files={"run.sh": "#!/bin/sh\n", "a.bin": b"\0\xff"})


@pytest.fixture
def sent_by_example(report, endpoint, monkeypatch):
    def run(number):
        monkeypatch.chdir(report.parent)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        endpoint.script(as_json({"status": "completed", "output": [say("Done.")]}))
        page = (CHECKOUT / "docs/loading.md").read_text().partition("## OpenAI's shell tool")[2]
        exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[number], {})
        (request,) = endpoint.requests
        (entry,) = request["tools"][0]["environment"]["skills"]
        return entry

    return run


def test_the_inline_example_sends_the_whole_skill(report, sent_by_example, capsys):
    entry = InlineSkill.model_validate(sent_by_example(0))
    bundle = read_zip(io.BytesIO(base64.b64decode(entry.source.data)))
    assert (entry.name, entry.description) == ("report", DESCRIPTION)
    assert (bundle.folder_name, bundle.digest) == ("report", read_folder(report).digest)
    assert capsys.readouterr().out == "Done.\n"


def test_the_local_example_names_the_mounted_folder(report, sent_by_example):
    assert LocalSkill.model_validate(sent_by_example(1)).path == "/skills/report"
    assert tree(report.parent / "staged/report") == tree(report)


def test_local_paths_default_to_the_cache(report):
    skills = skillkit.load(str(report))
    assert [entry["path"] for entry in skills.as_local_shell()] == [str(skills[0].folder)]


def test_a_skill_that_only_the_user_may_invoke_is_not_offered(report):
    text = "---\nname: report\ndescription: Reports.\ndisable-model-invocation: true\n---\nGo.\n"
    (report / "SKILL.md").write_text(text)
    skills = skillkit.load(str(report))
    assert (len(skills), skills.as_inline(), skills.as_local_shell()) == (1, [], [])


def test_an_altered_cache_is_not_sent(report):
    skills = skillkit.load(str(report))
    (skills[0].folder / "run.sh").write_text("other")
    with pytest.raises(IntegrityError, match="changed in the cache"):
        skills.as_inline()


def test_the_limit_is_on_all_zips_together(report, monkeypatch):
    skills = skillkit.load(str(report), str(make_skill(report.parent)))
    size = len(base64.b64decode(skills.as_inline()[0]["source"]["data"]))
    monkeypatch.setattr("skillkit.loader.openai.MAX_INLINE_BYTES", size)
    with pytest.raises(LimitError, match="with greeter"):
        skills.as_inline()
