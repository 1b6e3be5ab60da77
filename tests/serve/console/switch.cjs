// The kill switch, an expired login and a broken config.

const assert = require("node:assert/strict");
const fs = require("node:fs");

module.exports = async ({ operator, api, markup, shown }) => {
  const me = await operator();
  const call = async (tool, args) => (await api("/api/v1/calls", { tool, arguments: args })).reason;
  const stopped = async () => [await call("files_read", { path: "docs/a.txt" }), await call("files_stat", { path: "docs/a.txt" })];
  const on = (body) => api("/killswitch", { active: true, ...body });
  await stopped();
  await me.open("/console/switch");
  await me.screenshot("login");
  await me.logIn("wrong");
  await me.sees("main", "That token is unknown");
  await me.logIn();

  // Scopes are picked from what exists.
  const scopes = await me.page.locator("select[name=scope] option").allTextContents();
  assert.ok(["all", "role:guest", "plugin:files", "tool:files_read", "agent:operator"].every((scope) => scopes.includes(scope)), `${scopes}`);
  await me.page.locator("option[value='plugin:files']").evaluate((option) => (option.value = "plugin:files_write"));
  await me.choose("scope", "plugin:files_write");
  await me.field("Reason").fill("typed once");
  await me.press("Switch on");
  await me.sees(".told", "Nothing was switched", "tool:files_write");
  assert.deepEqual([await me.field("Reason").inputValue(), await me.page.locator("select[name=scope]").inputValue()], ["typed once", ""]);
  assert.equal(await me.page.locator(".alarm").count(), 0);

  // A login that has expired leads back to the form, as it was filled in.
  await me.choose("scope", "tool:files_read");
  await me.choose("for", "1h");
  await me.field("Reason").fill(markup);
  await me.page.context().clearCookies();
  await me.press("Switch on");
  await me.sees("main", "Your login has expired, so nothing was done");
  await me.logIn();
  await me.sees(".told", "Nothing was done");
  assert.deepEqual(await stopped(), [null, null]);
  await me.press("Switch on");
  await me.sees(".alarm", `tool:files_read: ${shown}`);
  await me.sees("form.switch", ", until ");
  assert.deepEqual(await stopped(), ["kill_switch", null]);

  // A page from before the switch was replaced cannot lift the new one.
  await on({ scopes: ["tool:files_read"], reason: "worse than we thought" });
  await me.field("Why lift it").fill("it is over");
  await me.press("Switch off");
  await me.sees(".told", "Nothing was lifted", "worse than we thought");
  await me.sees("form.switch", "worse than we thought");
  assert.deepEqual(await stopped(), ["kill_switch", null]);
  await me.screenshot("switch");
  await me.field("Why lift it").fill("mended");
  await me.press("Switch off");
  await me.sees("main", "Calls are allowed.");
  assert.deepEqual(await stopped(), [null, null]);

  await on({ scopes: ["role:guest"], reason: "brief", expires_at: new Date(Date.now() + 3000).toISOString() });
  do await me.reload();
  while ((await me.page.locator(".alarm").count()) > 0);
  const history = await me.texts("[aria-label=History] tbody tr");
  const expected = [/^ended role:guest/, /^on until .* role:guest operator brief/, /^off tool:files_read operator mended/, /^on tool:/, /^on until/];
  assert.ok(history.length === expected.length && expected.every((row, place) => row.test(history[place])), `${history}`);

  fs.appendFileSync("cofferdam.toml", "\nmisspelt = true\n");
  for (const page of ["/", "/console/runs", "/console/runs/none", "/console/calls", "/console/approvals", "/console/review", "/console/switch"]) {
    do await me.open(page);
    while (page === "/" && (await me.page.locator(".alarm").count()) === 0);
    await me.sees(".alarm", "refuses every call", "misspelt");
  }
  await me.misses("main", "Calls are allowed");
  await me.screenshot("broken-config");
  await me.field("Reason").fill("the switch still works");
  await me.press("Switch on");
  await me.sees(".alarm", "on for all");

  await me.press("Log out");
  await me.field("Operator token").waitFor();
};
