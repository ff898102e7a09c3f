"""The app works from only what is deployed, and what the hook installs."""

import os
import shutil
import subprocess
import sys
import venv
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from infra.hooks import dependencies
from tests.deploy.bicep import ROOT, deploy
from tests.deploy.index_app import index

IMPORT_ALL = """
import importlib, pkgutil, shared
for module in pkgutil.walk_packages(shared.__path__, "shared."):
    importlib.import_module(module.name)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def unignored(directory, *options):
    """azd reads .funcignore by git's rules."""
    return set(run("git", "ls-files", "-z", "--others", *options, cwd=directory).split("\0")) - {""}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return tmp_path_factory.mktemp("checkout")


@pytest.fixture(scope="module")
def package(checkout, tmp_path_factory):
    """Its files are moved out of `checkout`."""
    package = tmp_path_factory.mktemp("package")
    private = [
        "local.settings.json",
        ".azure/dev/.env",
        ".lakeload/state.db",
        "warehouse.db",
        "venv/pyvenv.cfg",
    ]
    for name in [*unignored(ROOT, "--cached", "--exclude-standard"), *private]:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_bytes((ROOT / name).read_bytes() if (ROOT / name).is_file() else b"")
    run("git", "init", "--quiet", cwd=checkout)
    service = yaml.safe_load((ROOT / "azure.yaml").read_bytes())["services"]["app"]
    assert service["remoteBuild"] is False
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run(
        "sh",
        "-c",
        service["hooks"]["prepackage"]["posix"]["run"],
        cwd=checkout,
        env=os.environ | {"PATH": path},
    )
    for name in unignored(checkout, "--exclude-from=.funcignore"):
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).rename(package / name)
        os.utime(package / name, (0, 0))  # as a zip file may change them
    yield package
    shutil.rmtree(package)  # pytest keeps its folders, and this one is large


def test_the_app_is_deployed_and_nothing_else(package, checkout):
    expected = {"function_app.py", "host.json", "pipelines.yaml", "requirements.txt", "shared"}
    assert {each.name for each in package.iterdir()} - {"__pycache__"} == expected | {".python_packages"}
    assert [each for each in (checkout / "shared").rglob("*") if each.is_file()] == []


def test_it_indexes_and_imports_with_its_own_packages_and_bytecode(package, tmp_path):
    venv.create(tmp_path / "worker", with_pip=True, symlinks=True)
    python = str(tmp_path / "worker/bin/python")
    install = [python, "-m", "pip", "install", "--quiet", "--no-deps", "--disable-pip-version-check"]
    run(*install, f"azure-functions-runtime=={version('azure-functions-runtime')}")
    settings = deploy(lake={"containers": [{"name": "lake", "events": "blobTrigger"}]}).settings
    deployed = settings | {"PYTHONPATH": str(package / dependencies.PACKAGES)}
    # Python would write bytecode for whatever it had to compile.
    run(python, "-c", IMPORT_ALL, cwd=package, env=deployed)
    assert [each for each in package.rglob("*.pyc") if each.stat().st_mtime] == []
    functions = index(package, deployed, python)
    assert "blob_arrived_lake" in functions
    assert functions == index(ROOT, settings)


def test_the_packages_are_for_the_python_that_the_app_runs():
    runtime = deploy().app["functionAppConfig"]["runtime"]
    assert tuple(map(int, runtime["version"].split("."))) == dependencies.PYTHON
