// Two replicas behind a proxy that ends TLS, replaces the host, and sends each form and each page to different ones.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const http = require("node:http");
const https = require("node:https");

module.exports = async ({ operator, replicas, approval }) => {
  let forms = 0;
  const proxy = https.createServer({ cert: fs.readFileSync("../cert.pem"), key: fs.readFileSync("../key.pem") }, (request, response) => {
    const replica = new URL(replicas[(request.method === "POST" ? forms++ : forms) % 2]);
    const options = { method: request.method, headers: { ...request.headers, host: replica.host } };
    request.pipe(http.request(new URL(request.url, replica), options, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers))));
  });
  await new Promise((listening) => proxy.listen(0, "127.0.0.1", listening));
  const url = `https://127.0.0.1:${proxy.address().port}`;
  const logIn = (replica) => fetch(`${replica}/console/login`, { method: "POST", headers: { origin: url }, body: "token=wrong" });
  assert.equal((await logIn(replicas[0])).status, 403);
  fs.appendFileSync("cofferdam.toml", `\n[serve]\nurl = "${url}"\n`);
  for (const replica of replicas) while ((await logIn(replica)).status === 403);

  const me = await operator(url);
  await me.open(`/console/approvals/${approval}`);
  await me.logIn();
  assert.deepEqual((await me.page.context().cookies()).map((cookie) => cookie.secure), [true]);
  await me.press("Approve");
  await me.sees("main", "You have approved files_write", "Approved by operator");
  await me.follow("The call");
  await me.sees(".file", "out/note.txt committed");
  await me.follow("Undo this run…");
  await me.press("Restore 1 path");
  await me.sees(".file", "out/note.txt undone");

  await me.menu("Kill switch");
  await me.field("Reason").fill("drill");
  await me.press("Switch on");
  await me.sees(".alarm", "drill");
  await me.field("Why lift it").fill("over");
  await me.press("Switch off");
  await me.sees("main", "You have switched it off", "Calls are allowed.");
  await me.open("/console/runs?path=out/note.txt");
  await me.sees("tbody tr", "Undo of", "undone");
  await me.menu("Overview");
  await me.sees(".tiles", "Calls 2");
  assert.ok(me.page.url().startsWith(url));
  proxy.close();
  proxy.closeAllConnections();
};
