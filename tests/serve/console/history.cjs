// What went wrong, which run did it, and what that run did.

const assert = require("node:assert/strict");

async function overview(me, cofferdam) {
  const stats = cofferdam("stats", "--since", (await me.texts(".caveats code"))[0].split(" ").pop());
  const { calls, failed } = stats.calls.total;
  assert.deepEqual((await me.texts(".tiles strong")).slice(0, 3), [calls, failed, stats.total.tasks].map(String));
  await me.sees(".caveats", "leave out 1 task whose records were erased", "The cost is unknown");
  await me.sees("[aria-label='Failures by reason']", "tool_error 38", "arguments 20", "kill_switch 18", "specialist 1", "approval_denied 2");
  await me.sees("[aria-label='Failures by tool']", "data_calc 76 of 77", "delegate 1 of 2", "unknown tools 1");
  await me.screenshot("overview");
  await me.follow("kill_switch");
  assert.equal((await me.texts("tbody tr")).filter((row) => row.includes("denied kill_switch")).length, 18);
  await me.screenshot("calls");
  await me.menu("Overview");
  await me.follow("data_calc");
  await me.follow("Earlier calls");
  assert.equal(await me.page.locator("tbody tr").count(), 26);
  await me.follow("data_calc");
  await me.sees(".waterfall details[open]", "error tool_error", "Arguments");
}

async function search(me, long) {
  await me.menu("Runs");
  await me.screenshot("runs");
  assert.equal(await me.page.locator("tbody tr").count(), 50);
  await me.sees("tbody tr", "Eval of", "1 of 2 trials passed", "Check the quarterly invoices", "77 failed");
  await me.misses("tbody", "trial-");
  await me.follow("Earlier runs");
  await me.sees("tbody tr", "filler-0");

  const finds = async (fields, ...runs) => {
    await me.open("/console/runs");
    await me.page.getByText("Filters").click();
    for (const [label, value] of Object.entries(fields)) await (label === "Status" ? me.choose("status", value) : me.field(label).fill(value));
    await me.press("Search");
    assert.deepEqual((await me.texts("tbody code")).sort(), runs.sort(), JSON.stringify(fields));
  };
  await finds({ Text: "QUARTER invoice" }, "crew");
  await finds({ Text: "out/den.txt" });
  await finds({ "Changed path": "./out/", Role: "free" }, "writes", "script");
  await finds({ "Changed path": "out/dry.txt" });
  await finds({ Tool: "http_*", Since: "1h" }, long);
  await finds({ Status: "waiting" }, "writes");
  await finds({ Status: "failed", Role: "staff", "Agent or token": "boss" }, "crew");
  await me.screenshot("search");
  await finds({ Until: "2001-02-03 04:05" });
  await finds({ Since: "last Tuesday" });
  await me.sees(".told", "`last Tuesday` is no time");
}

async function runs(me, long, shown) {
  const hasRows = async (...rows) => {
    const found = await me.texts(".waterfall summary");
    assert.ok(found.length === rows.length && rows.every((row, place) => row.test(found[place])), found.join("\n"));
  };
  await me.open("/console/runs/writes");
  await hasRows(
    /out\/dry.txt.* ok dry run discarded/,
    /out\/denied.txt.* denied approval_denied discarded/,
    /^approval files_write denied by/,
    /out\/approved.txt.* waited held/,
    /^approval files_write approved by/,
    /out\/approved.txt.* ok committed/,
    /out\/undone.txt.* ok undone/,
    /^undo ok by/,
    /out\/waiting.txt.* waiting/,
  );
  const look = (name) => me.page.locator(".waterfall .badge", { hasText: name }).first().evaluate((badge) => getComputedStyle(badge).color);
  assert.equal(new Set(await Promise.all(["committed", "discarded", "waiting", "undone"].map(look))).size, 4);
  assert.deepEqual(await me.texts(".file summary"), ["create out/approved.txt committed", "create out/undone.txt undone"]);
  await me.sees(".file pre.diff", `+${shown}`);
  await me.misses("main", "pending");
  await me.screenshot("run");

  await me.open("/console/runs/crew");
  await me.sees(".waterfall summary", "delegate denied specialist");
  await me.sees(".waterfall .child summary", "task Look.", "rogue_echo text=a specialist's");
  await me.sees(".facts", "ok", "1 failed", "staff, guest");
  await me.screenshot("agent");

  await me.open("/console/runs/script");
  await hasRows(/^js_run .* committed/, /^files_read path=docs\/b.txt/, /^files_write .* committed/, /^js_run .* denied/, /^files_write .* ok discarded/, /^data_calc .* denied approval_denied/, /^approval/);
  assert.equal(await me.page.locator(".waterfall details.child").count(), 4);
  await me.sees(".file summary", "out/copy.txt committed Something else has since put it back");
  await me.screenshot("script");
  await me.page.locator(".waterfall summary").last().click();
  await me.follow(/^approval/);
  await me.sees("main", "data_calc expression=1", "Already denied", "Called by js_run");

  await me.open(`/console/runs/${long}`);
  await me.sees("[aria-label=Requests]", "GET http://127.0.0.1", "200");
  await me.sees(".labels", "untrusted since http_fetch read http://127.0.0.1", "private since files_read read docs/a.txt");
  await me.screenshot("labels");
  await me.follow("files_read read docs/a.txt");
  await me.sees(".waterfall details[open]", "files_read path=docs/a.txt", "alpha");

  await me.open("/console/runs?text=pass+this");
  await me.follow("Eval of");
  await me.sees(".facts", "finished", "1 of 2 trials passed");
  await me.sees("[aria-label=Trials] tbody tr", "error failed", "ok");
  await me.screenshot("eval");
  await me.follow("Fail this", me.page.locator("[aria-label=Trials]"));
  await me.sees(".facts", "Trial of");
}

async function review(me) {
  await me.menu("Review");
  await me.sees("h2:text('What can send data out') + div tr", "plugin http", "http_fetch", "by way of the proxy http://127.0.0.1:9/", "upstream shop", "engine default");
  await me.sees("dd", "proxy http://127.0.0.1:9/");
  await me.page.getByRole("img", { name: "The role, its tools" }).first().waitFor();
  await me.screenshot("review");
}

async function strayAddresses(me, shown) {
  const says = {
    "/console/nothing": "no such page",
    "/console/runs/none": "no such run",
    "/console/runs/%FF": "UTF-8",
    "/console/runs?before=x": "whole number",
    "/console/approvals/none": "no approval",
    "/console/runs/writes/cancel": "no such page",
    "/console/logout": "Overview",
    "/?range=1y": "The range is",
    "/healthz": "healthy",
    "/killswitch": "token",
    "/api/v1/runs": "token",
    "/api/v1/openapi.json": "POST /api/v1/calls",
  };
  for (const [address, part] of Object.entries(says)) {
    await me.open(address);
    await me.sees("main", part);
  }
  await me.open("/console/calls?reason=unknown_tool");
  await me.sees("tbody a", shown.slice(0, 40));
}

module.exports = async ({ operator, cofferdam, long, shown }) => {
  const me = await operator();
  await me.open("/");
  await me.logIn();
  await overview(me, cofferdam);
  await search(me, long);
  await runs(me, long, shown);
  await review(me);
  await strayAddresses(me, shown);
};
