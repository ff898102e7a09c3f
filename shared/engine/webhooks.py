"""The on_failure webhook. A failure is told once, however many runs meet it, until it is cured."""

import html
import json
import logging
from datetime import timedelta
from typing import Any

from shared.common.errors import LakeloadError, TransientError
from shared.common.identifiers import new_id, text_hash, timestamp
from shared.common.redaction import describe_error, redact
from shared.config.runnable import Webhook
from shared.config.settings import resolve_settings
from shared.control.runs import Run, RunStatus
from shared.control.store import Value
from shared.engine.workspace import Workspace
lazy from shared.common.http_client import call

log = logging.getLogger("lakeload")

_PARTITION = "notices"
_MOST_TEXT = 2800  # characters; a block in Slack holds 3,000


def notify(workspace: Workspace, run: Run, *, whole: bool = True) -> None:
    """Report an ended run's new failures, once. A run that is not `whole` looked at some files only."""
    own = workspace.config.startable.get(run.name)
    # A step's failure is told by its sequence, unless its pipeline has a webhook of its own.
    webhook = (own and own.on_failure) if run.parent else _webhook(workspace, run.name)
    if not (webhook and run.finished) or run.status is RunStatus.CANCELLED:
        return
    failures, ended = _failures(run), timestamp(run.finished)
    steps = workspace.runs.children(run.id) if run.kind == "sequence" else []
    cured = {text_hash("step", step.name) for step in steps if step.status is RunStatus.SUCCEEDED}
    saw_all = whole and run.status in (RunStatus.SUCCEEDED, RunStatus.PARTIAL)

    def note(stored: Value | None) -> Value | None:
        known = stored or {"at": "", "told": [], "owed": None}
        if known["at"] >= ended or not (failures or known["told"]):
            return None
        new_failures = [facts for subject, facts in failures.items() if subject not in known["told"]]
        standing = failures.keys() | (set() if saw_all else set(known["told"]) - cured)
        return {
            "at": ended,
            "told": sorted(standing),
            "owed": _notice(run, new_failures) if new_failures else known["owed"],
        }

    if (workspace.store.update(_PARTITION, run.name, note) or {}).get("owed"):
        _deliver(workspace, run.name)


def deliver_pending(workspace: Workspace) -> None:
    """Send the messages that a webhook could not take at the time."""
    for found in workspace.store.scan(_PARTITION):
        if found.value["owed"]:
            _deliver(workspace, found.key)


def _deliver(workspace: Workspace, name: str) -> None:
    webhook, store = _webhook(workspace, name), workspace.store
    lease = webhook and workspace.leases.acquire(f"notice {name}", str(new_id()), timedelta(minutes=1))
    if not (webhook and lease):
        return
    with lease:
        if not (found := store.get(_PARTITION, name)) or not (facts := found.value["owed"]):
            return
        settled: Value = {"owed": None}
        try:
            url = resolve_settings(webhook.url, workspace.settings)
            # A crash after this call repeats it. A run is told of once, so its id marks a repeat.
            headers = {"Content-Type": "application/json", "Idempotency-Key": facts["run"]}
            call(url, headers, json.dumps(_body(webhook, facts)).encode())
        except LakeloadError as error:
            log.error("The failure of %s could not be told: %s", name, describe_error(error))
            if isinstance(error, TransientError):
                return
            settled["told"] = []  # so that the next failure tries again, once the address is put right
        store.update(_PARTITION, name, lambda now: now | settled if now and now["owed"] == facts else None)


def _webhook(workspace: Workspace, name: str) -> Webhook | None:
    own = workspace.config.startable.get(name)
    return (own and own.on_failure) or workspace.config.on_failure


def _failures(run: Run) -> dict[str, Value]:
    """By what tells one from another."""
    if run.status is RunStatus.SUCCEEDED:
        return {}
    steps = {
        text_hash("step", it["pipeline"]): it
        | {"error": f"{it['pipeline']}: {it.get('summary', 'it failed')}"}
        for it in run.details.get("failed", [])
    }
    files = {
        text_hash("file", it["path"]): {"error": f"{it['path']} is set aside"}
        for it in run.details.get("set_aside", [])
    }
    return steps or files or {run.status.value: {"error": run.error_summary}}


def _notice(run: Run, new_failures: list[Value]) -> Value:
    """It holds summaries only, since a reason may quote a row."""
    errors = redact("\n".join(each["error"] for each in new_failures))[:_MOST_TEXT]
    return {
        "name": run.name,
        "run": run.id,
        "status": run.status.value,
        "pipeline": new_failures[0].get("pipeline", run.name),
        "step": new_failures[0].get("step", run.step),
        "error": f"{errors}\nFor the whole message: `lakeload status {run.name}`",
        "finished": run.finished and run.finished.isoformat(),
    }


def _body(webhook: Webhook, facts: Value) -> Any:
    """An error may hold a file's name, so it goes only where no markup is read."""
    title = f"lakeload: {facts['name']} ended as {facts['status'].replace('_', ' ')} (run {facts['run']})"
    if webhook.format == "slack":
        texts: list[Value] = [
            {"type": "plain_text", "text": text, "emoji": False} for text in (title, facts["error"])
        ]
        blocks = [{"type": "section", "text": text} for text in texts]
        return {"text": html.escape(title, quote=False), "blocks": blocks}
    if webhook.format == "teams":
        runs = [{"text": title, "weight": "Bolder"}, {"text": facts["error"]}]
        texts = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", **run}]} for run in runs]
        card = {"type": "AdaptiveCard", "version": "1.2", "body": texts}
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        return {"type": "message", "attachments": [attachment]}
    return facts
