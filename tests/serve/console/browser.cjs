// Uses the console in Chromium as an operator would: `node browser.cjs SCENARIO JSON`, where JSON has the server's `url`,
// the operator's `token`, the window's `width`, and what the scenario needs.
//
// Any script, dialog, outside request, breach of the content policy, reply that is no page, or page that is wider than the
// window fails it. With SCREENSHOTS set to a directory, each page that a scenario names is saved there.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const [scenario, json] = process.argv.slice(2);
const given = JSON.parse(json);

/** One person's window. */
class Operator {
  constructor(page, url, faults) {
    Object.assign(this, { page, url });
    page.setDefaultTimeout(120_000);
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    page.on("console", (message) => message.type() === "verbose" || message.text().includes("status of") || faults.push(message.text()));
    page.on("request", (request) => new URL(request.url()).hostname === "127.0.0.1" || faults.push(request.url()));
    page.on("response", (response) => {
      const [request, code] = [response.request(), response.status()];
      if (request.method() === "POST" && code !== 303 && code !== 401) faults.push(`POST ${request.url()} gave ${code}`);
      if (request.isNavigationRequest() && code !== 303 && !response.headers()["content-type"].startsWith("text/html")) faults.push(`${request.url()} is no page`);
    });
  }

  /** Does something that leads to a page, and checks that page. */
  async arrive(step) {
    await Promise.all([this.page.waitForEvent("load"), step()]);
    const widths = await this.page.evaluate(() => [document.documentElement.scrollWidth, window.innerWidth]);
    assert.ok(widths[0] <= widths[1], `${this.page.url()} is ${widths[0]} wide in a window of ${widths[1]}`);
    assert.equal(await this.page.locator("script, #injected, [onerror]").count(), 0);
    this.notice = "";
    if ((await this.page.getByText("Lists and figures are incomplete").count()) > 0) {
      // On a busy machine the index may be behind. A notice is shown only once, so it is kept for `sees`.
      const notice = (await this.texts(".told")).join(" ");
      await this.reload();
      this.notice = notice;
    }
  }

  open(address) { return this.arrive(() => this.page.goto(new URL(address, this.url).href)); }
  reload() { return this.arrive(() => this.page.reload()); }
  menu(name) { return this.follow(name, this.page.locator("header")); }
  follow(name, within = this.page.locator("main")) { return this.arrive(() => within.getByRole("link", { name }).first().click()); }
  press(name, within = this.page) { return this.arrive(() => within.getByRole("button", { name, exact: true }).click()); }
  field(label) { return this.page.getByLabel(label, { exact: true }); }
  choose(name, value) { return this.page.locator(`select[name=${name}]`).selectOption(value); }

  async logIn(token = given.token) {
    await this.field("Operator token").fill(token);
    await this.press("Log in");
  }

  /** The text of each element, on one line. */
  async texts(selector) {
    return (await this.page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
  }

  async sees(selector, ...parts) {
    const text = [...(await this.texts(selector)), this.notice].join(" | ");
    for (const part of parts) assert.ok(text.includes(part), `no "${part}" in ${selector} of ${this.page.url()}: ${text.slice(0, 3000)}`);
  }

  async misses(selector, part) {
    assert.ok(!(await this.texts(selector)).join(" | ").includes(part), `"${part}" is in ${selector} of ${this.page.url()}`);
  }

  async screenshot(name) {
    if (process.env.SCREENSHOTS) await this.page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${given.width}.png`, fullPage: true });
  }
}

/** The JSON that a command prints, whatever its exit code. */
function cofferdam(...args) {
  try {
    return JSON.parse(execFileSync(process.env.COFFERDAM, [...args, "--json"], { stdio: "pipe" }));
  } catch (error) {
    return JSON.parse(error.stdout);
  }
}

async function api(path, body, token = given.token) {
  const reply = await fetch(given.url + path, { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) });
  return reply.json();
}

async function main() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const args = ["--disable-gpu", "--disable-features=BackForwardCache,RenderDocument", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const [browser, faults] = [await chromium.launch({ executablePath, args }), []];
  const operator = async (url = given.url) => {
    const context = await browser.newContext({ viewport: { width: given.width, height: 800 }, ignoreHTTPSErrors: true });
    return new Operator(await context.newPage(), url, faults);
  };
  try {
    await require(`./${scenario}.cjs`)({ ...given, operator, cofferdam, api });
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
