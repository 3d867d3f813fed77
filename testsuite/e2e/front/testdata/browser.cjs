// What the browser's scripts share.
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

exports.desktop = { width: 1100, height: 900 };
exports.phone = { width: 375, height: 740 };

// withPage gives a script a page that can reach only this machine.
exports.withPage = async (script) => {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim() });
  const page = await browser.newPage({ viewport: exports.desktop, locale: "en-GB", timezoneId: "UTC" });
  page.setDefaultTimeout(120000);
  await page.route(({ hostname }) => hostname !== "127.0.0.1" && hostname !== "localhost", (route) => route.abort());
  try {
    await script(page);
  } catch (failure) {
    console.log((await page.locator("body").innerText()).replace(/\s+/g, " "));
    if (process.env.RECKON_TEST_SCREENSHOTS) await page.screenshot({ path: `${process.env.RECKON_TEST_SCREENSHOTS}/failure.png`, fullPage: true });
    throw failure;
  } finally {
    await browser.close();
  }
};
