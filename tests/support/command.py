"""The command line, called in this process."""

import json
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from unittest.mock import patch

import pytest

from shared.cli.main import main
from shared.engine.workspace import Workspace


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def lakeload(*arguments, project=None):
    arguments = [*map(str, arguments), *(["--config", str(project.config_path)] if project else [])]
    opened, real = [], Workspace.open
    with (
        patch.object(Workspace, "open", lambda path: opened.append(real(path)) or opened[-1]),
        redirect_stdout(StringIO()) as out,
        redirect_stderr(StringIO()) as err,
        pytest.raises(SystemExit) as exit,
    ):
        main(arguments)
    for workspace in opened:  # as the end of a process would
        workspace.close()
    return Result(exit.value.code, out.getvalue(), err.getvalue())


def follow(project, message, hint, **placeholders):
    """Runs the command in a message that holds `hint`, with its placeholders filled in."""
    command = next(each for each in re.findall("`lakeload ([^`]+)`", message) if hint in each)
    words = [placeholders.get(word, word) for word in shlex.split(command)]
    asks = words[0] in ("state", "skip", "accept", "backfill", "discard")
    result = lakeload(*words, *["--yes"] * asks, project=project)
    assert result.code == 0, result.out + result.err


def advised(message, option):
    """The option in a message that says what to add to the configuration, as a mapping."""
    return {option: re.search(f"`{option}: ([^`]+)`", message)[1]}
