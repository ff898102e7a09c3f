"""Writes all that an installation holds to a fixture's folder, as text."""

import base64
import json
import tempfile
from contextlib import closing

from tests.upgrade import identities
from tests.upgrade.database import Database
from tests.upgrade.making.dumps import dump
from tests.upgrade.restoring import END_OF_STATEMENT

_FOLDERS = ("inbox", "lake")
_RUN_FIELDS = ("id", "name", "trigger", "status", "started", "files", "rows", "set_aside", "bad_rows")
_FORMULA_CHANGED = "This release computes {} in a new way. Add its formula to identities.py, beside the old"


def save(installation, release, target):
    database, account = installation.database, installation.account
    statements, generated = dump(database)
    stored = {
        "database": identities.database_identity(database.url),
        "streams": _streams(database) if any("lakeload_streams" in each for each in statements) else {},
        "generated": generated,
        **(_blobs(installation) if account else _files(installation)),
    }
    if stored["streams"]:
        _check_formulas(database, stored)
    texts = {
        "pipelines.yaml": installation.config_path.read_text(),
        "storage.json": _json(stored),
        "database.sql": _sql(statements),
    }
    if account:
        texts |= {"tables.json": _json(_tables(account)), "queues.json": _json(_queues(account))}
    else:
        with closing(Database(f"sqlite:///{installation.directory}/.lakeload/state.db")) as state:
            texts["state.sql"] = _sql(dump(state)[0])
    runs = json.loads(release.command("runs", "--limit", "1000", "--json"))
    ended = [{name: run[name] for name in _RUN_FIELDS} for run in runs if run["finished"]]
    texts["runs.json"] = "[\n" + ",\n".join(map(json.dumps, ended)) + "\n]\n"
    for name, text in texts.items():
        assert f"{tempfile.gettempdir()}/" not in text, f"{name} holds a path of this machine"
    target.mkdir(parents=True)
    for name, text in texts.items():
        (target / name).write_text(text, encoding="utf-8")


def _json(value):
    return json.dumps(value, indent=1) + "\n"


def _sql(statements):
    assert not any(END_OF_STATEMENT in statement for statement in statements)
    return "".join(statement + END_OF_STATEMENT for statement in statements)


def _content(data):
    try:
        return {"text": data.decode("ascii")}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _streams(database):
    rows = database.select("SELECT stream, description, table_key FROM lakeload_streams")
    return {id: {"source": about.rpartition(" to ")[0], "table_key": key} for id, about, key in rows}


def _check_formulas(database, stored):
    for id, stream in stored["streams"].items():
        if "://" in stream["source"]:
            assert stream["source"].startswith(stored["database"] or "sqlite:///database.db"), stream
            assert id == identities.stream_id(**stream), _FORMULA_CHANGED.format("a stream's id")
    loaded = "SELECT stream, path, etag, version_id, object_id FROM lakeload_files WHERE status = 'loaded'"
    for stream, path, *ids in database.select(loaded):
        if file := stored["files"].get(path := f"inbox/{path}"):
            computed = [file["etag"], identities.version_id(path, file), identities.object_id(stream, file)]
            assert ids == computed, _FORMULA_CHANGED.format(f"the ids of {path}")


def _files(installation):
    directory = installation.directory
    paths = [path for folder in _FOLDERS for path in installation.paths(folder)]
    files = identities.local_identities(directory, paths)
    for path, file in files.items():
        assert file["lineage"], "Set TMPDIR to a file system that keeps a file's time of birth"
        file |= {"modified_ns": (directory / path).stat().st_mtime_ns, **_content(installation.read(path))}
    # An empty folder of a draft shows that its file was published.
    folders = (each for folder in _FOLDERS for each in directory.glob(f"{folder}/**/"))
    return {"folders": sorted(each.relative_to(directory).as_posix() for each in folders), "files": files}


def _blobs(installation):
    service, files, uncommitted = installation.account.blobs, {}, {}
    containers = [container.name for container in service.list_containers()]
    for container in containers:
        committed = installation.paths(container)
        listed = service.get_container_client(container).list_blobs(include=["metadata", "uncommittedblobs"])
        for found in list(listed):
            if (path := f"{container}/{found.name}") in committed:
                files[path] = identities.blob_identity(found.size, found.etag)
                files[path] |= {"metadata": found.metadata or {}, **_content(installation.read(path))}
            else:
                (block,) = installation.blob(path).get_block_list("uncommitted")[1]
                installation.blob(path).commit_block_list([block.id])  # nothing else lets it be read
                uncommitted[path] = {"id": block.id, **_content(installation.read(path))}
    return {"containers": containers, "files": files, "uncommitted": uncommitted}


def _tables(account):
    names = [table.name for table in account.tables.list_tables()]
    return {name: list(map(dict, account.tables.get_table_client(name).list_entities())) for name in names}


def _queues(account):
    queues = {}
    for queue in account.queues.list_queues():
        client = account.queues.get_queue_client(queue.name)
        texts = [message.content for message in client.peek_messages(32)]
        assert len(texts) == client.get_queue_properties().approximate_message_count, "a message is hidden"
        # The second is for whoever reads the fixture.
        queues[queue.name] = [{"text": text, "decoded": base64.b64decode(text).decode()} for text in texts]
    return queues
