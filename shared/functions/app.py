"""What the triggers share: one workspace for the process, and errors that are safe to log."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

lazy from azure.functions import Context

from shared.common.app_settings import CONFIG_SETTING
from shared.common.errors import LakeloadError
from shared.common.redaction import describe_error
from shared.common.run_logging import label
lazy from shared.engine.workspace import Workspace

_invocation: ContextVar[Context | None] = ContextVar("invocation", default=None)


class AppWorkspace:
    """Opens the app's workspace at first use, and shares it between invocations."""

    def __init__(self, app_directory: Path) -> None:
        self._path = app_directory / (os.environ.get(CONFIG_SETTING) or "pipelines.yaml")
        self._workspace: Workspace | None = None
        self._lock = threading.Lock()
        logging.getLogger("lakeload").addFilter(_prepare_for_host)
        for sdk in ("azure.core", "azure.identity"):  # they log every request
            logging.getLogger(sdk).setLevel(logging.WARNING)

    def __call__(self) -> Workspace:
        """Return the workspace. Raises ConfigError for as long as the configuration is wrong."""
        with self._lock:
            self._workspace = self._workspace or Workspace.open(self._path)
            return self._workspace

    @contextmanager
    def invocation(self, context: Context | None = None) -> Iterator[Workspace]:
        """Give a function the workspace, and strip secrets and rows from its errors, which the host logs.

        Without the `context`, it drops the lines that the function's other threads log.
        """
        token = _invocation.set(context)
        try:
            yield self()
        except Exception as error:
            raise LakeloadError(describe_error(error).summary) from None
        finally:
            _invocation.reset(token)


def _prepare_for_host(record: logging.LogRecord) -> bool:
    if context := _invocation.get():
        context.thread_local_storage.invocation_id = context.invocation_id  # type: ignore[attr-defined]
    label(record)
    return True
