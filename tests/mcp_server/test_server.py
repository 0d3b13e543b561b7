"""The SDK's own client, against a real registry."""

import base64
import os
from contextlib import asynccontextmanager

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.extensions.skills.client import SkillsClientExtension

from skillkit.bundle import open_bundle
from skillkit.client.lifecycle import mark
from skillkit.client.registry import connect
from skillkit.mcp_server import Library, build_server, extension
from skillkit.mcp_server.tools import PART_CHARACTERS
from skillkit.sources.cache import Cache
from tests.support.command import SKILLKIT
from tests.support.signing import make_key
from tests.support.skills import DESCRIPTION, make_skill, skill_md
from tests.support.team import Team

pytestmark = pytest.mark.anyio

PNG = b"\x89PNG\r\n\x1a\n\0\0"


@pytest.fixture
def publish(registry, tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def publish(name="greeter", namespace=None, **fields):
        folder = make_skill(tmp_path_factory.mktemp("skill"), name, **fields)
        with open_bundle(folder) as bundle:
            return client.publish(bundle, name=name, namespace=namespace).version

    with connect() as client:
        yield publish


@asynccontextmanager
async def connected(**options):
    server = build_server(Library(**options))
    async with Client(server, extensions=[SkillsClientExtension()]) as client:
        yield client


async def call(client, tool, *, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert bool(result.is_error) == fails, result.content
    return result.structured_content or result.content[0].text


async def names(client, tool="list_skills", **arguments):
    return [each["skill"] for each in (await call(client, tool, **arguments))["skills"]]


async def test_a_client_reads_a_skill_through_the_command(publish, tmp_path):
    publish(files={"notes/café 1%.md": "\ufeffBe warm.\r\n", "logo.png": PNG})
    publish("invoices", description="Checks invoices. Use for bills.")
    command = StdioServerParameters(command=SKILLKIT, args=["mcp"], env=dict(os.environ))

    async with Client(command, extensions=[SkillsClientExtension()]) as client:
        assert all(tool.annotations.read_only_hint for tool in (await client.list_tools()).tools)
        found = await call(client, "search_skills", query="hello greets")
        assert found["skills"][0] == {"skill": "default/greeter", "description": DESCRIPTION}
        text = await call(client, "read_skill", skill="default/greeter")
        assert text.startswith("Skill: default/greeter@1\n")
        assert skill_md() in text
        assert "- logo.png (10 bytes)" in text

        skills = client.extension(SkillsClientExtension)  # It checks each file's digest.
        entry, _ = (await skills.list_skills()).skills
        assert entry == (await skills.get_skill("skill://default/greeter/SKILL.md")).skill
        assert (await skills.read_file(entry, "SKILL.md")).text == skill_md()
        assert (await skills.read_file(entry, "notes/café 1%.md")).text == "Be warm.\r\n"
        assert (await skills.read_file(entry, "logo.png")).content == PNG
        folder = await skills.read_directory("skill://default/greeter/notes")
        assert [each.name for each in folder.resources] == ["café 1%.md"]
        listed = (await client.list_resources()).resources
        assert [each.name for each in listed] == ["default/greeter", "default/invoices"]


async def test_files_come_as_text_parts_images_or_a_path(publish):
    long = "é" * PART_CHARACTERS + "the end"
    version = publish(files={"long.txt": long, "a.PNG": PNG, "a.bin": b"\0\1", "empty.txt": ""})
    async with connected() as client:

        async def read(path, **more):
            return await call(client, "read_skill_file", skill="greeter", path=path, **more)

        first, note = (await read("./long.txt")).split("\n")
        assert f"offset={PART_CHARACTERS}" in note
        assert first + await read("long.txt", offset=PART_CHARACTERS) == long
        assert "past the end" in await read("long.txt", offset=10**9, fails=True)
        assert await read("empty.txt") == ""
        assert (await read("a.bin")).endswith(str(Cache().folder(version.digest) / "a.bin"))
        shown = await client.call_tool("read_skill_file", {"skill": "greeter", "path": "a.PNG"})
        [image] = shown.content
        assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", PNG)


async def test_nothing_outside_the_registry_can_be_read(publish, tmp_path):
    publish()
    local = make_skill(tmp_path, "local")
    async with connected() as client:
        for ref in (str(local), "./local", f"file://{local}"):
            assert "does not name a skill" in await call(
                client, "read_skill", skill=ref, fails=True
            )
        for path in (f"{local}/SKILL.md", f"{'../' * 20}{local}/SKILL.md"):
            said = await call(client, "read_skill_file", skill="greeter", path=path, fails=True)
            assert "has no file" in said
            with pytest.raises(MCPError, match="has no file"):
                await client.read_resource(f"skill://default/greeter/{path}")
        with pytest.raises(MCPError, match="is not in a skill"):
            await client.read_resource("skill://./local/SKILL.md")


async def test_lists_come_in_pages(publish, monkeypatch):
    monkeypatch.setattr(extension, "PAGE_SIZE", 2)
    everything = [f"default/{publish(name).name}" for name in ("one", "two", "three")]
    async with connected() as client:
        for tool, query in (("list_skills", {}), ("search_skills", {"query": "hello"})):
            first = await call(client, tool, limit=2, **query)
            last = await call(client, tool, limit=2, cursor=first["next_cursor"], **query)
            seen = [each["skill"] for each in first["skills"] + last["skills"]]
            assert (sorted(seen), last["next_cursor"]) == (sorted(everything), None)
        entries = (await client.extension(SkillsClientExtension).list_skills()).skills
        assert [each.name for each in entries] == ["one", "two", "three"]


async def test_the_namespace_and_the_token_limit_even_cached_skills(publish, registry, monkeypatch):
    with Team(registry) as team:
        publish("ours", team.namespace("team"))
        secret = publish("secret", team.namespace("board"))
        token = team.user("reader", {"team": "reader"})
    async with connected(namespace="team") as client:
        assert await names(client) == ["team/ours"]
        assert "Skill: team/ours@1" in await call(client, "read_skill", skill="ours")
        for ref in ("board/secret", secret.skill_id):
            assert "only the namespace" in await call(client, "read_skill", skill=ref, fails=True)
    async with connected() as client:
        assert await names(client) == ["team/ours", "board/secret"]
        monkeypatch.setenv("SKILLKIT_TOKEN", token)
        assert await names(client) == ["team/ours"]
        await call(client, "read_skill", skill="board/secret@1", fails=True)
        monkeypatch.setenv("SKILLKIT_TOKEN", "wrong")
        assert "login" in await call(client, "list_skills", fails=True)


async def test_a_damaged_cache_is_mended_and_a_quarantine_acts_at_once(publish):
    version = publish()
    async with connected() as client:
        text = await call(client, "read_skill", skill="greeter@1")
        cached = Cache().folder(version.digest) / "SKILL.md"
        cached.chmod(0o644)
        cached.write_text(skill_md(body="Altered."))
        assert await call(client, "read_skill", skill="greeter@1") == text

        with connect() as registry:
            mark(registry, version, "quarantine", "leaks keys")
        assert "leaks keys" in await call(client, "read_skill", skill="greeter@1", fails=True)
        assert await names(client) == []


async def test_a_skill_too_large_for_the_extension_is_left_to_the_tools(publish, monkeypatch):
    monkeypatch.setattr(extension, "MAX_RESOURCES_PER_SKILL", 1)
    publish("large", files={"more.md": "More."})
    publish("small")
    async with connected() as client:
        skills = client.extension(SkillsClientExtension)
        assert [each.name for each in (await skills.list_skills()).skills] == ["small"]
        with pytest.raises(MCPError, match="read_skill"):
            await skills.get_skill("skill://default/large/SKILL.md")
        assert await call(client, "read_skill_file", skill="large", path="more.md") == "More."


async def test_a_skill_that_only_users_may_choose_is_read_but_not_listed(publish):
    publish(files={"agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n"})
    async with connected() as client:
        assert await names(client) == []
        assert "Say hello." in await call(client, "read_skill", skill="greeter")


async def test_a_project_with_signers_is_offered_only_what_they_signed(publish, tmp_path):
    key = make_key(tmp_path)
    signed = publish("signed")
    publish("unsigned")
    with connect() as registry:
        registry.add_signature(signed, key.sign("default/signed", signed.digest))
    (tmp_path / "skills.toml").write_text(f'signers = ["{key.line}"]\n')
    async with connected() as client:
        assert await names(client) == ["default/signed"]
        assert "not signed" in await call(client, "read_skill", skill="unsigned", fails=True)
        with pytest.raises(MCPError, match="not signed"):
            await client.read_resource("skill://default/unsigned/SKILL.md")


async def test_a_skill_says_how_to_read_those_that_it_requires(publish):
    base = publish("base")
    needs_base = skill_md().replace("\n---", "\nmetadata:\n  skillkit-requires: base\n---")
    publish(files={"SKILL.md": needs_base})
    async with connected() as client:
        ref = f"{base.skill_id}@1"
        assert f"Requires: base (read {ref})" in await call(client, "read_skill", skill="greeter")
        assert "Skill: default/base@1" in await call(client, "read_skill", skill=ref)


async def test_a_missing_skill_sends_the_model_to_a_tool_not_a_command(publish):
    publish()
    async with connected() as client:
        for ref in ("absent", "greeter@9"):
            text = await call(client, "read_skill", skill=ref, fails=True)
            assert "search_skills" in text
            assert "skillkit " not in text


async def test_a_name_that_is_not_ascii_is_given_by_all_but_the_extension(publish):
    publish("周报", body="Weekly.\n")
    publish()

    async with connected() as client:
        assert await names(client) == ["default/周报", "default/greeter"]
        assert "Weekly." in await call(client, "read_skill", skill="default/周报")
        uri = (await client.list_resources()).resources[0].uri
        assert uri.isascii()
        assert "Weekly." in (await client.read_resource(uri)).contents[0].text
        listed = (await client.extension(SkillsClientExtension).list_skills()).skills
        assert [each.uri for each in listed] == ["skill://default/greeter/SKILL.md"]
