"""A ledger's entries and changes as rows of lakeload_files and lakeload_history.

The indexed columns keep the names that they were created with, since an upgrade may not alter a table:
`object_id` holds a `content_id`, and `name_id` a `copy_of`. A file that was never read has its
`name_key` in `opening_id`.
"""

import json
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from shared.common.identifiers import text_hash
from shared.common.redaction import redact
from shared.sources.files.entries import Action, Change, Content, Entry, Status
from shared.sources.files.unread_files import name_key
from shared.storage.base import LakeFile

_CONTENT = [name for name in Content.__dataclass_fields__ if name != "content_id"]
_ENTRY = [name for name in Entry.__dataclass_fields__ if name not in ("content", "status", "copy_of")]


def content_of(row: Mapping[str, Any]) -> Content:
    """Read the content of a row of lakeload_files, or of the history's `displaced`."""
    content_id = row["content_id"] if "content_id" in row else row["object_id"]
    return Content(content_id=content_id, **{name: row[name] for name in _CONTENT})


def entry_of(row: Mapping[str, Any]) -> Entry:
    """Read a row of lakeload_files."""
    content = None if row["content_hash"] is None else content_of(row)
    fields = {name: row[name] for name in _ENTRY}
    return Entry(**fields, status=Status(row["status"]), content=content, copy_of=row["name_id"])


def file_row(entry: Entry) -> dict[str, Any]:
    """Give an entry's values in lakeload_files."""
    content = dict(vars(entry.content)) if entry.content else dict.fromkeys(Content.__dataclass_fields__)
    ids = {"object_id": content.pop("content_id"), "name_id": entry.copy_of}
    ids["opening_id"] = name_key(entry) or content["opening_id"]
    seen = {"path": entry.path, "etag": entry.etag, "version_id": entry.version_id}
    reason = entry.reason and redact(entry.reason)
    return {**seen, "status": str(entry.status), "reason": reason, **content, **ids}


def history_row(change: Change) -> dict[str, Any]:
    """Give a change's values in lakeload_history."""
    content = change.after.content if isinstance(change.action, Action) else None
    displaced = change.displaced
    return {
        "load_id": change.load_id,
        "path_hash": text_hash(change.after.path),
        "path": change.after.path,
        "action": str(change.action),
        "reason": change.after.reason and redact(change.after.reason),
        "etag": change.after.etag,
        "content_hash": content and content.content_hash,
        "row_count": change.row_count,
        "bad_rows": change.bad_rows,
        "rows_id": content and content.rows_id,
        "replaced_id": change.replaced and change.replaced.rows_id,
        "displaced": displaced and json.dumps(vars(displaced)),
        "displaced_object_id": displaced and displaced.content_id,
        "displaced_opening_id": displaced and displaced.opening_id,
        "precedence": precedence(change.file),
    }


def precedence(file: LakeFile) -> bytes:
    """Give bytes that sort by modified time and then by path."""
    microseconds = (file.modified - datetime(1, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    return microseconds.to_bytes(8) + file.path.encode("utf-8", "surrogateescape")
