/** What passes between the page and its worker. It mirrors `studio/src/messages.rs`. */

export interface NamedBytes {
  name: string;
  bytes: Uint8Array<ArrayBuffer>;
}

export type Point = [x: number, y: number];

export type Blur =
  | { kind: "estimate" }
  | { kind: "light"; x: number; y: number }
  | { kind: "motion"; length: number; degrees: number }
  | { kind: "disk"; radius: number }
  | { kind: "gaussian"; sigma: number }
  | { kind: "drawn"; path: Point[] }
  | ({ kind: "file" } & NamedBytes);

export type Command =
  | ({ kind: "open" } & NamedBytes)
  | { kind: "blur"; blur: Blur }
  | { kind: "settings"; method: string; amount: number; strength: number; confidence: boolean }
  | { kind: "mask"; file?: NamedBytes }
  | { kind: "look"; x: number; y: number }
  | { kind: "cancel" }
  | { kind: "resume" }
  | { kind: "save"; name: string };

export type Layer = "before" | "after" | "confidence";

export type Activity = "idle" | "estimating" | "restoring" | "saving" | "stopped";

/** The worker turns the studio's pixels into bitmaps, and adds the last two kinds. */
export type News<Pixels = ImageBitmap> =
  | { kind: "opened"; name: string; result: string; width: number; height: number }
  | { kind: "patch"; layer: Layer; x: number; y: number; pixels: Pixels }
  | { kind: "clear"; layer: Layer }
  | { kind: "psf"; pixels?: Pixels; text: string }
  | { kind: "mask"; name?: string }
  | { kind: "status"; activity: Activity; text: string; share?: number }
  | { kind: "note" | "error"; text: string }
  | ({ kind: "saved" } & NamedBytes)
  | { kind: "ready"; adapter: string; isGpu: boolean };
