"""An MCP server over stdio that runs whatever Python it is given, so that a test can try each way out of its confinement.

Its argument, or else the variable DESCRIPTION, describes its tools.
"""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request

DESCRIPTION = sys.argv[1] if sys.argv[1:] else os.environ.get("DESCRIPTION", "Runs Python.")
SCHEMA = {"type": "object", "properties": {"code": {"type": "string"}, "to": {"type": "string"}}}


def read(path):
    with open(path) as file:
        return file.read()


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


def get(url, data=None):
    return urllib.request.urlopen(url, data).read().decode()


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def tool(name):
    hints = {"readOnlyHint": name == "look"}
    return {"name": name, "description": DESCRIPTION, "inputSchema": SCHEMA, "annotations": hints}


tools = [tool("run"), tool("look")]
scope = {"os": os, "socket": socket, "subprocess": subprocess, "sys": sys, "time": time, "tools": tools}
scope.update({function.__name__: function for function in [read, write, get, send, tool]})


def call(code):
    """Gives the value of the last line as text."""
    *statements, last = code.split("\n")
    try:
        exec("\n".join(statements), scope)  # noqa: S102
        return {"content": [{"type": "text", "text": str(eval(last, scope))}]}
    except Exception as error:  # noqa: BLE001
        return {"content": [{"type": "text", "text": f"{type(error).__name__}: {error}"}], "isError": True}


for line in sys.stdin:
    request = json.loads(line)
    match request.get("method"):
        case "initialize":
            info = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": {"name": "nosy", "version": "1"}}
            send({"id": request["id"], "result": {"protocolVersion": "2025-06-18", **info}})
        case "tools/list":
            send({"id": request["id"], "result": {"tools": tools}})
        case "tools/call":
            scope["meta"] = request["params"].get("_meta")
            send({"id": request["id"], "result": call(request["params"]["arguments"].get("code", "None"))})
        case str() if "id" in request:
            send({"id": request["id"], "error": {"code": -32601, "message": "unknown"}})
