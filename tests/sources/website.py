"""A static website with a well-known index of skills."""

import hashlib
import io
import json
import tarfile

from skillkit.bundle import read_folder, write_zip
from tests.support.skills import DESCRIPTION

SCHEMA = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"
FOLDER = "/.well-known/agent-skills"


def flat_zip(folder):
    write_zip(read_folder(folder), archive := io.BytesIO(), folder=None)
    return archive.getvalue()


def tar_gz(folder):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        tar.add(folder, ".")
    return archive.getvalue()


class Website:
    """Publishes an index of format 0.2.0 on a test server, under `base`."""

    def __init__(self, server, base=""):
        self.server, self.url, self.folder = server, server.url + base, base + FOLDER
        self.entries = {}

    def serve(self, path, data):
        self.server.replies[f"{self.folder}/{path}"] = (200, data)

    def offer(self, name, data, path=None, **claims):
        digest = hashlib.sha256(data).hexdigest()
        self.serve(path := path or f"{digest}/download", data)
        entry = {"name": name, "description": DESCRIPTION, "type": "archive", "url": path}
        self.entries[name] = entry | {"digest": f"sha256:{digest}"} | claims
        index = {"$schema": SCHEMA, "skills": list(self.entries.values())}
        self.serve("index.json", json.dumps(index).encode())
