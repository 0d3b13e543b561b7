import json

import pytest

from skillkit import wire
from skillkit.client.registry import version_path
from tests.registry.uploads import made_up_evaluation, problem, publish, send, skill_zip
from tests.support.team import Team, bearer

ONE, TWO, THREE = (skill_zip(description=f"Greets, take {number}.") for number in (1, 2, 3))
ERRORS = {"passes": 1, "trials": 1, "errors": 4, "interval": None}
NOTHING = {"passes": 0, "trials": 0, "errors": 0, "interval": None}


def attach(api, version, archive, **fields):
    body = json.dumps(made_up_evaluation(archive, **fields))
    headers = {"content-type": "application/json"}
    return api.post(version_path(version, "evaluations"), content=body, headers=headers)


def evaluated(archive, **fields):
    return {"evaluation": json.dumps(made_up_evaluation(archive, **fields), ensure_ascii=False)}


def held(api, version):
    return api.get(version_path(version, "evaluations")).json()["data"]


def set_rules(api, **rules):
    api.post("/v1/namespaces/default", json=rules).raise_for_status()


def default_of(api, version):
    return api.get(f"/v1/skills/{version.skill_id}").json()["default_version"]


def assert_needs_eval(reply):
    assert reply.status_code == 409, reply.text
    assert "needs an eval result" in reply.text


@pytest.fixture
def first(api):
    return publish(api, ONE).version


def test_a_result_is_logged_once_and_replaced_only_by_its_kind(api, first):
    added = attach(api, first, ONE).json()
    assert added.items() >= made_up_evaluation(ONE).items()
    assert attach(api, first, ONE).json() == added
    for fields in ({"verdict": "worse"}, {"scripted": True}, {"model": "another"}):
        attach(api, first, ONE, **fields).raise_for_status()
    assert [(each["model"], each["scripted"], each["verdict"]) for each in held(api, first)] == [
        ("another", False, "better"),
        ("some-model", True, "better"),
        ("some-model", False, "worse"),
    ]
    log = [each for each in api.get("/v1/audit").json()["data"] if each["action"] == "version.eval"]
    assert len(log) == 4
    assert "some-model in skillkit, better: 5 of 5 passed, against 0 of 5 with no" in str(log)


def test_only_a_possible_result_of_this_content_is_kept(api, first):
    faults = [{"model": text} for text in ("", "a\nb", "\x1b[2J", "\0", "\ud800", "m" * 201)]
    faults += [{"p_value": float("nan")}, {"candidate": NOTHING | {"passes": 1}}]
    replies = [attach(api, first, ONE, **fault) for fault in faults]
    replies += [attach(api, first, TWO), send(api, TWO, **evaluated(ONE))]
    replies += [send(api, TWO, evaluation="{"), send(api, TWO, **evaluated(TWO, **faults[-1]))]
    assert [reply.status_code for reply in replies] == [400] * len(replies)
    assert (held(api, first), default_of(api, first)) == ([], "1")


def test_a_version_takes_no_more_results_than_clients_read(api, first):
    models = map(str, range(wire.MAX_EVALUATIONS + 1))
    statuses = [attach(api, first, ONE, model=model).status_code for model in models]
    assert statuses == [200] * wire.MAX_EVALUATIONS + [409]


def test_pages_say_who_reported_a_result(api, first):
    attach(api, first, ONE, model="<b>bold</b>").raise_for_status()
    attach(api, first, ONE, scripted=True, candidate=NOTHING).raise_for_status()
    set_rules(api, public=True)
    overview = api.get("/ui/skills/default/greeter").text
    for text in ("reported by the publisher", "57% to 100%", "&lt;b&gt;bold", "no evidence"):
        assert text in overview
    assert "5 of 5, against 0 of 5" in api.get("/ui/skills/default/greeter/versions").text


def test_pages_show_the_total_of_repeated_runs(api, first):
    pooled = {"passes": 7, "trials": 15, "errors": 0, "interval": None}
    attach(api, first, ONE, pooled=pooled).raise_for_status()
    set_rules(api, public=True)
    for page in ("greeter", "greeter/versions"):
        assert api.get(f"/ui/skills/default/{page}").text.count("7 of 15") == 1


def test_a_first_version_needs_a_result_that_counts(api, registry):
    api.post("/v1/namespaces", json={"name": "default", "require_eval": True}).raise_for_status()
    flaws = [{"scripted": True}, {"baseline": ERRORS}, {"candidate": NOTHING}]
    for form in [{}, {"default": False}, *(evaluated(ONE, **flaw) for flaw in flaws)]:
        assert "--eval" in problem(send(api, ONE, **form), 409, "conflict").hint
    for path in ("/v1/skills", "/anthropic/v1/skills"):
        assert_needs_eval(api.post(path, files={"files": ("skill.zip", ONE)}))
    assert list(registry.store.blobs.list()) == []
    assert publish(api, ONE, **evaluated(ONE, model="\N{GRINNING FACE}" * 200)).created


def test_no_route_moves_the_default_without_a_result(api, first):
    set_rules(api, require_eval=True)
    skill, files = f"/v1/skills/{first.skill_id}", {"files": ("skill.zip", TWO)}
    assert_needs_eval(send(api, TWO))
    assert_needs_eval(api.post(f"{skill}/versions", files=files, data={"default": True}))
    assert_needs_eval(api.post(f"/anthropic{skill}/versions", files=files))
    second = publish(api, TWO, default=False).version
    attach(api, second, TWO, scripted=True).raise_for_status()
    assert_needs_eval(send(api, TWO, default=True))
    assert_needs_eval(api.post(skill, json={"default_version": "2"}))
    assert api.delete(f"/anthropic{skill}/versions/1").status_code == 409
    assert default_of(api, first) == "1"
    attach(api, second, TWO).raise_for_status()
    assert api.post(skill, json={"default_version": "2"}).json()["default_version"] == "2"


def test_approval_waits_for_a_result(api, registry, first):
    set_rules(api, require_review=True)
    second = publish(api, TWO).version
    set_rules(api, require_eval=True)
    with Team(registry) as team:
        reviewer = bearer(team.user("reviewer", {"default": "publisher"}))
    assert_needs_eval(api.post(version_path(second, "approve"), headers=reviewer))
    assert api.get("/v1/reviews").json()["first_id"] == second.id
    attach(api, second, TWO).raise_for_status()
    api.post(version_path(second, "approve"), headers=reviewer).raise_for_status()
    assert default_of(api, first) == "2"


def test_a_yanked_default_goes_back_to_a_version_with_a_result(api, first):
    attach(api, first, ONE).raise_for_status()
    publish(api, TWO)
    set_rules(api, require_eval=True)
    third = publish(api, THREE, **evaluated(THREE)).version
    assert default_of(api, first) == "3"
    api.put(version_path(third, "yank"), json={"reason": "broken"}).raise_for_status()
    assert default_of(api, first) == "1"
