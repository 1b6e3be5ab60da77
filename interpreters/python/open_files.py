"""Keeps track of the files that a script has open for writing, so that a tool sees all that it has written."""

import builtins
import contextlib
import functools
import io
import weakref
from typing import IO, Any

_written: weakref.WeakSet[IO[Any]] = weakref.WeakSet()


def flush() -> None:
    for file in list(_written):
        # It may have been closed, or detached from its stream.
        with contextlib.suppress(ValueError):
            file.flush()


def install() -> None:
    plain = builtins.open

    @functools.wraps(plain)
    def tracked(*arguments: Any, **options: Any) -> IO[Any]:
        file: IO[Any] = plain(*arguments, **options)
        if file.writable():
            _written.add(file)
        return file

    # A class may keep `open` as an attribute, where a plain function would become a method.
    vars(builtins)["open"] = vars(io)["open"] = staticmethod(tracked)
