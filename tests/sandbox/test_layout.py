from pathlib import Path

import pytest

from skillkit.errors import SandboxError
from skillkit.sandbox import SandboxSpec
from skillkit.sandbox.layout import plan_mounts


@pytest.mark.skipif(Path("/tmp").is_symlink(), reason="the host's /tmp has another real path")
def test_the_hosts_tmp_cannot_replace_the_containers(tmp_path):
    with pytest.raises(SandboxError, match="the container uses that path itself"):
        plan_mounts(SandboxSpec(workspace=tmp_path, writable=[Path("/tmp")]))
