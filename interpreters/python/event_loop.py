"""`asyncio` with no sockets and no threads.

A tool gives its result at once. Models await that all the same, so a plain value may stand wherever an awaitable does.
"""

import ast
import asyncio
import functools
import inspect
import time
from collections.abc import Callable, Coroutine
from typing import Any

_AWAITABLE = "__awaitable__"


class _Sleeper:
    """Stands for a selector. Only a timer can wake a task here."""

    def select(self, timeout: float | None) -> list[object]:
        if timeout is None:
            raise RuntimeError("every task waits for something that nothing will do")
        if timeout:
            time.sleep(timeout)
        return []


class _Loop(asyncio.BaseEventLoop):
    _selector = _Sleeper()

    def _process_events(self, events: object) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor(self, executor: object, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:  # noqa: BLE001
            future.set_exception(error)
        return future


async def _ready(value: object) -> object:
    return value


def _awaitable(value: object) -> object:
    return value if inspect.isawaitable(value) else _ready(value)


def _lenient(function: Callable[..., Any], places: slice) -> Callable[..., Any]:
    """`function`, which now also takes plain values as the arguments at `places`."""

    @functools.wraps(function)
    def lenient(*arguments: object, **options: object) -> Any:
        given = list(arguments)
        given[places] = map(_awaitable, given[places])
        return function(*given, **options)

    return lenient


class _Awaits(ast.NodeTransformer):
    def visit_Await(self, node: ast.Await) -> ast.Await:
        self.generic_visit(node)
        node.value = ast.copy_location(ast.Call(ast.Name(_AWAITABLE, ast.Load()), [node.value], []), node.value)
        return node


def with_lenient_awaits(module: ast.Module, scope: dict[str, Any]) -> ast.Module:
    scope[_AWAITABLE] = _awaitable
    changed: ast.Module = _Awaits().visit(module)
    return ast.fix_missing_locations(changed)


def finish(coroutine: Coroutine[Any, Any, object]) -> object:
    """Runs a part of a script that awaits at its top level."""
    return _TOP_LEVEL.run_until_complete(coroutine)


_TOP_LEVEL = _Loop()


def install() -> None:
    for module in (asyncio, asyncio.events):
        vars(module)["new_event_loop"] = _Loop
    asyncio.set_event_loop(_TOP_LEVEL)
    vars(asyncio)["gather"] = _lenient(asyncio.gather, slice(None))
    for name in ("create_task", "ensure_future", "run", "shield", "wait_for"):
        vars(asyncio)[name] = _lenient(getattr(asyncio, name), slice(1))
    type.__setattr__(asyncio.TaskGroup, "create_task", _lenient(asyncio.TaskGroup.create_task, slice(1, 2)))
