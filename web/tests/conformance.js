// Runs every method and a step of training in Chromium, and has it compile each shader in a folder.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { start } from "./browser.js";

const folder = process.argv[2];
const sources = readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]);
const site = await start();
const page = await site.open();
const { adapter, checks, outcomes } = await page.evaluate(async (sources) => {
  const unsmear = await (await import("/lib/index.js")).Unsmear.open({ adapter: "webgpu" });
  const [{ device }, outcomes] = [unsmear, []];
  for (const [name, code] of sources) {
    if (code.includes("enable wgpu_") || (code.includes("enable f16") && !device.features.has("shader-f16")))
      continue;
    const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
    outcomes.push(
      messages.filter(({ type }) => type === "error").map(({ message }) => `${name}: ${message}`),
    );
  }
  return { adapter: device.adapterInfo.architecture, checks: await unsmear.check(), outcomes };
}, sources);
console.log(`${adapter} (WebGPU in Chromium ${page.context().browser().version()})`);
await site.close();

const errors = outcomes.flat();
[...checks.map(({ text }) => text), ...errors].forEach((line) => console.log(`  ${line}`));
console.log(
  `  ${outcomes.length} of ${sources.length} shaders need no other feature, and gave ${errors.length} errors`,
);
process.exitCode = Number(errors.length > 0 || checks.some(({ passed }) => !passed));
