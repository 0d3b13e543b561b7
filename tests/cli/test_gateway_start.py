"""What `skillkit gateway` says of its settings. No gateway starts, so no upstream is asked."""

import pytest

from skillkit.cli.gateway import _describe
from skillkit.config import Endpoint
from skillkit.gateway.settings import GatewaySettings


@pytest.mark.parametrize(
    ("endpoint", "warned"),
    [
        (Endpoint(), True),
        (Endpoint(api_key="a-key"), False),
        (Endpoint(base_url="http://127.0.0.1:9/v1"), False),
    ],
)
def test_it_warns_only_if_no_model_is_configured(endpoint, warned, tmp_path, capsys):
    _describe(GatewaySettings(data_dir=tmp_path, endpoint=endpoint), "bubblewrap")
    assert ("no model is configured" in capsys.readouterr().err) == warned
