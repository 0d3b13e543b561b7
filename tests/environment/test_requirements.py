import pytest

from skillkit.errors import BundleError
from skillkit.provision import read_requirements
from tests.support.skills import make_skill

LISTED = "# Spreadsheets\nOpenPyXL >= 3.1  # café\n\nruamel.yaml[jinja2]\n"
SCRIPT = '#!/usr/bin/env python3\n# /// script\n# dependencies = [\n#   "rich<15",\n# ]\n#\n# ///\n'


@pytest.fixture
def read(tmp_path):
    return lambda files: read_requirements(make_skill(tmp_path, files=files))


def test_lists_and_scripts_are_merged(read):
    files = {
        "requirements.txt": "rich <15",
        "scripts/Requirements.txt": "lxml; sys_platform=='linux'",
        "scripts/deep/A.PY": SCRIPT.replace("rich<15", "Pillow"),
        "scripts/b.py": SCRIPT,
        "scripts/plain.py": "print('# /// script')",
        "assets/template/requirements.txt": "django",
    }
    assert read(files) == ['lxml; sys_platform == "linux"', "pillow", "rich<15"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", " \n", "\r"])
def test_a_list_reads_the_same_however_it_was_saved(read, encoding, ending):
    saved = LISTED.replace("\n", ending).encode(encoding)
    assert read({"requirements.txt": saved}) == ["openpyxl>=3.1", "ruamel-yaml[jinja2]"]


@pytest.mark.parametrize("ending", ["\r\n", "  \n"])
def test_a_script_reads_the_same_however_it_was_saved(read, ending):
    saved = SCRIPT.partition("\n")[2].replace("\n", ending).encode("utf-8-sig")
    assert read({"a.py": saved}) == ["rich<15"]


def test_a_compiled_list_keeps_its_hashes(read):
    text = "rich[x]==14.0 \\\n    --hash=sha256:bb \\\n    --hash=sha256:aa\n    # via -r in\n"
    (requirement,) = read({"requirements.txt": text})
    assert requirement == "rich[x]==14.0 --hash=sha256:aa --hash=sha256:bb"


@pytest.mark.parametrize(
    "line",
    [
        "-r other.txt",
        "-e .",
        "--index-url https://index.invalid/simple",
        "rich --no-binary :all:",
        "rich @ https://files.invalid/rich.whl",
        "git+https://git.invalid/rich",
        "./rich",
        "rich.tar.gz",
        "rich-1.0-py3-none-any.WHL",
        "rich===${GITHUB_TOKEN}",
        "rich; os_name == 'a --pre'",
        "rich 14",
        "rich; " + "(" * 490,
    ],
)
def test_only_packages_in_the_index_are_accepted(read, line):
    with pytest.raises(BundleError, match=r"requirements\.txt:2: .* does not name a package"):
        read({"requirements.txt": f"lxml\n{line}\n"})


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (SCRIPT.removesuffix("# ///\n"), "never closed"),
        (SCRIPT.replace("# ]", "#"), "not valid TOML"),
        (SCRIPT.replace('"rich<15"', "1"), "not a list of strings"),
        (SCRIPT.replace("rich<15", r"rich\n--pre"), "does not name a package"),
    ],
)
def test_broken_inline_metadata_names_the_place_and_cause(read, source, cause):
    with pytest.raises(BundleError, match=rf"scripts/a\.py:2: .*{cause}"):
        read({"scripts/a.py": source})


def test_too_many_requirements_are_refused(read):
    with pytest.raises(BundleError, match="more than 500"):
        read({"requirements.txt": "\n".join(f"p{number}" for number in range(501))})
