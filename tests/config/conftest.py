import pytest

from shared.common.errors import ConfigError
from shared.config.load import load_config


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, environ=None):
        path = tmp_path / "pipelines.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path.relative_to(tmp_path), environ or {})

    return load


@pytest.fixture
def faults(load):
    """The lines of the error, each without the file's name."""

    def faults(content):
        with pytest.raises(ConfigError) as error:
            load(content)
        lines = str(error.value).splitlines()
        assert all(line.startswith("pipelines.yaml") for line in lines)
        return [line.removeprefix("pipelines.yaml, ") for line in lines]

    return faults
