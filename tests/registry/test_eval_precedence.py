"""No other eval result hides a clear "worse", and a baseline has a name."""

import pytest
from click.testing import CliRunner

from skillkit.cli.registry.browse import show
from skillkit.cli.registry.review import review
from skillkit.client.registry import version_path
from tests.registry.test_evaluations import ONE, TWO, attach, held, set_rules
from tests.registry.uploads import publish, skill_zip
from tests.support.team import bearer


def score(passes, trials, errors=0):
    return {"passes": passes, "trials": trials, "errors": errors, "interval": None}


WORSE = {"verdict": "worse", "candidate": score(1, 20), "baseline": score(19, 20)}
ONE_TRIAL = {"verdict": "inconclusive", "candidate": score(1, 1), "baseline": score(1, 1)}
LARGER = {"candidate": score(50, 50), "baseline": score(0, 50)}


def printed(command, *args):
    return CliRunner().invoke(command, args, catch_exceptions=False).output


@pytest.fixture
def first(api):
    return publish(api, ONE).version


@pytest.fixture
def pending(api, first):
    set_rules(api, require_review=True)
    return publish(api, TWO).version


@pytest.mark.parametrize(
    ("standing", "other"),
    [
        (WORSE, ONE_TRIAL),
        (WORSE, LARGER),
        (WORSE, LARGER | {"scripted": True}),
        (WORSE | {"baseline": score(19, 20, errors=1)}, LARGER),
        (LARGER, ONE_TRIAL | {"model": "another"}),
        (ONE_TRIAL, WORSE | {"scripted": True}),
    ],
)
def test_a_later_result_does_not_stand_for_being_later(api, pending, standing, other):
    for fields in (standing, other):
        attach(api, pending, TWO, **fields).raise_for_status()
    [waiting] = api.get("/v1/reviews").json()["data"]
    assert waiting["evaluation"].items() >= standing.items()


def test_commands_give_the_regression_first_and_name_its_baseline(api, first, pending):
    for fields in (WORSE, ONE_TRIAL):
        attach(api, pending, TWO, baseline_digest=first.digest, **fields).raise_for_status()
    finding = "worse: 1 of 20 passed, against 19 of 20 with default/greeter@1"
    shown = printed(show, "greeter@2")
    assert shown.index(finding) < shown.index("inconclusive")
    assert finding in printed(review, "list")


def test_a_baseline_that_the_caller_may_not_see_looks_unpublished(api, team, first):
    secret = publish(api, skill_zip("secret"), namespace="private").version
    set_rules(api, require_review=True)
    digests = [secret.digest, publish(api, TWO).version.digest, "sha256:" + "0" * 64]
    for digest in digests:
        attach(api, first, ONE, baseline_digest=digest).raise_for_status()
    named = [each["baseline_version"] for each in held(api, first)]
    assert [each and each["name"] for each in named] == [None, "greeter", "secret"]
    reader = bearer(team.user("ada", {"default": "reader"}))
    seen = api.get(version_path(first, "evaluations"), headers=reader).json()["data"]
    assert [each["baseline_version"] for each in seen] == [None] * 3


def test_a_skills_own_version_is_the_baseline_before_a_copy(api):
    publish(api, ONE, namespace="elsewhere")
    own, second = (publish(api, each).version for each in (ONE, TWO))
    added = attach(api, second, TWO, baseline_digest=own.digest).json()
    assert added["baseline_version"]["id"] == own.id
