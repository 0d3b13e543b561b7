"""The addresses that several pages link to."""

from urllib.parse import quote

from skillkit import wire


def skill_url(item: wire.Skill | wire.Version) -> str:
    return f"/ui/skills/{item.namespace}/{item.name}"


def version_url(version: wire.Version, page: str = "") -> str:
    return f"{skill_url(version)}{'/' if page else ''}{page}?version={version.version}"


def file_url(version: wire.Version, path: str, page: str = "files") -> str:
    return version_url(version, f"{page}/{quote(path)}")


def action_url(version: wire.Version, action: str) -> str:
    return f"{skill_url(version)}/versions/{version.version}/{action}"


def tokens_url(user: str) -> str:
    return f"/ui/tokens?user={quote(user)}"
