// A person settles each kind of item, while the test kills the worker and starts it again.
const assert = require("node:assert/strict");
const { withPage, desktop, phone } = require("./browser.cjs");
const [url, screenshots] = process.argv.slice(2);

withPage(async (page) => {
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(dialog.message()));
  page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && problems.push(message.text()));
  const item = (run) => page.locator(`.item[data-run="${run}"]`);
  const click = (run, name) => item(run).getByRole("button", { name, exact: true }).click();
  const settled = (run) => item(run).waitFor({ state: "detached" });
  async function photograph(name) {
    await page.setViewportSize(phone);
    await page.evaluate(() => new Promise(requestAnimationFrame));
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), phone.width);
    await page.screenshot({ path: `${screenshots}/${name}-phone.png`, fullPage: true });
    await page.setViewportSize(desktop);
    await page.screenshot({ path: `${screenshots}/${name}.png`, fullPage: true });
  }

  await page.goto(url);
  await page.getByLabel("Your token").fill(process.env.TOKEN);
  await page.keyboard.press("Enter");
  await item("refund-1043").waitFor();
  assert.deepEqual(await page.locator(".item").evaluateAll((all) => all.map((one) => one.dataset.run)), ["transfer-311", "fix-retries", "refund-1042", "refund-1043"]);
  assert.equal(await item("fix-retries").locator(".added").first().innerText(), "+retries = 5\n");
  await photograph("inbox");
  await item("fix-retries").getByText("The turns before it").click();
  await item("fix-retries").getByText("edit <img src=x onerror=alert(1)>", { exact: true }).waitFor();
  await click("fix-retries", "Approve");
  await settled("fix-retries");

  // An edit that is refused is told of in place, and what was typed outlasts the worker.
  await click("refund-1042", "Edit");
  const cents = item("refund-1042").getByRole("textbox", { name: "cents" });
  await cents.fill('"a lot"');
  await click("refund-1042", "Approve as edited");
  await item("refund-1042").getByText(/Refused: .*cents/s).waitFor();
  await cents.fill("2500");
  await photograph("edit");
  console.log("kill the worker");
  await page.getByText("The worker does not answer").waitFor();
  await click("refund-1042", "Approve as edited");
  await item("refund-1042").getByText("It is safe to send it again").waitFor();
  console.log("start the worker");
  await item("parcel-77").waitFor();
  await click("refund-1042", "Approve as edited");

  // By keyboard alone.
  await item("refund-1043").getByLabel("Message").focus();
  await page.keyboard.type("it was refunded last week");
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);

  await page.setViewportSize(phone);
  await item("transfer-311").getByLabel("What you checked").fill("it is on the statement");
  await click("transfer-311", "It happened, and is over");
  for (const run of ["refund-1042", "refund-1043", "transfer-311"]) await settled(run);

  // A run's page follows it to its end.
  await item("parcel-77").getByRole("link", { name: "parcel-77" }).click();
  await page.getByRole("heading", { name: "run parcel-77" }).waitFor();
  await page.getByLabel("Your answer").fill("Leeds");
  await click("parcel-77", "Answer");
  await page.locator(".prose strong").getByText("Done").waitFor();
  await page.locator("h1").getByText("succeeded").waitFor();

  await page.goto(`${url}/runs/fix-retries`);
  await page.locator(".decisions").getByText("ops").waitFor();
  await page.locator(".diff").getByText("+const retries = 5 // <img").waitFor();
  await photograph("run");
  await page.getByRole("link", { name: "reckon inbox" }).click();
  await page.getByText("Nothing waits for a person").waitFor();
  assert.deepEqual(problems, []);
});
