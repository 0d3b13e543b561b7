"""Turns a model's reply into a draft, and refuses one that is malformed or unsafe to save."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from skillkit.bundle.files.bundle import Bundle, BundleFile
from skillkit.bundle.files.paths import find_junk, is_skill_file, lineage, windows_fault
from skillkit.bundle.files.unpacked import unpack
from skillkit.bundle.frontmatter.quoting import quote
from skillkit.bundle.scan import scan
from skillkit.evals.cases import CASES_FILES, Case, read_cases
from skillkit.evals.formats import DRAFT_MARK, MAX_BYTES, FormatError
from skillkit.text import printable

MAX_INPUTS, MAX_CASES = 30, 50
_FILE = re.compile(
    r"""<file path=["']([^"'\n]{1,200})["']>[ \t]*\n?(.*?)(?:</file>|(\Z))""", re.DOTALL
)
_FENCE = re.compile(r"^```(?:ya?ml)?\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_WHOLLY_FENCED = re.compile(r"\s*(`{3,})\w*\n(.*\n)\1\s*", re.DOTALL)
_PLAIN_PATH = re.compile(r"\w[\w.-]{0,60}(/\w[\w.-]{0,60}){0,5}", re.ASCII)
_UNSAFE_RULES = ("secret", "hidden-text")
_HEADER = (
    "# A model wrote these cases. Check that each prompt is fair and each check is right, then\n"
    "# delete the next line. Until then, every result says that the cases are unchecked.\n"
)


class RefusedDraftError(Exception):
    """A reply cannot be saved, for reasons that the model may be able to mend."""

    def __init__(self, *faults: str) -> None:
        self.faults = faults


@dataclass(frozen=True)
class Draft:
    text: str
    """The content of the cases file, with its mark."""
    inputs: Bundle
    """The input files, by their paths within the inputs' folder."""
    cases: Sequence[Case]
    """The cases that give the agent a job."""
    requests: Sequence[Case]
    """The requests that only test the description."""


def read_draft(reply: str, *, model: str, inputs_folder: str, scratch: Path) -> Draft:
    """Return the draft in `reply`, laid out in the new folder `scratch`, or refuse it.

    That folder holds nothing else, so a case can name no file but those of the reply.
    """
    written, texts = _split(reply.replace("\r\n", "\n"), inputs_folder)
    text = f"{_HEADER}{DRAFT_MARK}: {quote(printable(model))}\n\n{written}"
    inputs = Bundle(tuple(BundleFile.from_bytes(p, texts[p].encode()) for p in sorted(texts)))
    files = [BundleFile.from_bytes(CASES_FILES[0], text.encode())]
    files += (BundleFile.from_bytes(f"{inputs_folder}/{f.path}", f.read()) for f in inputs.files)
    whole = Bundle(tuple(files))
    if findings := scan(whole, rules=_UNSAFE_RULES).findings:
        raise RefusedDraftError(*(f"{each.file}: {each.message}" for each in findings))
    unpack(whole, scratch)
    try:
        every = read_cases(scratch, with_triggers=True)
    except FormatError as error:
        lines = dict(enumerate(text.split("\n"), 1))  # A model cannot count lines, so quote them.
        faults = (f"{fault} (at: {lines.get(line, '').strip()})" for line, fault in error.faults)
        raise RefusedDraftError(*faults) from error
    cases = [case for case in every if not case.is_request]
    if not cases or len(every) > MAX_CASES:
        raise RefusedDraftError(f"write some cases, and at most {MAX_CASES} with the requests")
    if with_env := [case.name for case in cases if case.env]:
        raise RefusedDraftError(*(f"{name}: a draft may not set env" for name in with_env))
    return Draft(text, inputs, cases, [case for case in every if case.is_request])


def _split(reply: str, inputs_folder: str) -> tuple[str, dict[str, str]]:
    """Return the text of the cases, and that of each input by its path within `inputs_folder`."""
    if len(reply) > MAX_BYTES:
        raise RefusedDraftError(f"the reply is over {MAX_BYTES >> 10} KiB")
    if printable(reply) != reply:
        raise RefusedDraftError("the reply has control characters; make such inputs with setup")
    written, texts = None, {}
    for match in _FILE.finditer(reply):
        path, text, unclosed = match.groups()
        if unclosed is not None:
            raise RefusedDraftError(f"{path} has no </file>")
        if not path.endswith(".md") and (fenced := _WHOLLY_FENCED.fullmatch(text)):
            text = fenced[2]
        if path in ("cases.yaml", CASES_FILES[0]):
            written = text
        else:
            texts[path] = text
    if faults := list(_path_faults(list(texts), inputs_folder)):
        raise RefusedDraftError(*faults)
    if written is None:  # Some models leave the tags out when there is only one file.
        written = next((text for text in _FENCE.findall(reply) if "cases:" in text), reply)
    if not re.search(r"(?m)^cases:", written := textwrap.dedent(written)):
        raise RefusedDraftError('there is no <file path="cases.yaml"> with a line "cases:"')
    inputs = {path.removeprefix(f"{inputs_folder}/"): text for path, text in texts.items()}
    return written.strip().removeprefix("---\n") + "\n", inputs


def _path_faults(paths: Sequence[str], inputs_folder: str) -> Iterator[str]:
    if len(paths) > MAX_INPUTS:
        yield f"there are over {MAX_INPUTS} input files"
        return
    taken = [path.lower() for path in paths]
    taken += {folder for path in taken for folder in lineage(path)[:-1]}
    for path in paths:
        if not (path.startswith(f"{inputs_folder}/") and _PLAIN_PATH.fullmatch(path)):
            yield f"{path}: put it in {inputs_folder}/, under a plain name with no leading dot"
        elif is_skill_file(Path(path).name) or find_junk(path) or windows_fault(path):
            yield f"{path}: choose another name, and restore this one with {{from: A, to: B}}"
        elif taken.count(path.lower()) > 1:
            yield f"{path}: another file or folder has this name"
