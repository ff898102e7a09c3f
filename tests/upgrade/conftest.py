from contextlib import ExitStack

import pytest

from tests.upgrade.installation import empty_installation, own_account
from tests.upgrade.restoring import RELEASES, restore


@pytest.fixture(params=sorted(folder.name for folder in RELEASES.iterdir()))
def release(request):
    """The folder of each release's fixtures in turn."""
    return RELEASES / request.param


@pytest.fixture(scope="module")
def account(tmp_path_factory):
    with own_account(tmp_path_factory.mktemp("azurite")) as made:
        yield made


@pytest.fixture
def restored(release, tmp_path):
    """Gives the installation that a fixture holds."""
    with ExitStack() as stack:

        def restored(name, dialect="sqlite", account=None):
            installation = stack.enter_context(empty_installation(tmp_path, dialect, account))
            restore(release / name, installation)
            return installation

        yield restored
