"""A real source of each kind. `publish` puts a skill there, and returns a reference to it."""

import shutil

from tests.client.helpers import publish, zipped
from tests.sources.repository import Repository
from tests.sources.website import Website, flat_zip


def replace_folder(folder, parent):
    shutil.rmtree(parent / folder.name, ignore_errors=True)
    return shutil.copytree(folder, parent / folder.name)


class Folder:
    kind, keeps_history = "path", False

    def __init__(self, home, request):
        self.home = home

    def publish(self, folder):
        return str(replace_folder(folder, self.home))


class Zip(Folder):
    def publish(self, folder):
        (path := self.home / f"{folder.name}.zip").write_bytes(zipped(folder))
        return str(path)


class Git:
    kind, keeps_history = "git", True

    def __init__(self, home, request):
        self.repository = Repository(home)

    def publish(self, folder):
        replace_folder(folder, self.repository.folder / "skills")
        self.repository.commit()
        return f"{self.repository.url}@v1#skills/{folder.name}"


class Registry:
    kind, keeps_history = "registry", True

    def __init__(self, home, request):
        request.getfixturevalue("registry")

    def publish(self, folder):
        return publish(folder).name


class Index:
    kind, keeps_history = "index", True

    def __init__(self, home, request):
        self.website = Website(request.getfixturevalue("impostor"))

    def publish(self, folder):
        self.website.offer(folder.name, flat_zip(folder))
        return f"{self.website.url}/#{folder.name}"


PUBLISHERS = {"folder": Folder, "zip": Zip, "git": Git, "registry": Registry, "index": Index}
