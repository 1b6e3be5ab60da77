// Uses the console in Chromium as an operator would. Any script, dialog, outside request or breach of the content policy fails.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const [url, token, run, markup] = process.argv.slice(2);
const shown = markup.replace("\u202e", "\\u202e");

async function use(page) {
  const faults = [];
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("console", (message) => message.type() === "verbose" || message.text().includes("401") || faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  const staysText = async (where) => {
    assert.ok((await page.locator(where).allTextContents()).some((text) => text.includes(shown)), `${where} of ${page.url()}`);
    assert.equal(await page.locator("script, #injected, [onerror]").count(), 0);
  };
  const go = (name) => page.locator("header").getByRole("link", { name }).click();
  const press = (name) => page.getByRole("button", { name, exact: true }).click();

  await page.goto(`${url}/console/approvals`);
  await page.getByLabel("Operator token").fill("wrong");
  await press("Log in");
  await page.getByText("That token is unknown").waitFor();
  await page.getByLabel("Operator token").fill(token);
  await press("Log in");

  await page.locator("pre.diff").waitFor();
  await staysText("pre.diff .good");
  await page.getByLabel("Reason").fill("read it");
  await press("Approve");
  await page.getByText("Approved and carried out.").waitFor();

  await page.getByRole("link", { name: run }).click();
  while (!(await page.locator(".facts").textContent()).includes("verdictok")) await page.reload();
  const call = page.locator("details", { has: page.locator("summary", { hasText: "call rogue_echo" }) });
  await call.locator("summary").click();
  assert.equal(await call.locator("div:text-is('Output') + pre").innerText(), shown);
  await staysText(".waterfall pre");
  assert.ok((await page.locator(".waterfall rect.bar").count()) >= 8);

  await go("Runs");
  await page.locator("tr", { hasText: "unknown_tool" }).getByRole("link").click();
  await staysText("summary");

  await go("Overview");
  assert.deepEqual(await page.locator(".tiles strong").allTextContents(), ["4", "0", "0", "1", "100%", "0.00330"]);
  const bars = await page.locator("figure rect title").allTextContents();
  assert.ok(["0.00330 per task", "100% of the tasks", "0 errors"].every((part) => bars.some((bar) => bar.includes(part))), `${bars}`);

  await go("Review");
  await page.getByRole("img", { name: "The role, its tools" }).first().waitFor();

  await go("Kill switch");
  await page.getByLabel("Reason").fill(markup);
  await page.getByLabel("Until").selectOption("1h");
  await press("Switch on");
  await page.locator(".alarm").waitFor();
  await staysText(".alarm");
  await press("Switch off");
  await page.getByText("Calls are allowed.").waitFor();

  await press("Log out");
  await page.getByLabel("Operator token").waitFor();
  assert.deepEqual(faults, []);
}

async function main() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const args = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(240_000);
    await use(page);
  } finally {
    await browser.close();
  }
}

main();
