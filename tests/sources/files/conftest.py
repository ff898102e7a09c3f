import pytest

from shared.sources.files import contents
from tests.sources.files.any_sink import AnySink


@pytest.fixture(params=["table", "lake"])
def site(request, tmp_path, sqlite_url):
    with AnySink(tmp_path, sqlite_url) as made:
        made.to_table = request.param == "table"
        made.set_up()
        yield made


@pytest.fixture(params=["table", "lake"])
def blobs(request, tmp_path, sqlite_url, container, azurite):
    with AnySink(tmp_path, sqlite_url, container, azurite) as made:
        made.to_table = request.param == "table"
        made.set_up()
        yield made


@pytest.fixture(params=["small", "streaming"])
def any_size(request, monkeypatch):
    if request.param == "streaming":
        monkeypatch.setattr(contents, "SMALL_FILE", 0)
