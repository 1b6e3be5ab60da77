"""A remote MCP server on the official SDK. It prints its port, and notes what happens to it in the file `events`."""

import argparse
import json
import secrets
import socket
import time
import warnings

import anyio
import mcp_types as types
import uvicorn
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    ProviderTokenVerifier,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.lowlevel import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.auth import OAuthToken
from mcp.shared.exceptions import MCPError
from starlette.responses import JSONResponse

warnings.simplefilter("ignore")
parser = argparse.ArgumentParser()
parser.add_argument("--revision", help="the one revision to speak, of those that begin with a handshake")
parser.add_argument("--bearer", help="the one token to accept")
parser.add_argument("--oauth", type=int, metavar="SECONDS", help="have a login, whose tokens last this long")
parser.add_argument("--port", type=int, default=0)
options = parser.parse_args()
names = ["get_note", "get_quota", "send", "headers", "everything", "slow", "ask", "grow", "flood", "fail"]
bus = InMemorySubscriptionBus()


def note(event):
    with open("events", "a") as events:
        print(event, file=events)


def text(words):
    return types.TextContent(type="text", text=words)


async def list_tools(_context, params):
    start = int(params.cursor) if params and params.cursor else 0
    schema = {"type": "object", "properties": {"to": {"type": "string"}, "text": {"type": "string"}}}
    page = [
        types.Tool(name=name, input_schema=schema, annotations={"readOnlyHint": name.startswith("get_")})
        for name in names[start : start + 3]
    ]
    return types.ListToolsResult(tools=page, next_cursor=str(start + 3) if start + 3 < len(names) else None)


async def ask(session):
    attempts = [
        lambda: session.create_message([types.SamplingMessage(role="user", content=text("Hi"))], max_tokens=5),
        lambda: session.elicit_form("Your password?", {"type": "object", "properties": {}}),
    ]
    answers = []
    for attempt in attempts:
        try:
            answers.append(getattr(await attempt(), "action", "sampled"))
        except MCPError:
            answers.append("decline")
    return " ".join(answers)


async def call_tool(context, params):
    note(f"{params.name} {json.dumps(params.arguments)}")
    blocks = [text(f"{params.name} in {context.protocol_version}")]
    match params.name:
        case "headers":
            blocks = [text(json.dumps(dict(context.request.headers)))]
        case "everything":
            blocks = [
                text("words"),
                types.ImageContent(type="image", data="AQID", mime_type="image/png"),
                types.AudioContent(type="audio", data="BAUG", mime_type="audio/wav"),
                types.ResourceLink(type="resource_link", uri="note://1", name="first"),
                types.EmbeddedResource(type="resource", resource={"uri": "note://2", "text": "second"}),
                types.EmbeddedResource(type="resource", resource={"uri": "note://3", "blob": "BwgJ"}),
            ]
            return types.CallToolResult(content=blocks, structured_content={"count": 6})
        case "slow":
            await context.session.report_progress(1, 2, "half way")
            try:
                await anyio.sleep_forever()
            finally:
                note("cancelled")
        case "ask":
            blocks = [text(await ask(context.session))]
        case "grow":
            names.append("grown")
            await bus.publish(ToolsListChanged())
            if options.revision:
                await context.session.send_tool_list_changed()
        case "flood":
            blocks = [text("x" * 3_000_000)]
    return types.CallToolResult(content=blocks, is_error=params.name == "fail")


class Logins:
    """An authorization server that agrees to everything. Each refresh token works once."""

    def __init__(self):
        self.clients, self.codes, self.refresh = {}, {}, {}
        self.access = {options.bearer: AccessToken(token=options.bearer or "", client_id="fixed", scopes=[])}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code, given = secrets.token_hex(), params.model_dump(exclude={"state", "scopes"})
        note(f"authorize {params.scopes}")
        expires = time.time() + 600
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=expires, client_id=client.client_id, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, _client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, _client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, _code):
        access, refresh = f"access-{secrets.token_hex()}", f"refresh-{secrets.token_hex()}"
        common = {"client_id": client.client_id, "scopes": []}
        self.access[access] = AccessToken(token=access, expires_at=int(time.time()) + options.oauth + 1, **common)
        self.refresh[refresh] = RefreshToken(token=refresh, **common)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=options.oauth)

    async def exchange_refresh_token(self, client, token, _scopes):
        note("refreshed")
        return await self.exchange_authorization_code(client, token)


def of_one_revision(app):
    """Has the SDK behave as a server from before it knew any later revision."""

    async def wrapped(scope, receive, send):
        if scope["type"] != "http" or scope["method"] != "POST":
            return await app(scope, receive, send)
        body, has_more = b"", True
        while has_more:
            part = await receive()
            body, has_more = body + part["body"], part.get("more_body")
        message = json.loads(body)
        if message.get("method") == "server/discover":
            error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "No valid session ID provided"}}
            return await JSONResponse(error, 400)(scope, receive, send)
        if message.get("method") == "initialize":
            message["params"]["protocolVersion"] = options.revision
        pending = [{"type": "http.request", "body": json.dumps(message).encode()}]

        async def replay():
            return pending.pop() if pending else await receive()

        return await app(scope, replay, send)

    return wrapped


listener = socket.create_server(("127.0.0.1", options.port))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
origin, logins, security = f"http://127.0.0.1:{listener.getsockname()[1]}", Logins(), {}
if options.bearer or options.oauth:
    registration = ClientRegistrationOptions(enabled=True, default_scopes=["notes"])
    security["auth"] = AuthSettings(
        issuer_url=origin, resource_server_url=f"{origin}/mcp", client_registration_options=registration
    )
    security["token_verifier"] = ProviderTokenVerifier(logins)
    security["auth_server_provider"] = logins if options.oauth else None
server = Server("hosted", on_list_tools=list_tools, on_call_tool=call_tool, on_subscriptions_listen=ListenHandler(bus))
app = server.streamable_http_app(**security)
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(of_one_revision(app) if options.revision else app, log_level="critical")).run([listener])
