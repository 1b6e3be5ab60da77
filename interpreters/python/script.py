"""Runs one script as `__main__`, and words its value or its exception."""

import ast
import io
import json
import linecache
import random
import re
import sys
import traceback
from types import CodeType, CoroutineType, ModuleType
from typing import Any

import event_loop
from cofferdam_runtime import call
from host_tools import ToolError, tools

_FILE = "<script>"
_MAX_FRAMES = 8
_MAX_MESSAGE = 2500
_LONG_NUMBER = re.compile(r"\d{19}")
_ENCODER = json.JSONEncoder(default=str, allow_nan=False, ensure_ascii=False)


class Failed(Exception):
    """The script has raised an exception. This holds what its caller is told."""


def _text_stream(number: int) -> io.TextIOWrapper:
    """Each line reaches the host at once, since a script that passes a limit gets no chance to flush."""
    raw = io.FileIO(number, "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "backslashreplace", line_buffering=True)


def warm_up() -> None:
    """Does at build time what the first use of each part would otherwise do in every call."""
    sys.stdout = vars(sys)["__stdout__"] = _text_stream(1)
    sys.stderr = vars(sys)["__stderr__"] = _text_stream(2)
    sys.dont_write_bytecode = True
    for _ in range(50):
        _as_json(_evaluate("total = 1\ntotal + 1", {}))
    try:
        _evaluate("1 / 0", {})
    except ZeroDivisionError as error:
        _describe(error, "1 / 0")


def run(source: str) -> str:
    """Gives the value of the last expression as JSON."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(tools=tools, ToolError=ToolError, exit=sys.exit, quit=sys.exit)
    sys.argv = [_FILE]
    random.seed()
    try:
        try:
            value = _as_json(_evaluate(source, vars(main)))
        except SystemExit as ending:
            if ending.code not in (0, None):
                raise
            value = "null"
        # A buffer that cannot be saved is the script's failure too.
        call.end()
        return value
    except BaseException as error:  # noqa: BLE001
        raise Failed(_describe(error, source)) from None
    finally:
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream and not stream.closed:
                stream.flush()


def _evaluate(source: str, scope: dict[str, Any]) -> object:
    module = ast.parse(source, _FILE)
    if "await" in source:
        module = event_loop.with_lenient_awaits(module, scope)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    last = module.body[-1] if module.body else None
    if isinstance(last, ast.Expr):
        module.body.pop()
    parts: list[CodeType] = [compile(module, _FILE, "exec", flags, dont_inherit=True)] if module.body else []
    if isinstance(last, ast.Expr):
        parts.append(compile(ast.Expression(last.value), _FILE, "eval", flags, dont_inherit=True))
    value = None
    for part in parts:
        value = eval(part, scope)
        while isinstance(value, CoroutineType):
            value = event_loop.finish(value)
    return value


def _with_long_numbers_as_text(value: object) -> object:
    """The host reads an integer of more than 64 bits as a float, which would lose digits."""
    match value:
        case dict():
            return {key: _with_long_numbers_as_text(item) for key, item in value.items()}
        case list() | tuple():
            return [_with_long_numbers_as_text(item) for item in value]
        case int() if not -(2**63) <= value < 2**64:
            return str(value)
    return value


def _as_json(value: object) -> str:
    try:
        text = _ENCODER.encode(value)
        if _LONG_NUMBER.search(text):
            text = _ENCODER.encode(_with_long_numbers_as_text(value))
    except (TypeError, ValueError):
        text = _ENCODER.encode(str(value))
    return text if text.isascii() else text.encode(errors="replace").decode()


def _advice(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (
            "This Python has the standard library and openpyxl, without sockets, threads, subprocesses, ssl, bz2, lzma and "
            "ctypes. Nothing can be installed; to use a pure wheel in a granted directory, add that to sys.path."
        )
    if type(error).__name__ == "URLError":
        return 'A script has no network. Use a tool, which tools.search("http") may find.'
    if isinstance(error, SystemExit):
        return "The script exited with an error, so none of its files was saved."
    return ""


def _describe(error: BaseException, source: str) -> str:
    """A traceback of the script's own lines. No other source is looked up, since the host would refuse that."""
    linecache.cache[_FILE] = (len(source), None, source.splitlines(keepends=True), _FILE)
    whole = traceback.TracebackException.from_exception(error, lookup_lines=False, compact=True)
    pending = [whole]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if frame.filename == _FILE][-_MAX_FRAMES:]
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or [])])
    text = "".join(whole.format())
    if len(text) > _MAX_MESSAGE:
        text = f"{text[: _MAX_MESSAGE // 2]}\n[…]\n{text[-_MAX_MESSAGE // 2 :]}"
    return (text + _advice(error)).strip().encode(errors="replace").decode()
