// A customer uses examples/chat: with a double click, and with no network at first.
const assert = require("node:assert/strict");
const { withPage } = require("./browser.cjs");

withPage(async (page) => {
  const button = (name) => page.getByRole("button", { name });
  await page.goto(process.argv[2]);
  await page.context().setOffline(true);
  await page.getByLabel("Your message").fill("My order is broken.");
  await button("Send").dblclick({ force: true });
  await page.getByText("There is no answer").waitFor();
  await page.context().setOffline(false);
  await button("Try again").click();
  await button("Approve").dblclick();
  await page.getByText("<b>It is paid.</b>").waitFor();
  assert.deepEqual(await page.locator("p").evaluateAll((all) => all.map((one) => one.className)), ["user", "tool", "assistant", "tool", "assistant"]);
});
