"""Builds skill folders for tests."""

DESCRIPTION = "Greets the user. Use when asked to say hello."


def skill_md(name="greeter", *, description=DESCRIPTION, version=None, body="Say hello.\n"):
    metadata = f'metadata:\n  version: "{version}"\n' if version else ""
    return f"---\nname: {name}\ndescription: {description}\n{metadata}---\n{body}"


def make_skill(parent, name="greeter", *, files=None, **fields):
    """Write a skill under `parent`. Files that start with a shebang are made executable."""
    folder = parent / name
    for path, content in {"SKILL.md": skill_md(name, **fields), **(files or {})}.items():
        data = content.encode() if isinstance(content, str) else content
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
        (folder / path).chmod(0o755 if data.startswith(b"#!") else 0o644)
    return folder


def tree(folder):
    """Every file under `folder`, as path -> (bytes, executable)."""
    return {
        path.relative_to(folder).as_posix(): (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in folder.rglob("*")
        if path.is_file()
    }
