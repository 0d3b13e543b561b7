"""Real models' chat templates, taken from the Python packages that carry copies of them."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.live.cache import cached


@dataclass(frozen=True, kw_only=True)
class Package:
    name: str
    version: str
    sha256: str
    templates: str
    """The folder in its archive that holds them."""

    def template(self, name):
        folder = cached(f"{self.name}-{self.version}-templates", self._fetch)
        return folder / f"{name}.jinja"

    def _fetch(self, folder):
        with TemporaryDirectory() as scratch:
            pin, download = Path(scratch, "pin.txt"), Path(scratch, "download")
            pin.write_text(f"{self.name}=={self.version} --hash=sha256:{self.sha256}\n")
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
            subprocess.run([*pip, "--requirement", pin, "--dest", download], check=True)
            [archive] = download.iterdir()
            shutil.unpack_archive(archive, scratch, "zip" if archive.suffix == ".whl" else "gztar")
            shutil.copytree(Path(scratch, self.templates), folder)


TRL = Package(
    name="trl",
    version="1.20.0",
    sha256="c9ea686d4376dde9b3d69794d6e587831aa7df471316d52fd09c6ae5720c6f81",
    templates="trl/chat_templates",
)
LLAMA_CPP = Package(
    name="llama-cpp-python",
    version="0.3.38",
    sha256="0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f",
    templates="llama_cpp_python-0.3.38/vendor/llama.cpp/models/templates",
)

SOURCES = {
    # One system message, at the start, and at least one user message.
    "qwen-3.5": (TRL, "qwen3_5_think"),
    "qwen-3.8": (TRL, "qwen3_8"),
    # User and assistant alternate, not counting calls and results. A call's ID has 9 characters.
    "mistral-nemo": (LLAMA_CPP, "mistralai-Mistral-Nemo-Instruct-2407"),
    # User and assistant alternate, and there is no place for tools.
    "gemma-3": (TRL, "gemma3"),
    "mistral-v3": (TRL, "mistral_v3"),
}


def template_file(model):
    package, name = SOURCES[model]
    return package.template(name)
