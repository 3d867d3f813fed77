// An operator reads in Temporal's UI what inbox.cjs has decided.
const { withPage } = require("./browser.cjs");
const [namespace, screenshots] = process.argv.slice(2);

withPage(async (page) => {
  await page.setViewportSize({ width: 1400, height: 1100 });
  const photograph = (name) => page.screenshot({ path: `${screenshots}/temporal-${name}.png` });
  const shows = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
  async function open(run, tab) {
    await page.goto(`${namespace}/workflows/${run}`);
    await page.waitForURL(new RegExp(`/${run}/.+/`));
    await page.goto(page.url().replace(/[^/]*$/, tab));
  }

  await open("fix-retries", "history");
  await page.getByTestId("event-summary-row").filter({ hasText: "Activity Task Completed" }).filter({ hasText: "preview" }).filter({ hasText: "old_string" }).first().click();
  await shows('"old_string": "retries = 3"');
  await shows('"approved_by": "ops"');
  await shows(/"result": "Edited limits\.go/);
  await photograph("edit");

  await open("refund-1043", "history");
  await shows(/denied by ops: .*refunded last week/);
  await open("refund-1043", "user-metadata");
  await page.frameLocator("iframe").last().getByText(/denied by ops/).waitFor();
  await photograph("details");
});
