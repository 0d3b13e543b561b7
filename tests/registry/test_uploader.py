"""What the role `uploader` may do with versions. The route table has the routes that it may use."""

import pytest

from skillkit import wire
from skillkit.release.planning import PublishStep
from skillkit.release.uploading import carry_out
from tests.registry.uploads import made_up_evaluation, problem, publish, send, skill_zip
from tests.support.registry import client_of
from tests.support.signing import simulated_hardware_signature

FIRST, SECOND = skill_zip(description="First."), skill_zip(description="Second.")


@pytest.fixture
def uploader(team, registry):
    team.namespace("default")
    with client_of(registry.url, team.user("uploader", {"default": "uploader"})) as api:
        yield api


def path_of(version):
    return f"/v1/skills/{version.skill_id}/versions/{version.version}"


def test_it_attaches_only_to_its_own_versions_though_a_repeat_succeeds(uploader, api):
    for archive, author in ((FIRST, uploader), (SECOND, api)):
        version = publish(author, archive).version
        _, signature = simulated_hardware_signature("default/greeter", version.digest)
        bodies = {
            "signatures": {"signature": signature},
            "evaluations": made_up_evaluation(archive),
        }
        for part, body in bodies.items():
            path = f"{path_of(version)}/{part}"
            if author is not uploader:
                problem(uploader.post(path, json=body), 403, "forbidden")
            assert author.post(path, json=body).status_code == 200
            assert uploader.post(path, json=body).status_code == 200


def test_an_eval_that_it_may_not_attach_is_a_warning(api, team, client_for, caplog):
    version = publish(api, FIRST).version
    client = client_for(team.user("uploader", {"default": "uploader"}))
    result = wire.NewEvaluation(**made_up_evaluation(FIRST))

    outcome = carry_out(
        client, PublishStep(None, "unchanged", version, version), evaluations=[result]
    )

    assert outcome.evaluation is None
    assert "default/greeter@1 keeps the eval results that it has" in caplog.text


@pytest.mark.parametrize("form", [{}, {"default": True}])
def test_a_repeated_upload_succeeds(uploader, api, team, form):
    publish(api, FIRST)
    assert not publish(uploader, FIRST, **form).created

    team.admin("POST", "/v1/namespaces/default", require_review=True)
    pending = publish(uploader, SECOND, **form).version
    assert publish(uploader, SECOND, **form).version == pending
    assert api.post(f"{path_of(pending)}/reject").status_code == 200
    assert uploader.get(path_of(pending)).json()["review"] == "rejected"
    assert publish(uploader, SECOND).version.review == "rejected"


def test_it_goes_back_to_its_own_content_where_a_new_upload_would_do_as_much(uploader):
    publish(uploader, FIRST)
    publish(uploader, SECOND)

    again = publish(uploader, FIRST)
    assert (again.restored, again.skill.default_version) == (True, "1")


@pytest.mark.parametrize("obstacle", ["review", "another's version"])
def test_no_way_of_uploading_promotes(uploader, api, team, obstacle):
    first = publish(uploader if obstacle == "review" else api, FIRST).version
    publish(uploader, SECOND)
    team.admin("POST", "/v1/namespaces/default", require_review=obstacle == "review")
    skill, files = f"/v1/skills/{first.skill_id}", {"files": ("skill.zip", FIRST)}

    assert not publish(uploader, FIRST).restored
    assert uploader.post(f"/anthropic{skill}/versions", files=files).status_code == 200
    problem(send(uploader, FIRST, default=True), 403, "forbidden")
    problem(
        uploader.post(f"{skill}/versions", files=files, data={"default": True}), 403, "forbidden"
    )
    assert uploader.get(skill).json()["default_version"] == "2"
    preview = uploader.get(f"{path_of(first)}/republication").json()
    assert preview == {"restores": False, "needs_publisher": True, "is_rollback": True}
