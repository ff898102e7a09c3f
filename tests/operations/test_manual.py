import re
import shlex
from pathlib import Path

import pytest
import typer

from shared.cli.main import app
from shared.common import run_logging
from shared.control.runs import RunStatus
from shared.engine.audit import Fault
from shared.operations.explain import Verdict
from shared.operations.status import Health

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE, OPERATING = ((DOCS / name).read_text(encoding="utf-8") for name in ("commands.md", "operating.md"))
SECTIONS = dict(re.findall(r"^### (\w+)\n(.*?)(?=^##|\Z)", REFERENCE, re.MULTILINE | re.DOTALL))
COMMANDS = typer.main.get_command(app).commands


def options(command):
    names = {name for each in COMMANDS[command].params for name in (*each.opts, *each.secondary_opts)}
    return {name for name in names if name.startswith("--")} - {"--config", "--json"}


def test_each_command_has_a_section_and_each_section_a_command():
    assert SECTIONS.keys() == COMMANDS.keys()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_section_has_just_its_options(command):
    assert set(re.findall(r"`(--[a-z-]+)", SECTIONS[command])) == options(command)


def test_each_example_is_a_command_that_parses():
    examples = re.findall(r"(?:^|`)lakeload ([^`\n]+)", OPERATING, re.MULTILINE)
    assert len(examples) > 10
    for example in examples:
        command, *arguments = shlex.split(example)
        COMMANDS[command].make_context(command, arguments)


def test_each_verdict_difference_health_status_and_marker_is_described():
    markers = [value for value in vars(run_logging).values() if str(value).startswith("LAKELOAD_")]
    assert [each for each in Verdict if f"`{each}`" not in REFERENCE] == []
    assert [each for each in Fault if f"`{each}`" not in (DOCS / "verify.md").read_text("utf-8")] == []
    assert [each for each in (*Health, *RunStatus, *markers) if f"`{each}`" not in OPERATING] == []
