// Runs the MCP conformance suite with the given arguments. The suite cannot send a token, so its requests go through a
// proxy that adds one and changes nothing else.

import http from "node:http";
import { register } from "node:module";
import { pathToFileURL } from "node:url";

const { SUITE, TARGET, TOKEN } = process.env;

// The suite imports one function that Node.js 20 lacks, and uses it only to test clients.
const module = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const fs = JSON.stringify(module("export * from 'node:fs'; export const globSync = undefined;"));
register(module(`export const resolve = (name, from, next) => next(name === "fs" && from.parentURL.includes("/conformance/dist/") ? ${fs} : name, from);`));

const proxy = http.createServer((request, response) => {
  const headers = [...request.rawHeaders, "Authorization", `Bearer ${TOKEN}`];
  const onward = http.request(TARGET, { method: request.method, headers }, (reply) => {
    reply.pipe(response.writeHead(reply.statusCode, reply.rawHeaders));
  });
  request.pipe(onward.on("error", () => response.destroy()));
});
await new Promise((resolve) => proxy.listen(0, "127.0.0.1", resolve));
process.argv.push("--url", `http://127.0.0.1:${proxy.address().port}/mcp`);
await import(pathToFileURL(SUITE));
