"""Drives `cofferdam mcp`, or the server at a URL, with the official Python SDK, and prints what it saw as JSON."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client


async def main(mode, url=None):
    prompts = []

    async def answer(_context, question):
        prompts.append(question.message)
        if "unwanted" in question.message:
            return types.ElicitResult(action="decline")
        return types.ElicitResult(action="accept", content={"note": "looks right"})

    server = StdioServerParameters(command=os.environ["COFFERDAM"], args=["mcp"], env=dict(os.environ))
    if url:
        http = create_mcp_http_client(headers={"Authorization": f"Bearer {os.environ['TOKEN']}"})
        server = streamable_http_client(url, http_client=http)
    async with Client(server, mode=mode, elicitation_callback=answer) as client:
        tools = (await client.list_tools()).tools
        results = [
            await client.call_tool("files_read", {"path": "docs/a.txt"}),
            await client.call_tool("data_calc", {"expression": "0.1 + 0.2"}),
            await client.call_tool("files_read", {"path": "cofferdam.toml"}),
            await client.call_tool("files_write", {"path": "out/yes.txt", "content": "wanted"}),
            await client.call_tool("files_write", {"path": "out/no.txt", "content": "unwanted"}),
        ]
        seen = {
            "revision": client.protocol_version,
            "tools": [tool.name for tool in tools],
            "results": [result.model_dump(by_alias=True, mode="json") for result in results],
            "prompts": prompts,
        }
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
