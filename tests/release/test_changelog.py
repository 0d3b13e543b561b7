import pytest

from skillkit.bundle import Bundle, BundleFile
from skillkit.release.changelog import changelog_section

CHANGELOG = """\
# Changelog
## [Unreleased]
- Soon.
## [1.2.0-rc.1]
- A preview.
# [1.2.0] - 2025-06-01
### Added
```sh
# 1.1.1
```
## v1.1.1 (2025-05-01)
- A fix.

Version 1.1
-----------
- The first.

[1.2.0]: https://example.com/compare
"""


@pytest.mark.parametrize(
    ("label", "section"),
    [
        ("1.2.0", "### Added\n```sh\n# 1.1.1\n```"),
        ("1.1.1", "- A fix."),
        ("1.1.0", "- The first."),
        ("1.0.0", None),
    ],
)
def test_finds_the_section_of_a_version(label, section):
    saved_on_windows = CHANGELOG.replace("\n", "\r\n").encode("utf-8-sig")
    bundle = Bundle((BundleFile.from_bytes("Changelog.md", saved_on_windows),))
    assert changelog_section(bundle, label) == section
