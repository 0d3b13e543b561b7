import pytest

from skillkit.bundle.frontmatter.access import HostPattern, SecretRequest, read_access


def test_reads_the_three_keys():
    access = read_access(
        {
            "skillkit-network": "API.Example.com. *.bücher.de:8443,\n[0:0::1] api.example.com",
            "skillkit-secrets": "TOKEN@API.example.com",
            "skillkit-requires": "team/other@^1",
        }
    )

    assert access.network == ("api.example.com", "*.xn--bcher-kva.de:8443", "[::1]")
    assert access.secrets == (SecretRequest("TOKEN", "api.example.com"),)
    assert list(map(str, access.requires)) == ["team/other@^1"]
    assert access.problems == ()


@pytest.mark.parametrize(
    "entry",
    ["*", "a.*.com", "https://a.com", "a.com/x", "a.com:0", "a.com:70000", "*.10.0.0.1", "10.1"],
)
def test_a_malformed_host_is_a_problem_and_the_rest_are_kept(entry):
    access = read_access({"skillkit-network": f"{entry} good.example"})

    assert access.network == ("good.example",)
    assert [(name, entry in error.message) for name, error in access.problems] == [
        ("skillkit-network", True)
    ]


def test_a_malformed_secret_is_not_quoted():
    ((_, problem),) = read_access({"skillkit-secrets": "TOKEN=hunter2"}).problems

    assert "hunter2" not in problem.message


@pytest.mark.parametrize(
    ("pattern", "host", "port", "expected"),
    [
        ("*.example.com", "a.b.EXAMPLE.com.", 443, True),
        ("*.example.com", "example.com", 443, False),
        ("*.example.com", "badexample.com", 443, False),
        ("*.example.com", ".example.com", 443, False),
        ("*.example.com", "other.test/.example.com", 443, False),
        ("example.com", "a.example.com", 443, False),
        ("example.com:8443", "example.com", 8443, True),
        ("example.com:8443", "example.com", 443, False),
        ("straße.example", "xn--strae-oqa.example", 443, True),
        ("straße.example", "strasse.example", 443, False),
        ("[2001:db8::1]:80", "2001:DB8:0::1", 80, True),
        ("192.0.2.1", "192.0.2.1", 80, True),
        ("192.0.2.1", "192.0.513", 80, False),
    ],
)
def test_matching(pattern, host, port, expected):
    assert HostPattern.parse(pattern).matches(host, port) is expected
