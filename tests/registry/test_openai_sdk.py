"""The unmodified `openai` SDK, with only `base_url` changed."""

import io

import openai
import pytest

from tests.registry.uploads import skill_zip, unzip, zip_of
from tests.support.skills import DESCRIPTION, make_skill, skill_md

FILES = {"greeter/SKILL.md": skill_md().encode(), "greeter/notes/café.md": b"\xef\xbb\xbfHi\r\n"}


@pytest.fixture(scope="module")
def client(registry_server):
    with openai.OpenAI(base_url=f"{registry_server.url}/v1", api_key=registry_server.token) as sdk:
        yield sdk


@pytest.fixture
def skills(registry, client):
    return client.skills


def saved(folder):
    path = folder / "demo.zip"
    path.write_bytes(zip_of(FILES))
    return path


@pytest.mark.parametrize(
    "files",
    [
        pytest.param(saved, id="path"),
        pytest.param(lambda _: io.BytesIO(zip_of(FILES)), id="handle"),
        pytest.param(lambda _: ("demo.zip", zip_of(FILES), "application/zip"), id="tuple"),
        pytest.param(lambda _: zip_of(FILES), id="bytes"),
        pytest.param(lambda folder: [saved(folder)], id="list of one zip"),
        pytest.param(lambda _: list(FILES.items()), id="loose files"),
    ],
)
def test_every_upload_form_gives_the_same_files_back(skills, tmp_path, files):
    skill = skills.create(files=files(tmp_path))

    assert (skill.object, skill.name, skill.description) == ("skill", "greeter", DESCRIPTION)
    assert (skill.default_version, skill.latest_version) == ("1", "1")
    assert skills.retrieve(skill.id) == skill
    content = skills.content.retrieve(skill.id).read()
    assert unzip(content) == {path: (data, False) for path, data in FILES.items()}


def test_loose_paths_lose_their_folder_and_a_shebang_means_executable(skills, tmp_path):
    folder = make_skill(tmp_path, files={"run.sh": "#!/bin/sh\n", "empty": "", "x": "#", "y": "!"})
    skill = skills.create(files=sorted(folder.iterdir()))

    files = unzip(skills.content.retrieve(skill.id).read())
    assert files["greeter/empty"] == (b"", False)
    assert [path for path, (_, executable) in files.items() if executable] == ["greeter/run.sh"]


def test_a_lone_skill_md_is_a_skill(skills):
    assert skills.create(files=[("SKILL.md", skill_md().encode())]).name == "greeter"


def test_the_default_moves_only_when_asked(skills):
    skill_id = skills.create(files=skill_zip()).id

    def pointers():
        skill = skills.retrieve(skill_id)
        return skill.default_version, skill.latest_version, skill.description

    second = skills.versions.create(skill_id, files=skill_zip(description="Second."))
    assert (second.object, second.version, second.skill_id) == ("skill.version", "2", skill_id)
    assert skills.versions.retrieve("latest", skill_id=skill_id) == second
    assert pointers() == ("1", "2", DESCRIPTION)

    skills.versions.create(skill_id, files=skill_zip(description="Third."), default=True)
    assert pointers() == ("3", "3", "Third.")
    assert skills.update(skill_id, default_version="1").default_version == "1"
    assert skills.update(skill_id, default_version=2).default_version == "2"
    assert (
        skills.content.retrieve(skill_id).read()
        == skills.versions.content.retrieve("2", skill_id=skill_id).read()
    )
    with pytest.raises(openai.NotFoundError):
        skills.update(skill_id, default_version="4")


def test_the_same_content_again_makes_nothing_new(skills):
    skill = skills.create(files=zip_of(FILES))

    assert skills.create(files=list(FILES.items())) == skill
    assert skills.versions.create(skill.id, files=zip_of(FILES)).version == "1"


def test_a_taken_name_points_to_the_versions_route_and_is_not_retried(skills):
    skill = skills.create(files=skill_zip())

    with pytest.raises(openai.ConflictError) as raised:
        skills.create(files=skill_zip(body="Other."))
    assert f"/v1/skills/{skill.id}/versions" in raised.value.body["hint"]
    assert raised.value.request.headers["x-stainless-retry-count"] == "0"


def test_a_version_cannot_rename_its_skill(skills):
    skill = skills.create(files=skill_zip())

    with pytest.raises(openai.BadRequestError, match="named 'other'"):
        skills.versions.create(skill.id, files=skill_zip("other"))


@pytest.mark.parametrize("query", [{"namespace": "team"}, {"default": "false"}])
def test_an_option_in_the_query_is_refused_not_ignored(skills, query):
    with pytest.raises(openai.BadRequestError, match="extra_body") as refused:
        skills.create(files=zip_of(FILES), extra_query=query)
    assert [refused.value.param] == list(query)
    assert list(skills.list()) == []


def test_no_files(skills):
    with pytest.raises(openai.BadRequestError, match="no files"):
        skills.create()


def test_skills_page_in_both_orders_even_while_being_deleted(skills):
    names = ["c", "a", "e", "b", "d"]
    for name in names:
        skills.create(files=skill_zip(name))

    assert [skill.name for skill in skills.list(limit=2, order="asc")] == names
    assert [skill.name for skill in skills.list(limit=2)] == names[::-1]
    assert not skills.list(limit=5).has_more
    deleted = [skills.delete(skill.id) for skill in skills.list(limit=2)]
    assert [(reply.object, reply.deleted) for reply in deleted] == [("skill.deleted", True)] * 5
    assert skills.list().data == []


def test_versions_page_by_number(skills):
    skill = skills.create(files=skill_zip(body="1"))
    for number in range(2, 12):
        skills.versions.create(skill.id, files=skill_zip(body=str(number)))

    listed = skills.versions.list(skill.id, limit=4, order="asc")
    assert [int(version.version) for version in listed] == list(range(1, 12))


def test_deleting_versions(skills):
    skill_id = skills.create(files=skill_zip()).id
    skills.versions.create(skill_id, files=skill_zip(body="Two."))

    with pytest.raises(openai.ConflictError, match="is the default"):
        skills.versions.delete("1", skill_id=skill_id)
    gone = skills.versions.delete("2", skill_id=skill_id)
    assert (gone.object, gone.version, gone.deleted) == ("skill.version.deleted", "2", True)
    assert skills.retrieve(skill_id).latest_version == "1"
    with pytest.raises(openai.NotFoundError):
        skills.versions.content.retrieve("2", skill_id=skill_id)

    assert skills.versions.create(skill_id, files=skill_zip(body="Two.")).version == "3"
    skills.versions.delete("3", skill_id=skill_id)
    skills.versions.delete("1", skill_id=skill_id)
    with pytest.raises(openai.NotFoundError):
        skills.retrieve(skill_id)


def test_a_wrong_token(client):
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").skills.list()
