// The page, as a user drives it.

import assert from "node:assert/strict";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { root, start } from "./browser.js";

const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true };

let site;
before(async () => {
  site = await start();
  writeFileSync(site.path("boxes.npy"), boxes(48, 40));
  site.unsmear("blur", "boxes.npy", "--psf", "motion:8,1", "--noise", "2", "-o", "photo.png");
});
after(() => site.close());

/** A colour picture of boxes, as an 8-bit NPY file. */
function boxes(width, height) {
  const header =
    `{'descr': '|u1', 'fortran_order': False, 'shape': (${height}, ${width}, 3)}`.padEnd(117) + "\n";
  const sample = (_, i) =>
    30 + 25 * ((Math.floor(((i / 3) % width) / 7) * (2 + (i % 3)) + Math.floor(i / 3 / width / 9) * 3) % 8);
  return Buffer.concat([
    Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}`, "latin1"),
    Uint8Array.from({ length: width * height * 3 }, sample),
  ]);
}

/** Blurring by one pixel only converts a file. */
function samplesOf(name) {
  site.unsmear("blur", name, "--psf", "box:1", "-o", "samples.npy");
  const bytes = readFileSync(site.path("samples.npy"));
  return bytes.subarray(bytes.indexOf("\n", 10) + 1);
}

/** The samples that the command makes of a file. */
function byCommand(name, ...flags) {
  site.unsmear("restore", name, ...flags, "-o", `native-${name}`);
  return samplesOf(`native-${name}`);
}

function gaps(a, b) {
  assert.equal(a.length, b.length);
  return Array.from(a, (sample, i) => Math.abs(sample - b[i]));
}

const apart = (a, b) => gaps(a, b).reduce((most, gap) => Math.max(most, gap));
const meanGap = (a, b) => gaps(a, b).reduce((sum, gap) => sum + gap) / a.length;
const button = (page, name) => page.getByRole("button", { name, exact: true });
const slider = (page, name) => page.getByRole("slider", { name });
const number = (page, name) => page.getByRole("spinbutton", { name });
const focused = (page) => page.evaluate(() => document.activeElement.id);

async function type(page, name, value) {
  await number(page, name).fill(String(value));
  await number(page, name).press("Enter");
}

async function open(page, name) {
  await page.locator("#open-file").setInputFiles(site.path(name));
  await page.waitForFunction((name) => document.title.startsWith(name), name);
}

/** Opens the small photo, whose blur the finder cannot tell, and gives the blur. */
async function openShaken(options) {
  const page = await site.open(options);
  await open(page, "photo.png");
  await page.getByText("left as it is").waitFor();
  await page.getByLabel("Motion").check();
  await type(page, "Length", 8);
  await page.getByText("8 px at 0°").waitFor();
  await page.getByText("After", { exact: true }).waitFor();
  return page;
}

/** The samples of the file that Download gives. */
async function download(page, press = (save) => save.click()) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(button(page, "Download"))]);
  await file.saveAs(site.path(file.suggestedFilename()));
  await page.getByText(`“${file.suggestedFilename()}” is in your downloads`).waitFor();
  await page.getByRole("status").getByText("Ready").waitFor();
  return samplesOf(file.suggestedFilename());
}

/** Drags between two places, given in shares of an element. */
async function drag(page, selector, ...places) {
  const { x, y, width, height } = await page.locator(selector).boundingBox();
  const [from, to] = places.map(([across, down]) => [x + across * width, y + down * height]);
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 5 });
  await page.mouse.up();
}

test("a picture is restored by keyboard and downloaded as the command would write it", async () => {
  const page = await site.open();
  const requests = [];
  page.context().on("request", (request) => requests.push(`${request.method()} ${request.url()}`));
  const name = "<b>photo.png";
  await page
    .locator("#open-file")
    .setInputFiles({ name, mimeType: "image/png", buffer: Buffer.from("text") });
  await page.getByRole("alert").getByText(`"${name}": it is not a PNG`).waitFor();

  await open(page, "photo.png");
  await page.getByText("left as it is").waitFor();
  await page.getByText("set Motion or Defocus by eye").waitFor();
  assert.equal(await focused(page), "picture");
  assert(await button(page, "Download").isDisabled());
  await page.getByLabel("Motion").press("Space");
  await type(page, "Length", 8);
  await slider(page, "Direction").press("ArrowRight");
  await page.getByText("8 px at 1°").waitFor();
  await page.getByText("After", { exact: true }).waitFor();
  const own = await download(page, (save) => save.press("Enter"));
  assert.equal(await focused(page), "save");
  assert(apart(own, byCommand("photo.png", "--psf", "motion:8,1")) <= 1);
  assert(apart(own, samplesOf("photo.png")) > 20);

  await page.locator("#open-mask-file").setInputFiles(site.path("photo.png"));
  await page.getByRole("button", { name: "Restore all", disabled: false }).waitFor();
  await type(page, "Amount", 50);
  const flags = ["--psf", "motion:8,1", "--amount", "0.5", "--mask", "photo.png"];
  assert(apart(await download(page), byCommand("photo.png", ...flags)) <= 1);
  assert.deepEqual(
    requests.filter((request) => !request.startsWith(`GET ${site.url}`)),
    [],
  );
});

test("with no WebGPU, both samples go from a click to the command's picture", async () => {
  const plain = await start(["--disable-gpu", "--disable-software-rasterizer"]);
  try {
    const page = await plain.open();
    await page.getByText("On your CPU").waitFor();
    for (const [title, name] of [
      ["Camera shake", "shaken.jpg"],
      ["Out of focus", "defocused.jpg"],
    ]) {
      await button(page, title).click();
      await page.getByRole("status").getByText("Finding the blur").waitFor();
      await button(page, "Cancel").press("Enter");
      await button(page, "Resume").press("Enter");
      await page.waitForFunction(() => document.querySelector("progress").value > 0.1);
      assert.match(await page.getByRole("status").textContent(), /Finding the blur/);
      await page.getByText("Its edges show a blur").waitFor();

      // Find must bring its own blur back.
      await page.getByLabel("Motion").check();
      await page.getByText("A straight shake").waitFor();
      await page.getByLabel("Find").check();
      await page.getByText("Its edges show a blur").waitFor();
      await page.getByText("After", { exact: true }).waitFor();

      copyFileSync(join(root, "assets/samples", name), site.path(name));
      const own = await download(page);
      const [fromCommand, fromInput] = [byCommand(name), samplesOf(name)].map((other) => meanGap(own, other));
      assert(fromCommand < 0.5 && fromInput > 3, `${name}: ${fromCommand}, ${fromInput}`);
    }
  } finally {
    await plain.close();
  }
});

test("a picture of over a megapixel is shown in parts and downloaded whole", async () => {
  writeFileSync(site.path("large.npy"), boxes(1300, 900));
  site.unsmear("blur", "large.npy", "--psf", "disk:3", "--noise", "2", "-o", "large.png");
  const page = await site.open();
  await open(page, "large.png");
  await page.getByLabel("Method").selectOption("wiener");
  await page.getByLabel("Defocus").check();
  await page.getByText("After", { exact: true }).waitFor();
  await page.getByRole("status").getByText("Ready").waitFor();
  assert(apart(await download(page), byCommand("large.png", "--psf", "disk:3", "--method", "wiener")) <= 1);
});

test("a brush says where to restore, and undo takes each step back", async () => {
  const page = await openShaken();
  const whole = await download(page);
  const input = samplesOf("photo.png");
  const row = (samples, y) => samples.subarray(3 * 48 * y, 3 * 48 * (y + 1));
  await button(page, "Paint to restore").click();
  await drag(page, "#picture", [0.01, 0.5], [0.99, 0.5]);
  const painted = await download(page);
  assert.deepEqual([row(painted, 20), row(painted, 5)], [row(whole, 20), row(input, 5)]);

  for (const amount of [60, 0]) await type(page, "Amount", amount);
  assert.deepEqual(await download(page), input);
  await button(page, "Undo").click();
  assert.deepEqual(await download(page), painted);
  assert.equal(await number(page, "Amount").inputValue(), "100");
  await page.keyboard.press("Control+z");
  assert.deepEqual(await download(page), whole);
  await button(page, "Redo").click();
  assert.deepEqual(await download(page), painted);
});

test("too small an area is refused, and a drawing stays with its own picture", async () => {
  const page = await site.open();
  await button(page, "Out of focus").click();
  await button(page, "Look in an area").click();
  await drag(page, "#picture", [0.5, 0.5], [0.52, 0.52]);
  await page.getByRole("alert").getByText("too small to show a blur").waitFor();
  await page.getByLabel("Draw").check();
  await drag(page, "#pad", [0.3, 0.5], [0.7, 0.5]);
  await page.getByText("As drawn").waitFor();

  await open(page, "photo.png");
  await page.getByLabel("Draw").check();
  await page.getByText("Nothing is drawn yet").waitFor();
  assert(await button(page, "Download").isDisabled());
});

test("an unsure finder offers guesses to choose from", async () => {
  const cup = join(root, "assets/samples/coffee.png");
  site.unsmear("blur", cup, "--psf", "disk:6", "--noise", "40", "-o", "grainy.png");
  const page = await site.open();
  await open(page, "grainy.png");
  await page.getByLabel("Method").selectOption("wiener");
  await page.getByText("Try a guess").waitFor();
  await button(page, "Guess 1").press("Enter");
  await page.getByText("Guess 1, undone in full").waitFor();
  assert.equal(await page.evaluate(() => document.activeElement.ariaPressed), "true");
  assert(meanGap(await download(page), samplesOf("grainy.png")) > 3);
});

test("a double click downloads once", async () => {
  const page = await openShaken();
  let count = 0;
  page.on("download", () => count++);
  await download(page, (save) => save.dblclick({ delay: 100 }));
  // Any second file would arrive before this one.
  await download(page);
  assert.equal(count, 2);
});

test("on a phone, a finger that scrolls leaves a slider alone, and one that slides or taps moves it", async () => {
  const page = await openShaken(PHONE);
  const screen = await page.context().newCDPSession(page);
  const swipe = async (across, down) => {
    await slider(page, "Amount").scrollIntoViewIfNeeded();
    const { x, y, width, height } = await slider(page, "Amount").boundingBox();
    const touch = (type, ...touchPoints) => screen.send("Input.dispatchTouchEvent", { type, touchPoints });
    const at = (share) => ({ x: x + width / 2 + share * across, y: y + height / 2 + share * down });
    await touch("touchStart", at(0));
    for (let step = 1; step <= 10; step++) await touch("touchMove", at(step / 10));
    await touch("touchEnd");
    return Number(await number(page, "Amount").inputValue());
  };
  assert.equal(await swipe(0, 0), 50);
  const slid = await swipe(100, 3);
  assert(slid > 70 && slid < 90, `${slid}`);
  assert.equal(await swipe(6, -150), slid);
  assert((await page.locator("#controls").evaluate((panel) => panel.scrollTop)) > 50);
});

test("on a narrow phone, nothing moves or overflows as work and messages come", async () => {
  for (const width of [390, 320]) {
    const page = await site.open({ ...PHONE, viewport: { width, height: 640 } });
    await page.evaluate(() => {
      window.heights = new Set();
      const main = document.querySelector("main");
      new ResizeObserver(() => window.heights.add(main.clientHeight)).observe(main);
    });
    await button(page, "Camera shake").click();
    await button(page, "Cancel").waitFor();
    await page.locator("#open-mask-file").setInputFiles(site.path("photo.png"));
    const overflows = (part) => part.scrollWidth > part.clientWidth;
    for (const part of ["html", "header", "footer", "#controls"]) {
      assert(!(await page.locator(part).evaluate(overflows)), `${part} at ${width}`);
    }
    await page.getByLabel("Soft").check();
    await page.getByRole("alert").getByText("as a mask").waitFor();
    assert.equal(await page.evaluate(() => window.heights.size), 1);
    await page.close();
  }
});

test("a file of the page that does not arrive is called a failed download", async () => {
  for (const file of ["core_bg.wasm", "core.js", "worker.js"]) {
    const page = await site.open();
    await page.context().route(`**/${file}`, (route) => route.abort());
    await page.reload();
    const message = page.getByRole("alert").getByText("could not be downloaded. Check your connection");
    await message.waitFor();
    await page.locator("#open-file").setInputFiles(site.path("photo.png"));
    await message.waitFor();
    await page.close();
  }
});

test("a file of several pages has a slider for them, and one picture has none", async () => {
  const stack = boxes(16, 16);
  stack.write("(3, 16, 16)", stack.indexOf("(16, 16, 3)"), "latin1");
  writeFileSync(site.path("stack.npy"), stack);
  site.unsmear("blur", "stack.npy", "--axes", "CYX", "--psf", "box:1", "-o", "stack.tif");
  const page = await site.open();
  await open(page, "stack.tif");
  await page.getByRole("status").getByText("Ready").waitFor();
  const first = await page.locator("#picture").screenshot();
  await type(page, "Slice", 9);
  assert.equal(await number(page, "Slice").inputValue(), "3");
  while (first.equals(await page.locator("#picture").screenshot())) await page.waitForTimeout(50);
  await open(page, "photo.png");
  assert(await slider(page, "Slice").isHidden());
  await page.close();
});
