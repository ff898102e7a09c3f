"""Loads pipelines.yaml, or reports everything that is wrong with it."""

import os
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from shared.common.errors import ConfigError
from shared.config.conflicts import conflicts
from shared.config.document import Document, Fault
from shared.config.errors import explain, is_name
from shared.config.expected_types import ExpectedTypes
from shared.config.project import Config
from shared.config.references import reference_faults
from shared.config.settings import FROM_FILE
from shared.config.variables import fill_document


def load_config(path: Path, environ: Mapping[str, str] = os.environ) -> Config:
    """Read and check the file. A missing setting stops only the pipelines that use it."""
    expected = ExpectedTypes.of(Config)
    document = Document(path, expected)
    misspelt, stopped = fill_document(document.data, environ)
    faults = [*document.faults, *misspelt, *reference_faults(document.data)]
    try:
        config = Config.model_validate(document.data, context=FROM_FILE)
    except ValidationError as error:
        faults += explain(error, document, expected)
    if not faults:
        faults = [Fault(("pipelines", name, "sink"), why) for _, name, why in conflicts(config, config.loads)]
    if faults:
        raise ConfigError(_report(faults, document))
    config.stopped.update(stopped)
    return config


def _report(faults: list[Fault], document: Document) -> str:
    messages = []
    for fault in faults:
        known = fault.at
        while known not in document.lines:
            known = known[:-1]
        line = fault.line or document.lines[known]
        steps = [
            f"[{key}]" if isinstance(key, int) else f".{key if is_name(key) else '***'}" for key in fault.at
        ]
        parts = [f"{document.path}, line {line}", "".join(steps).removeprefix("."), fault.problem]
        messages.append((line, ": ".join(filter(None, parts))))
    return "\n".join(message for _, message in sorted(set(messages)))
