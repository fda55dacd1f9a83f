/** What passes between the page and its worker. It mirrors `studio/src/messages.rs`. */

export interface NamedBytes {
  name: string;
  bytes: Uint8Array<ArrayBuffer>;
}

export type Point = [x: number, y: number];

export type Place =
  { kind: "whole" } | { kind: "area"; from: Point; to: Point } | { kind: "light"; x: number; y: number };

export type Blur =
  | { kind: "find"; place: Place; choice?: number }
  | { kind: "motion"; length: number; degrees: number }
  | { kind: "disk"; radius: number }
  | { kind: "gaussian"; sigma: number }
  | { kind: "drawn"; path: Point[]; size: number }
  | { kind: "file"; file?: NamedBytes };

export interface Settings {
  method: string;
  amount: number;
  strength: number;
  confidence: boolean;
}

export interface Stroke {
  path: Point[];
  radius: number;
  restores: boolean;
}

export type Edit =
  | { kind: "blur"; blur: Blur }
  | ({ kind: "settings" } & Settings)
  | { kind: "mask"; file?: NamedBytes }
  | ({ kind: "paint" } & Stroke)
  | { kind: "undo" | "redo" };

export type Command =
  | ({ kind: "open" } & NamedBytes)
  | { kind: "edit"; edit: Edit }
  | { kind: "look"; x: number; y: number }
  | { kind: "turn"; page: number }
  | { kind: "cancel" | "resume" }
  | { kind: "save"; name: string };

export type Layer = "before" | "after" | "confidence";

export type Activity = "idle" | "opening" | "estimating" | "restoring" | "saving" | "stopped";

export interface MethodText {
  method: string;
  title: string;
  description: string;
  has_confidence: boolean;
}

export interface PsfView<Pixels = ImageBitmap> {
  pixels?: Pixels;
  text: string;
  advice: string;
  choices: Pixels[];
  chosen?: number;
}

/** The worker turns the studio's pixels into bitmaps, and adds the last two kinds. */
export type News<Pixels = ImageBitmap> =
  | {
      kind: "opened";
      name: string;
      result: string;
      width: number;
      height: number;
      pages: number;
      page: number;
    }
  | { kind: "controls"; blur: Blur; settings: Settings }
  | { kind: "history"; can_undo: boolean; can_redo: boolean }
  | { kind: "patch"; layer: Layer; x: number; y: number; pixels: Pixels }
  | { kind: "clear"; layer: Layer }
  | ({ kind: "psf" } & PsfView<Pixels>)
  | { kind: "mask"; veil?: Pixels }
  | { kind: "status"; activity: Activity; text: string; share?: number }
  | { kind: "note" | "error"; text: string }
  | ({ kind: "saved" } & NamedBytes)
  | { kind: "ready"; adapter: string; isGpu: boolean; methods: MethodText[] }
  | { kind: "failed"; cause: "download" | "browser" };
