"""Puts a fixture back: its files or blobs, its database, its control state and its queues."""

import base64
import json
import os
import shutil
from contextlib import closing
from pathlib import Path

from tests.upgrade import clicks, identities
from tests.upgrade.database import Database

RELEASES = Path(__file__).parent / "releases"
END_OF_STATEMENT = ";\n\n"


def restore(fixture, installation):
    shutil.copy(fixture / "pipelines.yaml", installation.config_path)
    stored = json.loads((fixture / "storage.json").read_bytes())
    files = (_restore_blobs if installation.account else _restore_files)(installation, stored)
    translate = identities.translator(stored, files, installation.database.url)

    def text(name):
        return translate((fixture / name).read_text(encoding="utf-8"))

    def statements(name):
        return filter(None, text(name).split(END_OF_STATEMENT))

    installation.database.execute(*statements("database.sql"))
    for table in stored["generated"]:
        installation.database.insert(table, *clicks.ROWS)
    if account := installation.account:
        _restore_tables(account, json.loads(text("tables.json")))
        _restore_queues(account, json.loads(text("queues.json")))
    else:
        (installation.directory / ".lakeload").mkdir()
        with closing(Database(f"sqlite:///{installation.directory}/.lakeload/state.db")) as state:
            state.execute(*statements("state.sql"))


def _content(stored):
    return stored["text"].encode() if "text" in stored else base64.b64decode(stored["base64"])


def _restore_files(installation, stored):
    for folder in stored["folders"]:
        (installation.directory / folder).mkdir(parents=True, exist_ok=True)
    for path, file in stored["files"].items():
        (installation.directory / path).write_bytes(_content(file))
        os.utime(installation.directory / path, ns=(file["modified_ns"],) * 2)
    return identities.local_identities(installation.directory, list(stored["files"]))


def _restore_blobs(installation, stored):
    for container in stored["containers"]:
        installation.account.blobs.create_container(container)
    files = {}
    for path, file in stored["files"].items():
        answer = installation.blob(path).upload_blob(_content(file), metadata=file["metadata"])
        files[path] = identities.blob_identity(file["size"], answer["etag"])
    for path, block in stored["uncommitted"].items():
        installation.blob(path).stage_block(block["id"], _content(block))
    return files


def _restore_tables(account, tables):
    for name, entities in tables.items():
        table = account.tables.create_table(name)
        for entity in entities:
            table.create_entity(entity)


def _restore_queues(account, queues):
    for name, messages in queues.items():
        queue = account.queues.create_queue(name)
        for message in messages:
            queue.send_message(message["text"], time_to_live=-1)
