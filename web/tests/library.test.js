// The JavaScript API.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { start } from "./browser.js";

let site, page;
before(async () => {
  site = await start();
  page = await site.open();
  await page.evaluate(async () => {
    const { Unsmear } = await import("/lib/index.js");
    window.unsmear = await Unsmear.open();
    window.webgpu = await Unsmear.open({ adapter: "webgpu" });
    // Stars of FWHM 3.
    const star = (i) => 1000 * 2 ** (-((((i % 64) % 32) - 16) ** 2 + (((i >> 6) % 32) - 16) ** 2) / 2.25);
    window.sky = {
      width: 64,
      height: 64,
      channels: 1,
      data: Float32Array.from({ length: 4096 }, (_, i) => 100 + star(i) + ((i * i * 7919) % 13) / 4),
    };
  });
});
after(() => site.close());

test("an estimated PSF sharpens samples in their own units", async () => {
  const { fwhm, peak, shares } = await page.evaluate(async () => {
    const [{ psf, stars }, shares] = [await window.unsmear.estimate(window.sky, "stars"), []];
    const { image } = await window.unsmear.restore(window.sky, psf, {
      method: "richardson-lucy",
      onProgress: (share) => shares.push(share),
    });
    return { fwhm: stars.fwhm, peak: Math.max(...image.data), shares };
  });
  assert(Math.abs(fwhm - 3) < 0.15 && peak > 1600, `${fwhm}, ${peak}`);
  assert.equal(shares.at(-1), 1);
});

test("finding the PSF tells its progress", async () => {
  const shares = await page.evaluate(async () => {
    const shares = [];
    await window.unsmear.estimate(window.sky, "blind", { onProgress: (share) => shares.push(share) });
    return shares;
  });
  assert(shares.some((share) => share > 0 && share < 1) && shares.at(-1) === 1, `${shares}`);
});

test("a mask says where to restore, and the confidence comes along", async () => {
  const { changed, trusted } = await page.evaluate(async () => {
    const mask = { ...window.sky, data: window.sky.data.map((_, i) => Number(i < 2048)) };
    const options = { method: "wiener", mask, confidence: true };
    const { image, confidence } = await window.unsmear.restore(window.sky, "gaussian:1.2", options);
    return {
      changed: [...image.data].map((sample, i) => sample !== window.sky.data[i]),
      trusted: confidence.reduce((sum, trust) => sum + trust),
    };
  });
  assert(changed.slice(0, 2048).includes(true) && !changed.slice(2048).includes(true));
  assert.equal(trusted, 4096);
});

test("a grid gives each side its own PSF, and a PSF's channels each colour", async () => {
  const { sides, colours } = await page.evaluate(async () => {
    const { unsmear, sky } = window;
    const spot = (fwhm) => {
      const tap = (_, i) => 2 ** ((-4 * (((i % 11) - 5) ** 2 + (Math.floor(i / 11) - 5) ** 2)) / fwhm ** 2);
      return { width: 11, height: 11, data: Float32Array.from({ length: 121 }, tap) };
    };
    const options = { method: "richardson-lucy", iterations: 8, single_layer: true };
    const restored = async (image, psf) => (await unsmear.restore(image, psf, options)).image.data;
    const [point, star] = [spot(0.1), spot(3)];
    const gain = (data, x) => data[16 * 64 + x] / sky.data[16 * 64 + x];

    const varied = await restored(sky, { grid: [[point, star]] });
    const rgb = {
      ...sky,
      channels: 3,
      data: Float32Array.from({ length: 3 * 4096 }, (_, i) => sky.data[Math.floor(i / 3)]),
    };
    const data = Float32Array.from([point, star, point].flatMap(({ data }) => [...data]));
    const coloured = await restored(rgb, { ...star, channels: 3, data });
    const channel = (index) => coloured.filter((_, i) => i % 3 === index);
    return {
      sides: [16, 48].map((x) => gain(varied, x)),
      colours: [0, 1, 2].map((c) => gain(channel(c), 16)),
    };
  });
  for (const kept of [sides[0], colours[0], colours[2]])
    assert(Math.abs(kept - 1) < 0.05, `${sides}; ${colours}`);
  for (const sharpened of [sides[1], colours[1]]) assert(sharpened > 1.5, `${sides}; ${colours}`);
});

test("stars that differ over the frame give a grid, which restores better than their mean", async () => {
  const { rows, columns, peaks } = await page.evaluate(async () => {
    const sample = (_, i) => {
      const [x, y] = [i % 384, Math.floor(i / 384)];
      const stretch = 1 + Math.floor(x / 24) / 15;
      const distance = Math.hypot(((x % 24) - 12) / stretch, (y % 24) - 12);
      return 100 + (2000 / stretch) * 2 ** (-(distance ** 2) / 2.25) + ((i * i * 7919) % 13) / 4;
    };
    const data = Float32Array.from({ length: 384 * 192 }, sample);
    const sky = { width: 384, height: 192, channels: 1, data };
    const { psf } = await window.unsmear.estimate(sky, "stars");
    const options = { method: "richardson-lucy", iterations: 8 };
    const peaks = [];
    for (const given of [psf, { ...psf, grid: undefined }]) {
      const { image } = await window.unsmear.restore(sky, given, options);
      peaks.push(image.data[108 * 384 + 348]);
    }
    return { rows: psf.grid.length, columns: psf.grid[0].length, peaks };
  });
  assert(columns > 1 && peaks[0] > 1.1 * peaks[1], `${rows}x${columns}: ${peaks}`);
});

test("a software adapter is used only when asked for, and gives the CPU's picture", async () => {
  const { adapter, hasDevice, pictures } = await page.evaluate(async () => {
    const both = [window.unsmear, window.webgpu];
    const restore = (unsmear) => unsmear.restore(window.sky, "gaussian:1.2", { method: "richardson-lucy" });
    return {
      adapter: window.unsmear.adapter,
      hasDevice: both.map(({ device }) => device instanceof GPUDevice),
      pictures: (await Promise.all(both.map(restore))).map(({ image }) => [...image.data]),
    };
  });
  assert.equal(adapter, "CPU (WebAssembly SIMD)");
  assert.deepEqual(hasDevice, [false, true]);
  const apart = Math.max(...pictures[0].map((sample, i) => Math.abs(sample - pictures[1][i])));
  assert(apart < 1e-4 * Math.max(...pictures[0]), `${apart}`);
});

test("the CPU gives the right picture with every method", async () => {
  const checks = await page.evaluate(() => window.unsmear.check());
  assert(checks.length === 7 && checks.every(({ passed }) => passed), JSON.stringify(checks));
});

test("a canvas's pixels keep their alpha", async () => {
  const [before, after] = await page.evaluate(async () => {
    const sample = (_, i) => (i % 4 === 3 ? (i < 256 ? 0 : 200) : window.sky.data[i >> 2] / 8);
    const pixels = new ImageData(Uint8ClampedArray.from({ length: 4 * 4096 }, sample), 64);
    const { image } = await window.unsmear.restore(pixels, "gaussian:1.2", { method: "richardson-lucy" });
    return [[...pixels.data], [...image.data]];
  });
  const kept = (_, i) => i < 256 || i % 4 === 3;
  assert.deepEqual(after.filter(kept), before.filter(kept));
  assert(after[4 * (16 * 64 + 16)] > before[4 * (16 * 64 + 16)] + 20);
});

test("bad input and aborting reject", async () => {
  const outcomes = await page.evaluate(async () => {
    const [{ unsmear, sky }, controller] = [window, new AbortController()];
    const abort = {
      method: "richardson-lucy",
      signal: controller.signal,
      onProgress: () => controller.abort(),
    };
    const point = { width: 1, height: 1, data: Float32Array.of(1) };
    const calls = [
      [sky, "blob:3"],
      [{ ...sky, width: 9 }, "disk:2"],
      [sky, "disk:2", { strenght: 2 }],
      [sky, { grid: [[point, point], [point], [point, point, point]] }],
      [sky, { ...point, channels: 3 }],
      [sky, "gaussian:1.2", abort],
    ];
    return Promise.all(calls.map((call) => unsmear.restore(...call).then(() => "done", String)));
  });
  const causes = [
    /not a PSF shape/,
    /needs 576 samples/,
    /unknown field `strenght`/,
    /rows differ in length/,
    /3 channels cannot have 1 taps/,
    /AbortError/,
  ];
  causes.forEach((cause, i) => assert.match(outcomes[i], cause));
});
