"""Fails if a crate of the host depends on one that it must not know, or lacks one that it must stand on.

Only normal dependencies count, on every platform and with every feature. What `std` offers is beyond this check, so it
cannot show that a crate reads no clock or file. Run it from anywhere, with a workspace's Cargo.toml, or with none for
the repository's.
"""

import json
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
PREFIX = "cofferdam-internal-"


def ours(*names: str) -> list[str]:
    return [PREFIX + name for name in names]


# Each pattern must match a package of the workspace's graph, so that a rename cannot switch a rule off.
WASMTIME = ["wasmtime", "wasmtime-*"]
TOKIO = ["tokio", "tokio-*"]
DATABASES = ["rusqlite", "libsqlite3-sys", "tokio-postgres", "postgres-*", "redis"]
LEDGER = ours("store") + DATABASES
ROLES = ours("policy", "config")
MODELS = ours("engine", "bert", "agent")
PLUGINS = ours("sandbox") + WASMTIME
FILE_LIBRARIES = ["cap-*", "ignore", "rustix", "tempfile", "walkdir"]

# What a crate must not reach by any chain of dependencies.
NOWHERE_BELOW = {
    "grant": WASMTIME + TOKIO,
    "stage": WASMTIME + LEDGER,
    "policy": WASMTIME + TOKIO + LEDGER + ours("stage", "config"),
    "config": WASMTIME + LEDGER,
    "gate": ours("review"),
}
# What a crate must not depend on itself.
NOT_DIRECTLY = {
    "policy": FILE_LIBRARIES,
    "sandbox": ROLES + LEDGER + MODELS,
    "upstream": ROLES + LEDGER + MODELS + PLUGINS,
    "confine": ROLES + LEDGER + MODELS + PLUGINS,
    "store": PLUGINS,
    "gate": MODELS + DATABASES,
    "package": LEDGER,
    "agent": LEDGER + PLUGINS + ours("stage"),
}
# What a crate must depend on itself.
DIRECTLY = {"review": ours("gate")}


class Graph:
    """The packages of a workspace by their ids, since one name can have several versions."""

    def __init__(self, manifest: Path) -> None:
        command = ["cargo", "metadata", "--locked", "--all-features", "--format-version=1"]
        metadata = json.loads(subprocess.check_output([*command, f"--manifest-path={manifest}"]))
        self.names: dict[str, str] = {package["id"]: package["name"] for package in metadata["packages"]}
        self.members: dict[str, str] = {self.names[member]: member for member in metadata["workspace_members"]}
        self.dependencies: dict[str, list[str]] = {
            node["id"]: [edge["pkg"] for edge in node["deps"] if any(use["kind"] is None for use in edge["dep_kinds"])]
            for node in metadata["resolve"]["nodes"]
        }

    def matches(self, package: str, patterns: list[str]) -> bool:
        return any(fnmatchcase(self.names[package], pattern) for pattern in patterns)

    def chains_to(self, start: str, patterns: list[str]) -> Iterator[list[str]]:
        """The names along a shortest chain from `start` to each match. No chain goes on past a match."""
        chains, queue = {start: [self.names[start]]}, deque([start])
        while queue:
            user = queue.popleft()
            for used in self.dependencies[user]:
                if used in chains:
                    continue
                chains[used] = [*chains[user], self.names[used]]
                if self.matches(used, patterns):
                    yield chains[used]
                else:
                    queue.append(used)


def missing_crates(graph: Graph) -> Iterator[str]:
    tables = [NOWHERE_BELOW, NOT_DIRECTLY, DIRECTLY]
    named = {name for table in tables for crate, patterns in table.items() for name in ours(crate) + patterns}
    for pattern in sorted(named):
        if not any(graph.matches(package, [pattern]) for package in graph.names):
            yield f"A rule names {pattern}, and the workspace has no such crate."


def broken_rules(graph: Graph) -> Iterator[str]:
    for name, member in sorted(graph.members.items()):
        crate, direct = name.removeprefix(PREFIX), graph.dependencies[member]
        for chain in graph.chains_to(member, NOWHERE_BELOW.get(crate, [])):
            yield f"{name} must not have {chain[-1]} anywhere below it: {' -> '.join(chain)}"
        for used in direct:
            if graph.matches(used, NOT_DIRECTLY.get(crate, [])):
                yield f"{name} must not depend on {graph.names[used]}."
        for needed in DIRECTLY.get(crate, []):
            if not any(graph.matches(used, [needed]) for used in direct):
                yield f"{name} must depend on {needed}."


def main() -> int:
    graph = Graph(Path(sys.argv[1]) if sys.argv[1:] else REPOSITORY / "Cargo.toml")
    faults = [*missing_crates(graph), *broken_rules(graph)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
