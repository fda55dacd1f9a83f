/** Between a canvas's pixels and samples. Transparent pixels count as unseen, and stay as they are. */

import type { Samples } from "./types.js";

export function fromImageData({ width, height, data: rgba }: ImageData): Samples {
  const data = new Float32Array(3 * width * height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    for (let channel = 0; channel < 3; channel++) {
      data[3 * pixel + channel] = rgba[4 * pixel + 3] ? rgba[4 * pixel + channel] : NaN;
    }
  }
  return { width, height, channels: 3, data, photo: true };
}

export function intoImageData(
  data: Float32Array,
  { width, height, colorSpace, data: original }: ImageData,
): ImageData {
  const rgba = new Uint8ClampedArray(original);
  for (let pixel = 0; pixel < width * height; pixel++) {
    for (let channel = 0; channel < 3 && rgba[4 * pixel + 3]; channel++) {
      rgba[4 * pixel + channel] = data[3 * pixel + channel];
    }
  }
  return new ImageData(rgba, width, height, { colorSpace });
}
