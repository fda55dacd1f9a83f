/** Image deconvolution on WebGPU, or on the CPU where there is no GPU. */

import init, { Device } from "../wasm/core.js";
import { fromImageData, intoImageData } from "./pixels.js";
import type { Check, Estimate, Grid, Job, Options, Psf, Report, Restored, Samples, Way } from "./types.js";

export type * from "./types.js";

/** A GPU with the kernels compiled for it, or the CPU. Open one and keep it. */
export class Unsmear {
  readonly #device: Device;

  private constructor(device: Device) {
    this.#device = device;
  }

  /** Loads the library and opens the GPU, or takes the CPU if there is none. `adapter` insists on one. */
  static async open({ adapter }: { adapter?: "cpu" | "webgpu" } = {}): Promise<Unsmear> {
    await init();
    return new Unsmear(await Device.open(adapter));
  }

  /** What does the work: the GPU's name, or "CPU (WebAssembly SIMD)". */
  get adapter(): string {
    return this.#device.name;
  }

  /** The GPU that does the work, for a page to share. The CPU has none. */
  get device(): GPUDevice | undefined {
    return this.#device.gpu;
  }

  /** Restores an image that was blurred by `psf`: its taps, a grid of them, or a shape such as `"motion:15,30"`. */
  restore(image: ImageData, psf: Psf | Grid | string, options?: Options): Promise<Restored<ImageData>>;
  restore(image: Samples, psf: Psf | Grid | string, options?: Options): Promise<Restored<Samples>>;
  async restore(
    image: ImageData | Samples,
    psf: Psf | Grid | string,
    { mask, weights, onProgress = () => undefined, signal, ...settings }: Options = {},
  ): Promise<Restored<ImageData | Samples>> {
    const [data, confidence, report] = await abortable(signal, (aborted) =>
      this.#device.restore(
        samplesOf(image),
        psf,
        mask && samplesOf(mask),
        JSON.stringify(settings),
        weights,
        onProgress,
        aborted,
      ),
    );
    const restored = image instanceof ImageData ? intoImageData(data, image) : { ...image, data };
    return { image: restored, confidence, report: report as Report };
  }

  /** Finds the PSF from the image itself. */
  async estimate(
    image: ImageData | Samples,
    way: Way = "auto",
    { onProgress = () => undefined, signal }: Job = {},
  ): Promise<Estimate> {
    const [psf, text, rest] = await abortable(signal, (aborted) =>
      this.#device.estimate(samplesOf(image), way, onProgress, aborted),
    );
    return { ...(rest as Estimate), psf: psf as Psf | undefined, text };
  }

  /** Tests that this browser and adapter give the right picture with every method. */
  async check(): Promise<Check[]> {
    const checks = (await this.#device.check()) as [boolean, string][];
    return checks.map(([passed, text]) => ({ passed, text }));
  }
}

function samplesOf(image: ImageData | Samples): Samples {
  return image instanceof ImageData ? fromImageData(image) : image;
}

async function abortable<T>(
  signal: AbortSignal | undefined,
  job: (aborted: Promise<unknown>) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const done = new AbortController();
  try {
    return await job(
      new Promise((resolve) => signal?.addEventListener("abort", resolve, { signal: done.signal })),
    );
  } catch (error) {
    throw signal?.aborted ? signal.reason : error;
  } finally {
    done.abort();
  }
}
