/** Runs the studio off the page's thread. */

import init, { Device, Studio } from "../wasm/core.js";
import type { Command, MethodText, News } from "./messages.js";

interface Pixels {
  width: number;
  height: number;
  rgba: Uint8Array<ArrayBuffer>;
}

function tell(news: News, transfer: Transferable[] = []): void {
  postMessage(news, { transfer });
}

function bitmapOf({ width, height, rgba }: Pixels): ImageBitmap {
  const canvas = new OffscreenCanvas(width, height);
  const pixels = new ImageData(new Uint8ClampedArray(rgba.buffer), width, height);
  canvas.getContext("2d")?.putImageData(pixels, 0, 0);
  return canvas.transferToImageBitmap();
}

function passOn(news: News<Pixels>): void {
  if (news.kind === "patch") {
    const pixels = bitmapOf(news.pixels);
    tell({ ...news, pixels }, [pixels]);
  } else if (news.kind === "psf") {
    tell({ ...news, pixels: news.pixels && bitmapOf(news.pixels), choices: news.choices.map(bitmapOf) });
  } else if (news.kind === "mask") {
    tell({ ...news, veil: news.veil && bitmapOf(news.veil) });
  } else {
    tell(news, news.kind === "saved" ? [news.bytes.buffer] : []);
  }
}

async function start(): Promise<Studio | undefined> {
  try {
    await init();
  } catch (error) {
    console.error(error);
    tell({ kind: "failed", cause: error instanceof WebAssembly.CompileError ? "browser" : "download" });
    return undefined;
  }
  const device = await Device.open();
  const methods = Studio.methods() as MethodText[];
  tell({ kind: "ready", adapter: device.name, isGpu: device.gpu !== undefined, methods });
  return device.studio(passOn);
}

const started = start();
onmessage = async ({ data }: MessageEvent<Command>) => {
  (await started)?.send(data);
};
// The page hears of errors, but not of rejections.
onunhandledrejection = ({ reason }) => {
  reportError(reason);
};
