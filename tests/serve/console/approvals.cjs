// Thirty calls that wait, of which the first three are a small write, one of 1,500 lines and a large deletion.

const assert = require("node:assert/strict");
const fs = require("node:fs");

module.exports = async ({ operator, api, link, colleague, shown }) => {
  const [me, other] = [await operator(), await operator()];
  await me.open(link);
  await me.logIn();
  assert.equal(me.page.url(), link);
  await me.sees("h1", "files_write path=out/note.txt");
  await me.sees("pre.diff .good", shown);
  await me.screenshot("approval");
  await other.open(link);
  await other.logIn(colleague);

  await me.field("Reason").fill("read it");
  const approve = me.page.getByRole("button", { name: "Approve", exact: true });
  await approve.hover();
  await me.arrive(async () => [await me.page.mouse.down(), await me.page.mouse.up()]);
  await me.sees(".told", "You have approved files_write path=out/note.txt", "carried out");
  assert.equal(await me.page.locator("main button").count(), 0);
  await me.screenshot("approved");
  await me.reload();
  await me.sees("main", "Already approved by operator", "Outcome ok", "read it");
  await other.press("Deny");
  await other.sees("main", "Already approved by operator", "changed nothing");
  await other.misses("main", "denied");

  await me.menu("Approvals");
  assert.equal(await me.page.locator("main button").count(), 0);
  await me.sees("tbody tr", "path=out/long.txt", "files_delete path=out/tree", "delete 31 paths");
  assert.ok((await me.page.locator("tbody tr").nth(1).boundingBox()).y < 800);
  await me.screenshot("approvals");
  await me.follow("out/long.txt");
  await me.sees("pre.diff", "+line 0 ", "+line 1499");
  await me.press("Deny");
  await me.sees("main", "You have denied files_write path=out/long.txt", "Denied by operator");

  await me.menu("Approvals");
  await me.follow("out/tree");
  assert.ok((await me.page.content()).length < 500_000);
  await me.screenshot("large-approval");
  await me.follow("Last part");
  await me.sees("pre.diff", "-the end of 29");
  await api("/killswitch", { active: true, reason: "drill" });
  await me.press("Approve");
  await me.sees(".told", "still waits", "drill");
  await api("/killswitch", { active: false });

  await me.menu("Approvals");
  await me.follow("Next calls");
  await me.follow("out/29.txt");
  fs.writeFileSync("out/29.txt", "someone else's");
  await me.press("Approve");
  await me.sees(".told.bad", "You have approved", "but it ended as conflict");
};
