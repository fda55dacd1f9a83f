import type { LibraryOptions } from "./generated.js";

/** An image in any units: rows from the top, with each pixel's channels together. NaN is unseen. */
export interface Samples {
  width: number;
  height: number;
  /** Three are taken as RGB. */
  channels: number;
  data: Float32Array;
  /** It is a camera's 8-bit photo, from 0 to 255. */
  photo?: boolean;
}

/** The picture of a point of light, the same way up as the image. Its origin is its middle. */
export interface Psf {
  width: number;
  height: number;
  /** 1 if the image's channels share it, which is the default. With more, `data` has one plane after another. */
  channels?: number;
  data: Float32Array;
  /** It is an estimate rather than a measurement. */
  rough?: boolean;
  /** The share of a restoration by it that is taken. An estimate that is unsure has less than 1. */
  trust?: number;
  /** If it varies over the frame: rows of equal cells, each with the PSF in its middle. */
  grid?: Psf[][];
}

/** A PSF that varies over the frame needs only its cells. */
export interface Grid extends Pick<Psf, "rough" | "trust"> {
  grid: Psf[][];
}

export type Method = NonNullable<LibraryOptions["method"]>;

/** What to find a PSF from. `streak:X,Y` is the trail of the light at that pixel. */
export type Way =
  | "auto"
  | "blind"
  | "streak"
  | `streak:${number},${number}`
  | "stars"
  | "lens"
  | "turning"
  | "moffat"
  | "gaussian"
  | "disk"
  | "motion";

export interface Job {
  /** Told the share of the work that is done, from 0 to 1. */
  onProgress?: (share: number) => void;
  /** Cancels it. */
  signal?: AbortSignal;
}

/** The defaults find everything from the image. Levels are in the image's units. */
export interface Options extends LibraryOptions, Job {
  /** A picture of the same size: restore fully where it is white, or 1, and not where it is black. */
  mask?: ImageData | Samples;
  /** Also give the map of how far each sample was trusted. */
  confidence?: boolean;
  /** A safetensors file from `unsmear train`. */
  weights?: Uint8Array;
}

export interface Restored<Image> {
  image: Image;
  /** If it was asked for: from 0 to 1 for each sample, with three to a pixel for `ImageData`. */
  confidence?: Float32Array;
  report: Report;
}

/** The settings that were used, the automatic ones included. */
export interface Report {
  method: Method;
  noise?: number;
  gain?: number;
  white?: number;
  fidelity: "exact" | "rough";
  lambda?: number;
  iterations?: number;
  /** How far the result, blurred again, is from the image, in deviations of the noise. */
  misfit?: number;
  tiles: number;
}

export interface Estimate {
  /** With none, the picture is best left as it is. */
  psf?: Psf;
  /** A sentence for the user. */
  text: string;
  finding: "blind" | "streak" | "stars" | "shape" | "focus" | "sharp" | "unclear";
  /** Its formula, if one was fitted. */
  shape?: string;
  /** Where `auto` went by edges or a trail, the probability that restoring by it does no harm. */
  safety?: number;
  stars?: { count: number; fwhm: number; ellipticity: number };
}

export interface Check {
  passed: boolean;
  /** A row of a table: the job, its tier, and how well it agreed. */
  text: string;
}
