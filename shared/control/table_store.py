"""The control store in Azure Table Storage."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError, ResourceExistsError, ResourceNotFoundError
from azure.data.tables import TableEntity, UpdateMode

from shared.common.errors import LostRace
from shared.control.store import ABSENT, Row, Store
from shared.storage.accounts import StorageAccount
from shared.storage.errors import error_code, storage_errors

_CHUNK = 30_000  # characters; a property holds 32,768
_STAMPS_KEPT = 16
_SUPERSEDED = "superseded"  # the version of a write that another has already followed


class TableStore(Store):
    """Keeps the control state in a table of Azure Table Storage.

    Each write leaves a random stamp, and keeps the last few before it. When the client repeats a request
    whose answer was lost, the write collides with itself, and the stamp tells that from a lost race.

    A version is those stamps, a space, and the ETag.
    """

    def __init__(self, account: StorageAccount, table: str = "lakeload") -> None:
        self._table = account.table_service().get_table_client(table)
        self._name = f"{account.name}/{table}"

    def _get(self, partition: str, key: str) -> tuple[str, str] | None:
        with self._errors(), suppress(ResourceNotFoundError):
            return _unpacked(self._table.get_entity(partition, key))
        return None

    def _scan(self, partition: str, lowest: str, below: str, page: int) -> Iterator[tuple[str, str]]:
        # Encoded keys hold no quotes.
        query = f"PartitionKey eq '{partition}' and RowKey ge '{lowest or '!'}' and RowKey lt '{below}'"
        with self._errors(), suppress(ResourceNotFoundError):  # no table yet
            yield from map(_unpacked, self._table.query_entities(query, results_per_page=page))

    def _commit(self, partition: str, rows: Sequence[Row]) -> str:
        stamp = secrets.token_hex(6)
        if all(row.version != _SUPERSEDED for row in rows):
            operations = [_operation(partition, row, stamp) for row in rows]
            with self._errors():
                try:
                    answer = self._send_creating_table(operations)
                    return f"{operations[0][1].get('Stamps')} {answer.get('etag')}"
                except HttpResponseError as error:
                    if not _is_collision(error):
                        raise
            if found := self._get(partition, rows[0].key):
                stamps = found[1].partition(" ")[0].split(",")
                if stamp in stamps:
                    return found[1] if stamps[0] == stamp else _SUPERSEDED
        raise LostRace(f"Another worker changed the control record {rows[0].key}")

    def _delete(self, partition: str, key: str, version: str | None) -> None:
        if version in (ABSENT, _SUPERSEDED):
            if self._get(partition, key) is None:
                return None
        else:
            with self._errors():
                try:
                    return self._table.delete_entity(partition, key, **_condition(version))
                except HttpResponseError as error:
                    if not _is_collision(error):
                        raise
        raise LostRace(f"Another worker changed the control record {key}")

    def _send_creating_table(self, operations: Sequence[Any]) -> Mapping[str, Any]:
        try:
            return self._send(operations)
        except HttpResponseError as error:
            if error_code(error) != "TableNotFound":
                raise
        with suppress(ResourceExistsError):
            self._table.create_table()
        return self._send(operations)

    def _send(self, operations: Sequence[Any]) -> Mapping[str, Any]:
        action, entity, options = operations[0]
        if len(operations) > 1 or action == "delete":  # alone, a delete would pass over a missing entity
            return self._table.submit_transaction(operations)[0]
        return getattr(self._table, f"{action}_entity")(entity, **options)

    def _errors(self) -> AbstractContextManager[None]:
        return storage_errors(f"use the control state in the table {self._name}")


def _operation(partition: str, row: Row, stamp: str) -> tuple[str, dict[str, str], dict[str, Any]]:
    entity = {"PartitionKey": partition, "RowKey": row.key}
    if row.body is None:
        return "delete", entity, _condition(row.version)
    for number, start in enumerate(range(0, len(row.body), _CHUNK)):
        entity[f"Body{number:02}"] = row.body[start : start + _CHUNK]
    entity["Stamps"] = stamp
    if row.version is None:
        return "upsert", entity, {"mode": UpdateMode.REPLACE}
    if row.version == ABSENT:
        return "create", entity, {}
    entity["Stamps"] = ",".join([stamp, *row.version.partition(" ")[0].split(",")][:_STAMPS_KEPT])
    return "update", entity, {"mode": UpdateMode.REPLACE, **_condition(row.version)}


def _condition(version: str | None) -> dict[str, Any]:
    if version is None:
        return {}
    return {"etag": version.partition(" ")[2], "match_condition": MatchConditions.IfNotModified}


def _unpacked(entity: TableEntity) -> tuple[str, str]:
    body = "".join(entity[name] for name in sorted(entity) if name.startswith("Body"))
    return body, f"{entity['Stamps']} {entity.metadata['etag']}"


def _is_collision(error: HttpResponseError) -> bool:
    return error.status_code in (404, 409, 412) and not error_code(error).startswith("Table")
