import json
from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import update

from skillkit.search import ranking, words
from skillkit_registry.access import OPERATOR
from skillkit_registry.store import schema, search, search_index
from tests.benchmarks import registry_corpus
from tests.benchmarks.registry_corpus import NAMESPACES, VOCABULARY
from tests.registry.uploads import problem, publish, skill_zip
from tests.search.libraries import LIBRARIES
from tests.support.team import Team


def add(api, name, description="Helps.", body="Go.\n", **form):
    archive = skill_zip(name, description=json.dumps(description, ensure_ascii=False), body=body)
    return publish(api, archive, **form)


def names(reply):
    assert reply.status_code == 200, reply.text
    return [skill["name"] for skill in reply.json()["data"]]


def found(api, query, **options):
    return names(api.get("/v1/search", params={"q": query, **options}))


@pytest.fixture
def ranked(api):
    """Skills that match "pdf forms", best first. Age alone would give the opposite order."""
    skills = [
        ("pdf-forms", "Helps.", "Go."),
        ("forms-from-pdf", "Helps.", "Go."),
        ("pdf", "Fills in forms.", "Go."),
        ("paperwork", "Fills in PDF forms.", "Go."),
        ("forms", "Helps.", "Open the PDF."),
        ("taxes", "Helps.", "Print the forms as PDF."),
        ("printer", "Helps.", "Print the PDF."),
    ]
    for skill in skills:
        add(api, *skill)
    add(api, "decoy")
    return [name for name, *_ in skills]


def test_a_name_outranks_a_description_and_that_the_instructions(api, ranked):
    assert found(api, "pdf forms") == ranked
    assert found(api, "PDF")[0] == "pdf"
    assert found(api, "default/pdf")[0] == "pdf"


def test_pages_join_up_to_the_whole_result(api, ranked):
    whole = found(api, "pdf")
    assert len(whole) == len(ranked)
    for limit in (1, 2, 3, len(whole)):
        seen, query, more = [], {"q": "pdf", "limit": limit}, True
        while more:
            reply = api.get("/v1/search", params=query)
            assert 0 < len(names(reply)) <= limit
            seen += names(reply)
            more, query["after"] = reply.json()["has_more"], reply.json()["last_id"]
        assert seen == whole


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_registry_follows_the_rankers_rules(api, library):
    skills, searches = LIBRARIES[library]
    for name, description in skills.items():
        add(api, name, description)

    assert {query: found(api, query) for query in searches} == searches


def test_instructions_match_as_people_type_them(api):
    add(api, "notes", body="Résumés, Straße, Отчёты, snake_case, レポートを作る")
    add(api, "decoy")
    for query in ("resume", "STRASSE", "отчет", "snake case", "レポート", "作"):
        assert found(api, query) == ["notes"], query
    for query in ("", "  ", "?!"):
        assert found(api, query) == [], query


def test_query_syntax_is_plain_text(api):
    add(api, "logic", "Explains NOT, NEAR and OR.")
    for query in ("NOT", '"near', "near*", "NEAR(not)", "!near & 'not':*", "-near", "near\0not"):
        assert found(api, query) == ["logic"], query
    assert found(api, "missing* OR lost") == []


def test_any_text_can_be_indexed_and_finds_itself(api, registry):
    skill = add(api, "subject").skill

    @settings(max_examples=40, deadline=None, derandomize=True, database=None)
    @given(st.text(max_size=60) | st.text("\"'\\*:&|!()<->^{}+, \0aé译", max_size=60))
    def check(text):
        with registry.store.database.write() as connection:
            excerpt = f"marker {text}".replace("\0", " ")
            connection.execute(update(schema.versions).values(excerpt=excerpt))
            search_index.update(connection, skill.id)
            assert search.find(connection, OPERATOR, f"marker {text}").data == [skill]

    check()


def test_the_longest_search_is_answered_and_a_longer_one_refused(api):
    many = " ".join(f"w{number}" for number in range(120))
    add(api, "wordy", body=f"{many} {'x' * 3000}")
    assert found(api, many) == found(api, "x" * 500) == ["wordy"]
    error = problem(api.get("/v1/search", params={"q": "x" * 501}), 400, "invalid_request")
    assert "500 characters" in error.message


def test_the_index_follows_the_default_version(api):
    skill = add(api, "notes", body="apples").skill
    add(api, "notes", body="pears")
    add(api, "notes", body="plums", default=False)
    assert [found(api, fruit) for fruit in ("apples", "pears", "plums")] == [[], ["notes"], []]

    api.post(f"/v1/skills/{skill.id}", json={"default_version": "1"}).raise_for_status()
    assert [found(api, fruit) for fruit in ("apples", "pears")] == [["notes"], []]

    api.delete(f"/v1/skills/{skill.id}").raise_for_status()
    assert found(api, "apples") == []


def test_a_rebuilt_index_gives_the_same_results(api, registry, ranked):
    with registry.store.database.write() as connection:
        connection.exec_driver_sql("DELETE FROM search_index")
    assert found(api, "pdf forms") == []
    with registry.store.database.write() as connection:
        search_index.rebuild(connection)
    assert found(api, "pdf forms") == ranked


def test_private_skills_change_nothing_that_an_outsider_sees(api, registry):
    with Team(registry) as team:
        for name in ("open", "ours", "secret"):
            team.namespace(name, public=name == "open")
        token = team.user("ada", {"ours": "reader"})

        def ask(token, **query):
            return team.send(token, "GET", "/v1/search", params={"q": "merger plan", **query})

        add(api, "shared", "Plans a merger.", namespace="open")
        add(api, "internal", "Plans a merger.", namespace="ours")
        before = ask(token, limit=2)
        hidden = add(api, "merger-plan", namespace="secret").skill

        assert names(ask(registry.token)) == ["merger-plan", "internal", "shared"]
        assert names(before) == ["internal", "shared"]
        assert ask(token, limit=2).content == before.content
        assert names(ask(token, namespace="ours")) == ["internal"]
        assert ask(token, namespace="secret").content == ask(token, namespace="absent").content

        unknown = problem(ask(token, after="skill_0"), 400, "invalid_request").message
        private = problem(ask(token, after=hidden.id), 400, "invalid_request").message
        assert private == unknown.replace("skill_0", hidden.id)

        assert names(ask(None, namespace="open")) == ["shared"]
        for query in ({}, {"namespace": "secret"}, {"namespace": "absent"}):
            problem(ask(None, **query), 401, "invalid_api_key")


def test_private_skills_do_not_make_a_word_common(api, registry):
    with Team(registry) as team:
        team.namespace("open", public=True)
        team.namespace("secret")
        add(api, "first", "Plans a merger.", namespace="open")
        add(api, "second", "Plans a picnic.", namespace="open")
        add(api, "third", "Plans a picnic.", namespace="open")
        token = team.user("ada", {})
        for number in range(4):
            add(api, f"deal-{number}", "Plans a merger.", namespace="secret")

        outsider = team.send(token, "GET", "/v1/search", params={"q": "merger picnic"})

    assert names(outsider) == ["first", "third", "second"]
    assert found(api, "merger picnic")[:2] == ["third", "second"]


def test_a_skill_that_awaits_review_is_not_found(api, registry):
    with Team(registry) as team:
        team.namespace("careful", require_review=True)
    add(api, "draft", namespace="careful")
    assert found(api, "draft") == []


def test_the_command_shows_the_best_and_says_when_there_are_more(ranked, skillkit):
    done = skillkit("search", "pdf", "forms", "--limit", 2)
    shown = [line.split()[0] for line in done.stdout.splitlines()]
    assert shown == ["NAME", "default/pdf-forms", "default/forms-from-pdf"]
    assert "--limit" in done.stderr

    reply = skillkit.json("search", "pdf forms", "--json")
    assert [skill["name"] for skill in reply["skills"]] == ranked
    assert reply["has_more"] is False

    done = skillkit("search", "pdf", "--namespace", "elsewhere")
    assert (done.stdout, "No skill matches 'pdf'" in done.stderr) == ("", True)


def test_the_command_does_not_blame_the_registry_for_an_odd_search(ranked, skillkit):
    assert "default/printer" in skillkit("search", "printer caf\udce9").stdout
    assert "500 characters" in skillkit("search", "x" * 70_000, code=1).stderr


@pytest.fixture
def shallow(monkeypatch):
    """Has the ranker read so few matches that a small registry stands for a large one."""
    monkeypatch.setattr(search, "SAMPLE_SIZE", 4)
    monkeypatch.setattr(search, "_BATCH", 4)
    monkeypatch.setattr(ranking, "_DEPTH", 4)


def every_page(registry, query, limit):
    seen, after = [], None
    with registry.store.database.read() as connection:
        while True:
            page = search.find(connection, OPERATOR, query, after=after, limit=limit)
            seen, after = seen + [skill.name for skill in page.data], page.last_id
            if not page.has_more:
                return seen


@pytest.mark.parametrize("limit", [3, 100])
def test_paging_reaches_the_matches_that_the_ranker_did_not_read(
    registry, shallow, monkeypatch, limit
):
    with Team(registry) as team:
        team.namespace(NAMESPACES[0])
    monkeypatch.setattr(registry_corpus, "NAMESPACES", NAMESPACES[:1])
    registry_corpus.seed(registry.store, 40)
    wanted = {VOCABULARY[0], VOCABULARY[3]}
    skills = map(registry_corpus.made_up, range(40))
    matching = [it.name for it in skills if wanted & set(words.split(" ".join(astuple(it))))]

    assert len(matching) > 30
    assert sorted(every_page(registry, " ".join(wanted), limit)) == sorted(matching)


def test_an_old_skill_with_two_common_words_beats_newer_ones_with_one(api, registry, shallow):
    add(api, "oldest", "Shrinks Docker images.")
    for number in range(5):
        add(api, f"runner-{number}", "Runs Docker.")
        add(api, f"cropper-{number}", "Crops images.")

    assert every_page(registry, "docker image", 100)[0] == "oldest"


def test_an_old_skill_is_found_by_a_rare_word_and_credited_with_a_common_one(
    api, registry, shallow
):
    add(api, "both", body="Zebra stripes.")
    add(api, "one", body="Zebra hooves.")
    # A word that most of the sample has would count for too little to be read.
    for number, body in enumerate(["Stripes.", "Stars.", "Stars.", "Stars."]):
        add(api, f"flag-{number}", body=body)

    assert every_page(registry, "zebra stripes", 100)[:2] == ["both", "one"]
