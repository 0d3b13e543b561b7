"""A real git repository that holds skills."""

import subprocess

from tests.support import needs
from tests.support.skills import make_skill


class Repository:
    def __init__(self, folder, *options):
        self.folder, self.url = folder, f"file://{folder}"
        self.skill = make_skill(folder / "skills", files={"run.sh": "#!/bin/sh\n"})
        self.git("init", "-b", "main", *options)
        self.first = self.commit()

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = [needs.program("git"), "-C", self.folder, *identity, *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def add_submodule(self, path, url, commit):
        self.git("config", "--file", ".gitmodules", f"submodule.{path}.path", path)
        self.git("config", "--file", ".gitmodules", f"submodule.{path}.url", url)
        (self.folder / path).mkdir(parents=True)
        self.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
        self.commit()

    def commit(self, **skill):
        if skill:
            make_skill(self.folder / "skills", **skill)
        self.git("add", "--all", "--force")
        self.git("commit", "-m", "Change")
        self.git("tag", "--force", "-m", "Release", "v1")
        return self.git("rev-parse", "HEAD")
