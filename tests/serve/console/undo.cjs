// A run that has moved 120 files and then written a.txt, b.txt, c.txt and d.txt is taken back in parts. An agent waits.

const assert = require("node:assert/strict");
const fs = require("node:fs");

module.exports = async ({ operator, cofferdam, agent }) => {
  const me = await operator();
  const left = () => ["a", "b", "c", "d"].filter((name) => fs.existsSync(`out/${name}.txt`)).join("");
  await me.open("/console/runs/tidy");
  await me.logIn();
  assert.equal((await me.texts(".file summary")).filter((file) => /^move out\/old\/\d+.txt → out\/new\/\d+.txt committed$/.test(file)).length, 120);
  await me.screenshot("moved");

  await me.press("Undo the selected…");
  await me.sees("main", "No path is selected");
  await me.open("/console/runs/tidy");
  await me.field("Select out/a.txt").check();
  await me.press("Undo the selected…");
  await me.sees("main", "the 1 selected path", "--- a/out/a.txt", "-a");
  assert.equal(left(), "abcd");
  const other = await operator();
  await other.open(me.page.url());
  await other.logIn();
  await me.press("Restore 1 path");
  await me.sees("main", "Restored 1 path", "partly undone", "create out/a.txt undone");
  await other.press("Restore 1 path");
  await other.sees(".told", "Already undone by operator");
  assert.equal(left(), "bcd");

  await me.page.locator(".waterfall summary", { hasText: "out/d.txt" }).click();
  await me.follow("Undo from this call on…", me.page.locator(".waterfall details[open]"));
  // What the run writes after the preview is not taken back unseen.
  cofferdam("call", "files_write", "path=out/e.txt", "content=e", "--run", "tidy");
  await me.press("Restore 1 path");
  await me.sees(".told", "Nothing was restored");
  assert.equal(left(), "bcd");
  await me.press("Restore 2 paths");
  assert.equal(left(), "bc");

  cofferdam("call", "files_write", "path=out/b.txt", "content=later", "--run", "later");
  await me.follow("Undo this run…");
  await me.sees("[aria-label=Conflicts]", "out/b.txt has changed since the run wrote it");
  await me.screenshot("undo");
  await me.press("Restore 243 paths, and leave 1");
  assert.deepEqual([left(), fs.readdirSync("out/old").length, fs.existsSync("out/new")], ["b", 120, false]);
  await me.follow("Undo this run…");
  assert.equal(await me.page.locator("main button").count(), 0);
  await me.follow("Runs that changed it");
  assert.deepEqual(await me.texts("tbody code"), ["tidy", "later"]);

  await me.open(`/console/runs/${agent}`);
  await me.sees(".facts", "1 waiting");
  await me.press("Cancel this run");
  while ((await me.texts(".facts"))[0].includes("cancelling")) await me.reload();
  await me.misses(".facts", "waiting");
  await me.follow("Stop agent:caller");
  assert.equal(await me.page.locator("select[name=scope]").inputValue(), "agent:caller");
};
