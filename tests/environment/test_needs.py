import json
import subprocess
import sys
from textwrap import dedent

import pytest

from skillkit.config import cache_dir
from skillkit.environment.needs import Need, cached_needs, find_needs, parse_requirement
from skillkit.errors import ConfigError
from tests.support.skills import make_skill, skill_md

BODY = 5  # The line of SKILL.md at which the body starts.


@pytest.fixture
def find(tmp_path):
    return lambda files=None, body="": find_needs(make_skill(tmp_path, files=files, body=body))


def of_kind(kind, needs):
    return sorted(n.requirement + "?" * n.guess for n in needs.found if n.kind == kind)


def places(needs):
    return {n.requirement: (n.evidence, f"{n.file}:{n.line}") for n in needs.found}


def fenced(language, code):
    return f"```{language}\n{dedent(code).strip()}\n```\n"


def test_each_declaration_is_read_with_its_line(find):
    metadata = 'metadata: {"openclaw": {"requires": {"bins": ["jq"]}}}\n---'
    needs = find(
        {
            "SKILL.md": skill_md().replace("\n---", f"\n{metadata}"),
            "tools/requirements.txt": "# Sheets\nOpenPyXL>=3\n",
            "pyproject.toml": '[project]\nname = "rich"\ndependencies = [\n  "rich",\n]\n',
            "run.py": '# /// script\n# dependencies = [\n#   "lxml",\n# ]\n# ///\n',
            "package.json": json.dumps(
                {"devDependencies": {"tsx": "4"}, "dependencies": {"docx": "^9"}}, indent=2
            ),
            "assets/site/package.json": '{"dependencies": {"next": "15"}}',
            "project-templates/api/requirements.txt": "django\n-e .",
        }
    )
    assert places(needs) == {
        "jq": ("declared", "SKILL.md:4"),
        "openpyxl>=3": ("declared", "tools/requirements.txt:2"),
        "rich": ("declared", "pyproject.toml:4"),
        "lxml": ("declared", "run.py:3"),
        "docx@^9": ("declared", "package.json:6"),
        "node": ("declared", "package.json:6"),
        "tsx@4": ("example", "package.json:3"),
    }
    assert not needs.warnings


def test_a_bad_declaration_is_named_and_hides_nothing(find):
    needs = find(
        {
            "requirements.txt": "lxml\n-e .\nrich\n",
            "package.json": '{"dependencies": {\n"a": "file:../a",\n"b": 1,\n"docx": ""}}',
            "scripts/package.json": "{\n,",
            "a.py": "# /// script\nimport yaml\n",
        }
    )
    assert of_kind("python", needs) == ["lxml", "pyyaml", "rich"]
    assert of_kind("npm", needs) == ["docx"]
    assert [warning.split(": ")[0] for warning in needs.warnings] == [
        "a.py:1",
        "package.json:2",
        "package.json:3",
        "requirements.txt:2",
        "scripts/package.json:2",
    ]


def test_needs_past_the_limit_are_left_out_with_a_warning(find):
    needs = find({"requirements.txt": "\n".join(f"p{number}" for number in range(501))})
    assert len(needs.found) == 500
    assert needs.warnings[0].startswith("requirements.txt:501: there are more than 500")


def test_a_file_is_read_only_up_to_the_limit(find):
    needs = find({"a.sh": "jq .\n" * 5000 + "pandoc a.md\n"})
    assert of_kind("program", needs) == ["jq"]
    assert needs.warnings[0].startswith("a.sh:5001: the file has more than 5,000")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from PIL import Image", "pillow"),
        ("import yaml", "pyyaml"),
        ("from sklearn.svm import SVC", "scikit-learn"),
        ("import cv2", "opencv-python-headless"),
        ("import docx", "python-docx"),
        ("import fitz", "pymupdf"),
        ("from bs4 import *", "beautifulsoup4"),
        ("import dotenv", "python-dotenv"),
        ("import pdfminer", "pdfminer-six"),
        ("import fpdf", "fpdf2"),
        ("import pydantic_ai", "pydantic-ai"),
        ("import googleapiclient.discovery", "google-api-python-client"),
        ("from google.cloud import storage", "google-cloud-storage"),
        ("from google import genai", "google-genai"),
        ("from google.oauth2 import credentials", "google-auth"),
        ("from azure.identity import Credential", "azure-identity"),
        ("from google.cloud import unheard", "google-cloud-unheard?"),
        ("import unheard_of", "unheard-of?"),
        ("def f():\n try:\n  import lxml\n except ImportError:\n  import urllib2", "lxml"),
        ("import importlib\nimportlib.import_module('lxml.etree')", "lxml"),
        ("if TYPE_CHECKING:\n import numpy\nelse:\n import lxml", "lxml"),
        ("import os, lxml as x\nprint 'old'", "lxml"),
        ("'''\nimport numpy\n'''\nimport distutils, annotationlib, lxml\nfrom . import a", "lxml"),
        ("import cv2  # pip install opencv-contrib-python", "opencv-contrib-python"),
        ("import unheard  # pip install unheard-sdk", "unheard-sdk"),
    ],
)
def test_an_import_gives_its_distribution(find, source, expected):
    assert of_kind("python", find({"scripts/a.py": source})) == [expected]


def test_the_skills_own_modules_are_left_out(find):
    files = {
        "scripts/a.py": "import validators, schedule, docx\nfrom references.steps import run",
        "scripts/validators/__init__.py": "",
        "scripts/validators/docx.py": "",
        "lib/schedule.py": "",
        "references/steps.py": "import unheard_of",
        "references/openai.md": fenced("python", "import openai"),
    }
    assert of_kind("python", find(files)) == ["openai", "python-docx", "unheard-of?"]


def test_an_example_needs_only_known_packages(find):
    code = """
        from app.models import User
        from utils import x
        import your_module, unheard_of
        import pandas as pd
        df = <your data>
    """
    needs = find({"assets/a.py": "import flask, unheard"}, body=fenced("python", code))
    assert places(needs) == {
        "pandas": ("example", f"SKILL.md:{BODY + 4}"),
        "flask": ("example", "assets/a.py:1"),
    }


@pytest.mark.parametrize(
    ("line", "kind", "expected"),
    [
        ('- `pip install "markitdown[pptx]"` - text', "python", ["markitdown[pptx]"]),
        ("python3 -m pip install -U -r a.txt lxml>=5 2>&1 | tail", "python", ["lxml>=5"]),
        ("# Requires: pip3 install lxml rich  # both", "python", ["lxml", "rich"]),
        ("uv pip install --python 3.12 \\\n  lxml && echo ok", "python", ["lxml"]),
        ("Run uv add lxml and then pipx install ruff.", "python", ["lxml", "ruff"]),
        ("If pip install hangs, wait.", "python", []),
        ("`pip install <package>`, `pip install my-app package-name -e .`", "python", []),
        ("pip install git+https://git.invalid/a ./b c.whl $D", "python", []),
        ("pip install internal -i https://index.invalid", "python", []),
        ("Install: `npm install -g docx @scope2/b@^2`", "npm", ["@scope2/b@^2", "docx"]),
        ("pnpm add -D sharp@latest; yarn add user/repo marked", "npm", ["marked", "sharp"]),
        ("sudo apt-get install -y poppler-utils libxml2-dev", "program", ["pdftoppm"]),
        ("brew install --cask libreoffice unheard", "program", ["soffice", "unheard?"]),
    ],
)
def test_install_lines(find, line, kind, expected):
    needs = find(body=line)
    assert of_kind(kind, needs) == expected
    assert {need.evidence for need in needs.found} <= {"install-line"}


def test_mentions_merge_at_the_strongest_evidence(find):
    files = {
        "scripts/a.py": "import os\nimport markitdown, lxml, pdf2image",
        "more.md": "`pip install lxml==1.0 markitdown[all]` `npm i sharp`",
    }
    body = "`pip install 'markitdown[pptx]>=0.1'`\n" + fenced("sh", "markitdown a.pptx")
    assert places(find(files, body)) == {
        "markitdown[pptx]>=0.1": ("script", "scripts/a.py:2"),
        "lxml": ("script", "scripts/a.py:2"),
        "pdf2image": ("script", "scripts/a.py:2"),
        "pdftoppm": ("script", "scripts/a.py:2"),
        "sharp": ("example", "more.md:1"),
        "node": ("example", "more.md:1"),
    }


def test_javascript(find):
    source = """
        import { execSync } from "node:child_process";
        import fs from "fs/promises";
        import {
          Document } from 'docx';
        import type { A } from "only-types";
        const { Fa } = require("react-icons/fa"), own = require("./own");
        await import("@scope2/lazy/deep"); // require("commented")
        const template = `import quoted from "quoted"`;
        execSync(`pandoc "${file}" | jq .`); /a/.exec("text here");
    """
    needs = find({"scripts/a.ts": source})
    assert of_kind("npm", needs) == ["@scope2/lazy", "docx", "react-icons"]
    assert of_kind("program", needs) == ["jq", "node", "pandoc"]


def test_programs_that_python_starts(find):
    source = """
        import os, shutil, subprocess as sp, sys
        from subprocess import check_output
        def call(command):
            return sp.run(command)
        command = ["soffice", "--headless"] + sys.argv
        sp.Popen(command)
        call(["qpdf", "--check"])
        check_output(f"cat {name} | jq .", shell=True)
        sp.run([sys.executable, "-m", "markitdown"])
        shutil.which("ffmpeg") or os.system("open a.pdf")
        print(["words", "only"])
    """
    needs = find({"scripts/a.py": dedent(source), "scripts/soffice.py": ""})
    assert of_kind("program", needs) == ["ffmpeg", "jq", "qpdf", "soffice"]
    assert of_kind("python", needs) == ["markitdown"]


def test_programs_that_shell_scripts_start(find):
    source = """\
        #!/usr/bin/env bash
        log() { echo "it's $(date); done" >&2; }  # then curl
        names=(alpha
          beta)
        if ! command -v gh >/dev/null; then log missing; fi
        case "$1" in
          build|check) LANG=C timeout 5 pandoc a.md ;;
          *) log "$(git status | grep a)" ;;
        esac
        cat <<'EOF' | /usr/bin/jq .
        prose here
        EOF
        for name in one two; do (( count++ )); ./other.sh; "$TOOL" x; done
    """
    needs = find({"bin/go": dedent(source), "bin/report": "#!/usr/bin/env ruby\nputs 1"})
    assert of_kind("program", needs) == ["gh", "git", "jq", "pandoc", "ruby"]
    assert places(needs)["pandoc"] == ("script", "bin/go:7")


def test_programs_in_examples_are_told_from_prose_and_output(find):
    body = (
        fenced("bash", "qpdf <in.pdf> --format json|yaml\nretries before failing.\ndo_work now")
        + fenced("console", "$ pandoc a.md\nconverted 3 files")
        + fenced("", "pdftoppm -png a.pdf\nupload the file")
        + fenced("yaml", "image -x")
    )
    assert of_kind("program", find(body=body)) == ["pandoc", "pdftoppm", "qpdf"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_files_read_the_same_however_they_were_saved(find, encoding, ending):
    files = {
        "a.py": "# café\nimport lxml\n",
        "a.sh": "cat <<EOF\ncafé\nEOF\njq \\\n .\n",
        "a.md": "café\n\n" + fenced("js", "require('sharp')") + "pip install rich\n",
        "package.json": '{"author": "café",\n"dependencies": {"docx": "9"}}',
    }
    clean = find(files)
    assert len(clean.found) == 6
    saved = {name: text.replace("\n", ending).encode(encoding) for name, text in files.items()}
    assert find(saved) == clean


def test_a_cached_answer_reads_no_file_and_imports_no_parser(tmp_path):
    folder = make_skill(tmp_path, files={"a.py": "import yaml", "requirements.txt": "-e ."})
    first = cached_needs(folder, "sha256:1")
    assert cached_needs(tmp_path / "absent", "sha256:1") == first == find_needs(folder)

    program = """
        import sys
        from skillkit.environment.needs import cached_needs
        print(cached_needs(None, "sha256:1").found[0].name)
        print({"packaging", "pyimport2pkg", "markdown_it", "stdlibs"} & sys.modules.keys())
    """
    assert subprocess.check_output([sys.executable, "-c", dedent(program)]) == b"pyyaml\nset()\n"


@pytest.mark.parametrize("damage", [b"", b"\xff", b"[]", b'{"found": [{}], "warnings": []}', None])
def test_a_damaged_or_unwritable_cache_is_harmless(tmp_path, damage):
    folder = make_skill(tmp_path, files={"a.py": "import yaml"})
    first = cached_needs(folder, "sha256:1")
    (record,) = (cache_dir() / "needs").iterdir()
    if damage is None:
        record.unlink()
        record.mkdir()
    else:
        record.write_bytes(damage)
    assert cached_needs(folder, "sha256:1") == first


@pytest.mark.parametrize(
    ("text", "kind", "name", "requirement"),
    [
        ("MarkItDown[pptx] >= 0.1", "python", "markitdown", "markitdown[pptx]>=0.1"),
        ("npm:docx", "npm", "docx", "docx"),
        ("npm:@scope/a.b@>=1 <3", "npm", "@scope/a.b", "@scope/a.b@>=1 <3"),
    ],
)
def test_the_users_own_requirement(text, kind, name, requirement):
    assert parse_requirement(text) == Need(
        kind=kind, name=name, requirement=requirement, evidence="declared", file="--with", line=0
    )


@pytest.mark.parametrize(
    "text",
    [
        *("", "--pre", "./a", "a.whl", "a @ https://files.invalid/a", "git+ssh://git.invalid/a"),
        *("npm:", "npm:-g", "npm:.", "npm:a@..", "npm:user/repo", "npm:a@user/repo", "npm:a.tgz"),
        *("npm:a@npm:b", "npm:a@file:b", "npm:a@b.tgz", "npm:a@1 --global", "npm:a\nb"),
    ],
)
def test_only_a_registrys_package_is_accepted(text):
    with pytest.raises(ConfigError, match=r"--with: .* does not name a package"):
        parse_requirement(text)
