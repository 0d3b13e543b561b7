"""Read each file of a skill, and resolve what the files mention into needs."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from skillkit.bundle.files.bundle import Bundle, BundleFile
from skillkit.bundle.files.paths import is_skill_file
from skillkit.bundle.frontmatter.document import with_line_feeds
from skillkit.bundle.needs import declarations, requirements
from skillkit.bundle.needs.declarations import declared_mentions, is_manifest
from skillkit.bundle.needs.install_lines import install_mentions
from skillkit.bundle.needs.javascript import javascript_mentions
from skillkit.bundle.needs.layout import SkillLayout, is_sample
from skillkit.bundle.needs.markdown import markdown_mentions
from skillkit.bundle.needs.mention import Mention, Source
from skillkit.bundle.needs.model import Evidence, Kind, Need, Needs
from skillkit.bundle.needs.programs import command_mentions
from skillkit.bundle.needs.python import python_mentions
from skillkit.bundle.needs.requirements import MAX_REQUIREMENTS
from skillkit.bundle.needs.shell import shell_functions, shell_mentions
from skillkit.bundle.needs.specs import parse_spec
from skillkit.bundle.needs.vocabulary import PROJECT_MODULES, is_placeholder
from skillkit.errors import BundleError

_MAX_WARNINGS = 20
_MAX_MENTIONS = 5_000
_SHEBANG = re.compile(r"#! ?(?:\S*/env +(?:-\S+ +)*)?(?:\S*/)?([a-zA-Z]+)")
_INTERPRETERS = {
    ".py": "python",
    ".sh": "sh",
    ".bash": "bash",
    ".rb": "ruby",
    ".pl": "perl",
    ".r": "Rscript",
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), "node"),
}
_READERS: dict[str, Callable[[Source], Iterator[Mention]]] = {
    **dict.fromkeys(("python", "uv"), python_mentions),
    **dict.fromkeys(("sh", "bash", "dash", "zsh"), shell_mentions),
    **dict.fromkeys(("node", "bun", "tsx", "npx"), javascript_mentions),
}


def read_needs(bundle: Bundle) -> Needs:
    return _NeedFinder(bundle, documentation=True).find()


def requested_packages(bundle: Bundle) -> tuple[list[Need], list[str]]:
    """Return the packages that a skill declares, imports or installs, leaving out its examples.

    The second list has what skillkit would not install but another tool may, such as a URL.
    """
    return _NeedFinder(bundle, documentation=False).find_packages()


class _NeedFinder:
    def __init__(self, bundle: Bundle, *, documentation: bool) -> None:
        self._files = bundle.files
        self._reads_documentation = documentation
        self._layout = SkillLayout(file.path for file in bundle.files)
        self._needs: list[Need] = []
        self._warnings: list[str] = []
        self._refused: list[str] = []
        # The first place of each import, for each file.
        self._imports: dict[tuple[str, str, Evidence], int] = {}
        self._sampled: list[str] = []  # The distributions that sample projects declare.
        self._functions: set[str] = set()

    def find(self) -> Needs:
        from skillkit.bundle.needs.merge import merge  # Slow to import, and `add` needs none.

        found = merge(self._read_all())
        warnings = self._warnings[:_MAX_WARNINGS]
        if more := len(self._warnings) - len(warnings):
            warnings.append(f"{more:,} more declarations were refused")
        if len(found) > MAX_REQUIREMENTS:
            warnings.append(
                f"there are more than {MAX_REQUIREMENTS} needs, so the rest are left out"
                "\n  List only the packages that the scripts import."
            )
        return Needs(tuple(found[:MAX_REQUIREMENTS]), tuple(warnings))

    def find_packages(self) -> tuple[list[Need], list[str]]:
        packages = [
            need
            for need in self._read_all()
            if need.kind != "program" and not (need.evidence == "example" and is_sample(need.file))
        ]
        return packages, self._refused

    def _read_all(self) -> list[Need]:
        for file in self._files:
            try:
                self._read(file)
            except BundleError as error:
                self._warnings.append(str(error))
                # With the hash, any change to a file that cannot be read is a new request.
                self._refused.append(f"whatever {file.path} names (sha256:{file.sha256[:32]})")
        return [need for need in (*self._needs, *self._imported()) if not self._is_own(need)]

    def _read(self, file: BundleFile) -> None:
        suffix = PurePosixPath(file.path).suffix.lower()
        if is_manifest(file.path):
            self._read_manifest(file)
        elif suffix in (".md", ".markdown", ".mdx"):
            if self._reads_documentation or is_skill_file(file.path):
                self._read_markdown(file.path, _source_of(file))
        elif (suffix in _INTERPRETERS or not suffix) and not file.path.endswith(".min.js"):
            self._read_script(file.path, _source_of(file), _INTERPRETERS.get(suffix))

    def _read_manifest(self, file: BundleFile) -> None:
        path, source = file.path, _source_of(file)
        if is_sample(path):
            # A sample project's packages are for its copies, but they tell what an import means.
            with suppress(BundleError):
                for mention in declared_mentions(path, source):
                    if need := self._check("python", mention, path, "example"):
                        self._sampled.append(need.name)
            return
        requirements.check_size(path, file.size)
        self._add(declared_mentions(path, source), path, "declared")
        if path.lower().endswith(".json"):
            self._add(
                declarations.package_json_mentions(path, source, "devDependencies"), path, "example"
            )

    def _read_markdown(self, path: str, source: Source) -> None:
        is_main = is_skill_file(path)
        self._add(install_mentions(source), path, "install-line" if is_main else "example")
        if self._reads_documentation:
            self._functions |= shell_functions(source.text)
            self._add(markdown_mentions(source), path, "example")
        if is_main:
            self._add(declared_mentions(path, source), path, "declared")

    def _read_script(self, path: str, source: Source, by_suffix: str | None) -> None:
        shebang = _SHEBANG.match(source.text)
        if not (interpreter := shebang[1] if shebang else by_suffix):
            return
        evidence: Evidence = "example" if is_sample(path) else "script"
        self._add(command_mentions([interpreter], 1), path, evidence)
        read = _READERS.get(by_suffix or interpreter)
        # A shell script names a package only by `python -m` or `uv`, apart from its install lines.
        wants_packages_only = read is shell_mentions and not self._reads_documentation
        if read and (not wants_packages_only or re.search("py|pip|uv", source.text)):
            self._add(read(source), path, evidence)
        # What a script installs with npm goes into the project that it works on.
        advice = (mention for mention in install_mentions(source) if mention.kind != "npm")
        self._add(advice, path, "example")
        if read is shell_mentions:
            self._functions |= shell_functions(source.text)
        elif read is python_mentions:
            self._add(declared_mentions(path, source), path, "declared")

    def _add(self, mentions: Iterable[Mention], path: str, evidence: Evidence) -> None:
        for count, mention in enumerate(mentions):
            if count == _MAX_MENTIONS:
                raise BundleError(
                    f"{path}:{mention.line}: the file has more than {count:,} imports or commands",
                    hint="Declare what the skill needs in requirements.txt or package.json.",
                )
            if mention.kind == "module":
                key = (mention.text, path, evidence)
                self._imports[key] = min(mention.line, self._imports.get(key, mention.line))
            elif need := self._check(mention.kind, mention, path, evidence):
                self._needs.append(need)

    def _check(self, kind: Kind, mention: Mention, path: str, evidence: Evidence) -> Need | None:
        """Return the need, unless it is a placeholder or is unfit for an installer."""
        try:
            name, requirement = parse_spec(kind, mention.text)
        except BundleError as error:
            if evidence == "declared":
                self._warnings.append(f"{path}:{mention.line}: {error}")
                if kind != "program":
                    self._refused.append(f"npm:{mention.text}" if kind == "npm" else mention.text)
            return None
        if evidence != "declared" and (is_placeholder(name) or name in PROJECT_MODULES):
            return None
        return Need(
            kind=kind,
            name=name,
            requirement=requirement,
            evidence=evidence,
            file=path,
            line=mention.line,
            guess=mention.guess,
        )

    def _imported(self) -> Iterator[Need]:
        foreign = [
            each
            for each in self._foreign_imports()
            if each[0].partition(".")[0] not in sys.stdlib_module_names
        ]
        if not foreign:
            return
        from skillkit.bundle.needs import distributions  # Slow to import.

        names = [*(need.name for need in self._needs if need.kind == "python"), *self._sampled]
        named = set(islice(dict.fromkeys(names), MAX_REQUIREMENTS))
        for module, path, evidence, line in foreign:
            if distributions.is_standard(module):
                continue
            found = distributions.find_distribution(module, named)
            # A guess gets installed, so it takes a script to justify one.
            is_doubtful = evidence == "example" or self._layout.has_entry(module.partition(".")[0])
            if found and not (found.guess and is_doubtful):
                mention = Mention("python", found.name, line, found.guess)
                if need := self._check("python", mention, path, evidence):
                    yield need

    def _foreign_imports(self) -> Iterator[tuple[str, str, Evidence, int]]:
        """Yield the imports of code that is not the skill's own."""
        own = {key for key in self._imports if self._layout.has_module(*key[:2])}
        used = {name for module, _, shown in own if shown == "script" for name in module.split(".")}
        for (module, path, evidence), line in self._imports.items():
            if (module, path, evidence) not in own:
                # A module that a script imports is no sample, wherever it is kept.
                is_used = path.endswith(".py") and PurePosixPath(path).stem in used
                yield module, path, "script" if is_used else evidence, line

    def _is_own(self, need: Need) -> bool:
        is_command = need.name in self._functions or self._layout.has_file(need.name)
        return need.kind == "program" and need.evidence != "declared" and is_command


def _source_of(file: BundleFile) -> Source:
    """Read the start of a file. Past the limit, a script is data or generated code."""
    try:
        with file.open() as stream:
            return Source(with_line_feeds(requirements.decode(stream.read(requirements.MAX_BYTES))))
    except OSError as error:
        raise BundleError(f"cannot read {file.path}: {error.strerror}") from error
