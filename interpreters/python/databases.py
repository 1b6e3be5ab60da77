"""Makes `sqlite3` work as it does on a machine.

This SQLite cannot lock a file, has no source of randomness, and knows nothing of write-ahead logs.
"""

import functools
import os
import sqlite3
import struct
from typing import Any
from urllib.parse import quote, unquote

_HEADER = b"SQLite format 3\0"
# The two bytes of a database's header that are 2 if it has a write-ahead log.
_MODE = slice(18, 20)
_LOG_HEADER, _FRAME_HEADER = 32, 24
_connect = sqlite3.connect


def _has_log(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            start = file.read(_MODE.stop)
    except FileNotFoundError:
        return False
    return start.startswith(_HEADER) and start[_MODE] == b"\2\2"


def _checksum(data: bytes, order: str, sums: tuple[int, int]) -> tuple[int, int]:
    first, second = sums
    for even, odd in struct.iter_unpack(f"{order}II", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return first, second


def _apply_log(database: bytearray, log: bytes) -> None:
    """Copies in the pages of each whole transaction. The log is valid for as long as its salts and checksums are."""
    magic, _, size = struct.unpack_from(">III", log)
    order = ">" if magic & 1 else "<"
    sums, pages = _checksum(log[:24], order, (0, 0)), {}
    for start in range(_LOG_HEADER, len(log) - _FRAME_HEADER - size + 1, _FRAME_HEADER + size):
        head, page = log[start : start + _FRAME_HEADER], log[start + _FRAME_HEADER : start + _FRAME_HEADER + size]
        sums = _checksum(head[:8] + page, order, sums)
        if head[8:16] != log[16:24] or sums != struct.unpack(">II", head[16:]):
            return
        number, pages_after_commit = struct.unpack(">II", head[:8])
        pages[number] = page
        if pages_after_commit:
            database.resize(pages_after_commit * size)
            for number in [number for number in pages if number <= pages_after_commit]:
                database[(number - 1) * size : number * size] = pages[number]
            pages.clear()


def _open_copy(path: str, *arguments: Any, **options: Any) -> sqlite3.Connection:
    """Another program may have such a database open, and would lose a write that went past its log."""
    with open(path, "rb") as file:
        database = bytearray(file.read())
    try:
        with open(f"{path}-wal", "rb") as file:
            log = file.read()
    except FileNotFoundError:
        log = b""
    if len(log) > _LOG_HEADER:
        _apply_log(database, log)
    database[_MODE] = b"\1\1"
    connection: sqlite3.Connection = _connect(":memory:", *arguments, **options)
    connection.deserialize(database)
    connection.execute("PRAGMA query_only = ON")
    return connection


@functools.wraps(_connect)
def _open(database: str | os.PathLike[str], *arguments: Any, uri: bool = False, **options: Any) -> sqlite3.Connection:
    name = os.fsdecode(database)
    is_uri = uri and name.startswith("file:")
    path = unquote(name.removeprefix("file:").partition("?")[0]) if is_uri else name
    connection: sqlite3.Connection
    if path in ("", ":memory:") or (is_uri and "mode=memory" in name):
        connection = _connect(name or ":memory:", *arguments, uri=uri, **options)
    elif _has_log(path):
        connection = _open_copy(path, *arguments, **options)
    else:
        # A call's files are its own until they are committed, so it needs no lock, which it could not leave anywhere.
        address = name if is_uri else f"file:{quote(name)}"
        connection = _connect(f"{address}{'&' if '?' in address else '?'}nolock=1", *arguments, uri=True, **options)
    connection.execute("PRAGMA temp_store = MEMORY")
    connection.create_function("random", 0, lambda: int.from_bytes(os.urandom(8), signed=True))
    connection.create_function("randomblob", 1, lambda size: os.urandom(max(int(size), 1)))
    return connection


def install() -> None:
    for module in (sqlite3, sqlite3.dbapi2):
        vars(module)["connect"] = _open
