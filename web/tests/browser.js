// Chromium, and the built page on a local server.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import sirv from "sirv";

export const root = join(import.meta.dirname, "../..");

const SOFTWARE_WEBGPU = [
  "--enable-unsafe-webgpu",
  "--enable-features=Vulkan",
  "--use-vulkan=swiftshader",
  "--use-angle=swiftshader",
];

function findChromium() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const found = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!found) throw new Error("Chromium was not found; install it, or set CHROMIUM to its program");
  return found;
}

export async function start(args = SOFTWARE_WEBGPU) {
  const server = createServer(sirv(join(root, "web/dist"))).listen(0, "127.0.0.1");
  await once(server, "listening");
  const browser = await chromium.launch({ executablePath: findChromium(), args });
  const [url, folder] = [
    `http://127.0.0.1:${server.address().port}/`,
    mkdtempSync(join(tmpdir(), "unsmear-")),
  ];
  return {
    url,
    path: (name) => join(folder, name),
    /** Runs the native command in the test's folder. */
    unsmear: (...words) =>
      execFileSync(process.env.UNSMEAR ?? join(root, "target/debug/unsmear"), words, {
        cwd: folder,
        stdio: "pipe",
      }),
    async open(options) {
      const page = await browser.newPage(options);
      page.setDefaultTimeout(240_000);
      await page.goto(url);
      return page;
    },
    async close() {
      await browser.close();
      server.close();
      rmSync(folder, { recursive: true });
    },
  };
}
