"""`tools` and `ToolError`, which every script starts with."""

import collections
import datetime
import decimal
import functools
import json
import os
import sys
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import open_files
from componentize_py_types import Err
from wit_world.imports import children


class ToolError(Exception):
    """A call has not ended with `ok`."""

    __module__ = "builtins"

    def __init__(self, tool: str, status: str, reason: str, message: str) -> None:
        super().__init__(f"{tool}: {status} ({reason}): {message}")
        self.tool, self.status, self.reason, self.message = tool, status, reason, message


def _as_argument(value: object) -> str:
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (decimal.Decimal, os.PathLike, uuid.UUID)):
        return str(value)
    raise TypeError(f"a tool's arguments are JSON, which has no form for {type(value).__name__}")


_ENCODER = json.JSONEncoder(default=_as_argument, allow_nan=False)


class Tools:
    """Each tool is a method that takes its arguments by name, or in one dict."""

    ToolError = ToolError

    def call(self, tool: str, arguments: Mapping[str, object] | None = None, /, **named: object) -> Any:
        if not isinstance(arguments, Mapping | None):
            raise TypeError(f"{tool} takes its arguments by name; tools.search({tool!r}) shows them")
        open_files.flush()
        try:
            return json.loads(children.call(tool, _ENCODER.encode({**(arguments or {}), **named})))
        except Err as error:
            failure = error.value
        raise ToolError(tool, failure.status, failure.reason, failure.message)

    def search(self, words: str = "") -> Any:
        """The tools that have all of the words, or else those that have any, with the most first."""
        if found := json.loads(children.search(words)):
            return found
        hits = [tool for word in words.split() if len(word) > 2 for tool in json.loads(children.search(word))]
        by_name = {tool["name"]: tool for tool in hits}
        return [by_name[name] for name, _ in collections.Counter(tool["name"] for tool in hits).most_common()]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self.call, name)

    def __dir__(self) -> list[str]:
        return ["call", "search", *(tool["name"] for tool in self.search())]

    def __repr__(self) -> str:
        return "<tools: tools.search() lists them>"


tools: Any = Tools()
# Models also write `import tools`.
sys.modules["tools"] = tools
