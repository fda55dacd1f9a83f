/** Runs the studio off the page's thread. */

import init, { Device, type Studio } from "../wasm/core.js";
import type { Command, News } from "./messages.js";

interface Pixels {
  width: number;
  height: number;
  rgba: Uint8Array<ArrayBuffer>;
}

function tell(news: News, transfer: Transferable[] = []): void {
  postMessage(news, { transfer });
}

function passOn(news: News<Pixels>): void {
  if (!("pixels" in news) || !news.pixels) {
    tell(news as News, news.kind === "saved" ? [news.bytes.buffer] : []);
    return;
  }
  const { width, height, rgba } = news.pixels;
  const canvas = new OffscreenCanvas(width, height);
  canvas
    .getContext("2d")
    ?.putImageData(new ImageData(new Uint8ClampedArray(rgba.buffer), width, height), 0, 0);
  const pixels = canvas.transferToImageBitmap();
  tell({ ...news, pixels }, [pixels]);
}

async function start(): Promise<Studio> {
  await init();
  const device = await Device.open();
  tell({ kind: "ready", adapter: device.name, isGpu: device.gpu !== undefined });
  return device.studio(passOn);
}

const started = start();
onmessage = async ({ data }: MessageEvent<Command>) => {
  (await started).send(data);
};
// The page hears of errors, but not of rejections.
onunhandledrejection = ({ reason }) => {
  reportError(reason);
};
