"""Small git repositories, made with the host's git."""

import subprocess

from tests.support import needs

FILES = {"app/file": "one\n", "other/file": "one\n", ".gitignore": ".env\n*.log\n"}


def git(folder, *arguments):
    command = [needs.program("git"), "-c", "protocol.file.allow=always", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def make_repository(folder, files=None, *options):
    write(folder, files or {"file": "one\n"})
    git(folder, "init", "--template=", *options)
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "First")
    return folder


def make_home(folder, patch):
    """Give git a user, Ann, who ignores `*.mine` everywhere and keeps a token in her settings."""
    settings = "[user]\nname = Ann Ö\nemail = ann@example.invalid\n[init]\ndefaultBranch = main\n"
    settings += "[github]\ntoken = hidden-value\n"
    write(folder, {".gitconfig": settings, ".config/git/ignore": "*.mine\n"})
    patch.setenv("HOME", str(folder))
    patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        patch.delenv(name, raising=False)
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        patch.delenv(f"GIT_{name}", raising=False)
    return folder


def place(kind, project):
    """Return a workspace of this kind."""
    if kind.startswith("worktree"):
        git(project, "worktree", "add", "-b", "side", "../side")
        return project.parent / kind.replace("worktree", "side")
    if kind == "submodule":
        git(project, "submodule", "add", make_repository(project.parent / "library", FILES), "lib")
        return project / "lib"
    if kind == "split index":
        git(project, "update-index", "--split-index", "--index-version=4")
    if kind == "sparse":
        git(project, "sparse-checkout", "set", "--sparse-index", "app")
    return project / "app"
