import pytest

from skillkit import wire


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("https://git.example:8443/a/b.git", "https://git.example:8443/a/b.git"),
        ("https://git.example:8443/@team/b", "https://git.example:8443/@team/b"),
        ("https://token@git.example/a", "https://git.example/a"),
        ("HTTP://me:p@ss@git.example/a", "HTTP://git.example/a"),
        ("https://me:p/a?ss@git.example/a", "https://git.example/a"),
        ("https://me:p@s/s@git.example/a", "https://git.example/a"),
        ("https://git.example/a?private_token=x#y", "https://git.example/a"),
        ("ssh://git@git.example/a", "ssh://git@git.example/a"),
        ("ssh://git:pass@git.example/a", "ssh://git.example/a"),
        ("git@git.example:a/b", "git@git.example:a/b"),
        ("me:pass@git.example:a/b", "git.example:a/b"),
        ("file:///srv/a@b", "file:///srv/a@b"),
    ],
)
def test_a_repositorys_address_loses_its_credentials_and_nothing_else(given, kept):
    assert wire.Origin(repository=given).repository == kept
