// The page, as a user drives it.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { start } from "./browser.js";

let site;
before(async () => (site = await start()));
after(() => site.close());

const [WIDTH, HEIGHT] = [48, 40];

/** A small colour picture of boxes, as an 8-bit NPY file. */
function boxes() {
  const header =
    `{'descr': '|u1', 'fortran_order': False, 'shape': (${HEIGHT}, ${WIDTH}, 3)}`.padEnd(117) + "\n";
  const sample = (_, i) =>
    30 + 25 * ((Math.floor(((i / 3) % WIDTH) / 7) * (2 + (i % 3)) + Math.floor(i / 3 / WIDTH / 9) * 3) % 8);
  return Buffer.concat([
    Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}`, "latin1"),
    Uint8Array.from({ length: WIDTH * HEIGHT * 3 }, sample),
  ]);
}

/** Blurring by one pixel only converts a file. */
function samplesOf(name) {
  site.unsmear("blur", name, "--psf", "box:1", "-o", "samples.npy");
  return readFileSync(site.path("samples.npy")).subarray(-WIDTH * HEIGHT * 3);
}

test("a picture is restored by keyboard and downloaded as the command would write it", async () => {
  writeFileSync(site.path("boxes.npy"), boxes());
  const name = "<b>photo.png";
  site.unsmear("blur", "boxes.npy", "--psf", "motion:8,1", "--noise", "2", "-o", "photo.png");
  site.unsmear("restore", "photo.png", "--psf", "motion:8,1", "-o", "native.png");

  const page = await site.open({ viewport: { width: 390, height: 760 } });
  const requests = [];
  page.context().on("request", (request) => requests.push(`${request.method()} ${request.url()}`));
  const choose = (name, buffer) =>
    page.locator("#open-file").setInputFiles({ name, mimeType: "image/png", buffer });
  await choose(name, Buffer.from("not a picture"));
  await page.getByRole("alert").getByText(`"${name}": it is not a PNG`).waitFor();

  await choose("photo.png", readFileSync(site.path("photo.png")));
  await page.getByText("left as it is").waitFor();
  assert(await page.getByRole("button", { name: "Download" }).isDisabled());
  await page.getByLabel("Motion").press("Space");
  await page.getByLabel("Direction").press("ArrowRight");
  await page.getByText("motion:8,1").waitFor();
  await page.getByText("After", { exact: true }).waitFor();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "Download" }).press("Enter"),
  ]);
  assert.equal(download.suggestedFilename(), "photo-sharp.png");
  await download.saveAs(site.path("page.png"));

  const [native, own, input] = ["native.png", "page.png", "photo.png"].map(samplesOf);
  const apart = (a, b) => Math.max(...Array.from(a, (sample, i) => Math.abs(sample - b[i])));
  assert(apart(own, native) <= 1 && apart(own, input) > 20, `${apart(own, native)}, ${apart(own, input)}`);

  const mask = { name: "mask.png", mimeType: "image/png", buffer: readFileSync(site.path("photo.png")) };
  await page.locator("#open-mask-file").setInputFiles(mask);
  await page.getByRole("button", { name: "Remove the mask" }).waitFor();
  await page.getByLabel("Amount").fill("0.5");
  const [masked] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "Download" }).press("Enter"),
  ]);
  await masked.saveAs(site.path("page.png"));
  const flags = ["--psf", "motion:8,1", "--amount", "0.5", "--mask", "photo.png"];
  site.unsmear("restore", "photo.png", ...flags, "-o", "native.png");
  assert(apart(samplesOf("page.png"), samplesOf("native.png")) <= 1);

  assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  assert.deepEqual(
    requests.filter((request) => !request.startsWith(`GET ${site.url}`)),
    [],
  );
});

test("with no WebGPU, the shaken sample is restored on the CPU, which can be stopped meanwhile", async () => {
  const plain = await start(["--disable-gpu", "--disable-software-rasterizer"]);
  try {
    const page = await plain.open();
    await page.getByText("On your CPU").waitFor();
    await page.locator('[data-sample="shaken.jpg"]').click();
    await page.getByRole("button", { name: "Cancel" }).press("Enter");
    await page.getByRole("status").getByText("Stopped").waitFor();
    await page.getByRole("button", { name: "Resume" }).press("Enter");
    await page.getByText("After", { exact: true }).waitFor();
    assert(await page.getByRole("button", { name: "Download" }).isEnabled());
  } finally {
    await plain.close();
  }
});
