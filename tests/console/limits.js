// For make limits: prints, as JSON, what a page shows of a node that tests/limits/ has started.
// usage: node limits.js LOOK URL [ARGUMENT...]
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { closeBrowser, openPage, signIn } from "./rig.js";

async function network(page, summary) {
  await page.getByText(summary).waitFor();
  const graph = page.getByRole("group", { name: "Brokers and links" });
  await graph.locator(".link-label").first().waitFor();
  return {
    boxes: await graph.locator(".live-box[title]").evaluateAll((all) => all.map((b) => b.title)),
    links: await graph.locator(".link-label").count(),
    isPart: await page.getByText("Only part is drawn").isVisible(),
  };
}

async function exported(page) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "Export as JSON Lines" }).click(),
  ]);
  const lines = readFileSync(await download.path(), "utf8").trim();
  return lines.split("\n").map((line) => JSON.parse(line).payload.n);
}

/** Publishes each line of a file once the last is shown, so that the node samples none away. */
async function events(page, path) {
  await page.getByText("Live", { exact: true }).waitFor();
  for (const body of readFileSync(path, "utf8").split("\n").filter(Boolean)) {
    assert.ok((await fetch(new URL("/topics/t", page.url()), { method: "POST", body })).ok);
    await page.getByRole("list", { name: "Events" }).getByText(JSON.parse(body).n).waitFor();
  }
  return exported(page);
}

async function editor(page, token) {
  await page.getByRole("contentinfo").getByRole("button", { name: "Sign in" }).click();
  await signIn(page, token);
  const slets = page.getByRole("button", { name: /^(Source|Processor|Sink) / });
  const refusal = page.getByText("too large to draw");
  await slets.or(refusal).first().waitFor();
  return { slets: await slets.count(), said: (await refusal.allTextContents()).join() };
}

/** The rows of a share's list, oldest first. */
async function share(page) {
  await page.getByRole("status").getByText("Live").waitFor();
  const rows = page.getByRole("list", { name: "Events" }).locator(".payload, .gap");
  return (await rows.allTextContents()).map((text) => text.slice(0, 100)).reverse();
}

const [look, url, ...rest] = process.argv.slice(2);
const endings = [];
try {
  const page = await openPage({ after: (ending) => endings.push(ending) }, url);
  console.log(JSON.stringify(await { network, events, editor, share }[look](page, ...rest)));
  for (const ending of endings) await ending();
} finally {
  await closeBrowser();
}
