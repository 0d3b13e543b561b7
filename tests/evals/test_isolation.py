"""What a trial's agent is shown of a skill. The model is a script behind a real endpoint."""

from skillkit.evals.isolation import without_evals
from skillkit.loader import load
from tests.support.containers import isolation_for
from tests.support.skills import make_skill

CASES = "cases: [{name: sum, prompt: Add., checks: [{answer_matches: '42'}]}]\n"


def test_earlier_reports_and_links_to_the_cases_are_left_out(skillkit, endpoint, tmp_path):
    own = {"page.html": "<!doctype html><title>Sums</title>", "data.json": '{"format": 1}'}
    skill = make_skill(tmp_path, "adder", files={"evals/cases.yaml": CASES, **own})
    done = skillkit(
        *("eval", *isolation_for("bubblewrap").flags, "--trials", 1),
        *("--html", "report.html", "--junit", "junit.xml", "--json"),
        cwd=skill,
    )
    (skill / "results.json").write_text(done.stdout)
    (skill / "notes.yaml").symlink_to("evals/cases.yaml")

    (shown,) = without_evals(load(skill))

    assert {path.name for path in shown.folder.iterdir()} == {"SKILL.md", *own}
