import pytest

from tests.compatibility.stored.sample import SAMPLES, Sample


@pytest.fixture(params=sorted(SAMPLES.glob("[0-9]*")), ids=lambda folder: folder.name)
def sample(request):
    """Each release's samples in turn."""
    return Sample(request.param)


@pytest.fixture
def home(sample, skillkit_home):
    return sample.unpack("home", skillkit_home)


@pytest.fixture
def project(sample, home, tmp_path):
    """In the folder where `skillkit` runs."""
    return sample.unpack("project", tmp_path)


@pytest.fixture
def gateway_data(sample, tmp_path):
    """For `running_gateway(tmp_path)`."""
    return sample.unpack_gateway(tmp_path / "data")
