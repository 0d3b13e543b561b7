"""A skill that asks for access."""

from tests.support.skills import make_skill


def make_fetcher(parent, host="fetcher.invalid"):
    folder = make_skill(parent, "fetcher")
    header = f"name: fetcher\ndescription: Fetches prices.\nmetadata:\n  skillkit-network: {host}"
    (folder / "SKILL.md").write_text(f"---\n{header}\n---\nFetch.\n")
    return folder
