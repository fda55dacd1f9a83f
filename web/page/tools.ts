/** What a click or a drag on the picture does, apart from panning. */

import { element } from "./dom.js";
import type { Place, Point, Stroke } from "./messages.js";
import { Slider } from "./slider.js";

export type Tool = "light" | "area" | "restore" | "keep";

export class Tools {
  onPlace: (place: Place) => void = () => undefined;
  onStroke: (stroke: Stroke) => void = () => undefined;
  onChange: () => void = () => undefined;

  readonly #buttons = document.querySelectorAll<HTMLElement>("button[data-tool]");
  readonly #brush = element("brush", Slider);
  #tool: Tool | undefined;

  constructor() {
    for (const button of this.#buttons) {
      button.onclick = () => {
        this.take(this.#tool === button.dataset.tool ? undefined : (button.dataset.tool as Tool));
      };
    }
  }

  get tool(): Tool | undefined {
    return this.#tool;
  }

  get isBrush(): boolean {
    return this.#tool === "restore" || this.#tool === "keep";
  }

  /** In CSS pixels, so that zooming in gives a finer brush. */
  get brushWidth(): number {
    return this.#brush.value;
  }

  take(tool: Tool | undefined): void {
    this.#tool = tool;
    document.body.dataset.tool = this.isBrush ? "brush" : (tool ?? "none");
    for (const button of this.#buttons) button.ariaPressed = String(button.dataset.tool === tool);
    this.onChange();
  }

  /** Uses the tool along a path in the picture's pixels, each of which spans `zoom` CSS pixels. */
  use(path: Point[], zoom: number): void {
    const [from, to] = [path[0], path[path.length - 1]];
    if (this.isBrush) {
      this.onStroke({ path, radius: this.brushWidth / 2 / zoom, restores: this.#tool === "restore" });
    } else if (this.#tool === "area") {
      this.onPlace({ kind: "area", from, to });
    } else if (this.#tool === "light") {
      this.onPlace({ kind: "light", x: Math.floor(to[0]), y: Math.floor(to[1]) });
    }
  }
}
