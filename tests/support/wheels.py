"""A folder of wheels that stands in for the package index, so that no test needs the network."""

import zipfile
from importlib.metadata import distribution

import pytest

pytest_plugins = ["tests.support.indexes"]


def write_wheel(folder, name, version="1.0", *, files=None, requires=(), tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"]
    contents = {
        f"{info}/METADATA": "".join(metadata + [f"Requires-Dist: {each}\n" for each in requires]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **(files or {f"{name}.py": f"VERSION = {version!r}\n"}),
    }
    record = "".join(f"{path},,\n" for path in [*contents, f"{info}/RECORD"])
    wheel = folder / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, content in {**contents, f"{info}/RECORD": record}.items():
            archive.writestr(path, content)
    return wheel


def repack(folder, name):
    """Make a wheel of a pure-Python package that is installed here."""
    installed = distribution(name)
    files = {str(path): path.read_binary() for path in installed.files if path.suffix == ".py"}
    write_wheel(folder, name, installed.version, files=files, requires=installed.requires or ())


@pytest.fixture
def wheels(package_settings, tmp_path_factory, monkeypatch):
    """The only place where this test's installs can find packages."""
    folder = tmp_path_factory.mktemp("wheels")
    settings = folder / "uv.toml"
    settings.write_text(f'no-index = true\noffline = true\nfind-links = ["{folder}"]\n')
    monkeypatch.setenv("UV_CONFIG_FILE", str(settings))
    return folder
