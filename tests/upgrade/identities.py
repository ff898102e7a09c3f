"""Rewrites the stored ids that depend on the machine, as though the release had run on this one.

An inode, a time of birth, a blob's ETag and a server's port cannot be restored. The formulas here are a
frozen copy of the releases', and must never call `shared`: if today's code computes an id differently, it
then misses the stored one, as it would for a user. The maker checks them against what a release stored.
"""

import re
import subprocess
from urllib.parse import urlsplit

import xxhash

_PORTS = {"postgresql": 5432, "mysql": 3306, "mssql": 1433}
_LOADS_OF_A_FILE = 4  # more than any file in a fixture has had


def _joined(parts):
    return "\0".join(map(str, parts)).encode()


def _number_hash(*parts):
    return xxhash.xxh3_64_intdigest(_joined(parts)) >> 1


def database_identity(url):
    """None for SQLite, which is known by its path below the configuration."""
    parts = urlsplit(url)
    if parts.scheme == "sqlite":
        return None
    is_local = parts.hostname in ("127.0.0.1", "::1") and parts.scheme != "mssql"
    host = "localhost" if is_local else parts.hostname
    return f"{parts.scheme}://{host}:{parts.port or _PORTS[parts.scheme]}{parts.path}"


def stream_id(source, table_key):
    return xxhash.xxh3_128_hexdigest(_joined([source, table_key, ""]))


def version_id(path, file):
    """`path` begins with the connection's folder or container."""
    return _number_hash(path.partition("/")[2], file["etag"])


def object_id(stream, file):
    if file["lineage"]:
        return _number_hash(stream, file["lineage"])
    return _number_hash(stream, file["etag"].partition("/")[0], file["size"])


def local_identities(directory, paths):
    """The size, ETag and lineage of each file, by its path."""
    if not paths:
        return {}
    # os.stat has no time of birth on Linux.
    births = subprocess.check_output(["stat", "--format=%.9W", *paths], cwd=directory, text=True).split()
    found = {}
    for path, birth in zip(paths, births, strict=True):
        status, birth = (directory / path).stat(), birth.replace(",", ".")
        found[path] = {
            "size": status.st_size,
            "etag": f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}/{status.st_ctime_ns}",
            "lineage": f"{status.st_ino} {birth}" if birth[0] in "123456789" else None,
        }
    return found


def blob_identity(size, etag):
    return {"size": size, "etag": etag.strip('"'), "lineage": None}


def translator(stored, files, database_url):
    """A function from stored text to that text with the ids of these `files` and this database."""
    changes = {}
    for path, new in files.items():
        changes |= _file_changes(path, stored["files"][path], new, stored["streams"])
    if old := stored["database"]:
        changes[old] = new = database_identity(database_url)
        for id, stream in stored["streams"].items():
            if stream["source"].startswith(old):
                changes[id] = stream_id(new + stream["source"].removeprefix(old), stream["table_key"])
    if not changes:
        return lambda text: text
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, changes))})(?!\w)")
    return lambda text: pattern.sub(lambda found: changes[found[0]], text)


def _file_changes(path, old, new, streams):
    changes = {old["etag"]: new["etag"], version_id(path, old): version_id(path, new)}
    if old["lineage"] and new["lineage"]:
        for space in (" ", "~20"):  # the second is in a control record's key
            changes[old["lineage"].replace(" ", space)] = new["lineage"].replace(" ", space)
    for stream in streams:
        # A file's first load has its object id, and each later one the hash of the id before.
        before, after = object_id(stream, old), object_id(stream, new)
        for _ in range(_LOADS_OF_A_FILE):
            changes[before] = after
            before, after = _number_hash(before), _number_hash(after)
    return {str(before): str(after) for before, after in changes.items()}
