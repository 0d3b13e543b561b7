import pytest

from skillkit.sandbox.egress import Secret
from skillkit.sandbox.egress.substitution import SecretSubstitution


@pytest.mark.parametrize(
    "echo",
    [rb"ab+c\u0026d=", rb"ab+c\u0026d\u003d", rb"ab\u002Bc\u0026d="],
    ids=["go", "gson", "dotnet"],
)
def test_a_secret_is_scrubbed_as_common_json_encoders_write_it(echo):
    secrets = SecretSubstitution([Secret("KEY", "localhost", "ab+c&d=")], {"KEY": "placeholder"})
    assert secrets.redactor().redact(b'{"key": "%s"}' % echo) == b'{"key": "placeholder"}'
