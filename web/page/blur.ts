/** The panel's part for the blur. The way that it shows is always that of the blur in use. */

import { element, onPress, setAvailable } from "./dom.js";
import { onChoice } from "./files.js";
import type { Blur, Edit, NamedBytes, Place, PsfView } from "./messages.js";
import { drawPsf, Pad } from "./pad.js";
import { Slider } from "./slider.js";

const slider = (id: string): Slider => element(id, Slider);

export class BlurControls {
  /** Told each blur that the controls come to show. */
  onShow: (blur: Blur) => void = () => undefined;

  readonly #part = element("blur", HTMLElement);
  readonly #way = element("controls", HTMLFormElement).elements.namedItem("way") as RadioNodeList;
  readonly #pad = new Pad();
  readonly #edit: (edit: Edit) => void;
  #found: Blur = { kind: "find", place: { kind: "whole" } };
  #file: NamedBytes | undefined;

  constructor(edit: (edit: Edit) => void) {
    this.#edit = edit;
    const change = this.#change.bind(this);
    element("ways", HTMLElement).oninput = change;
    this.#pad.onStroke = change;
    for (const slider of this.#part.querySelectorAll<Slider>("value-slider")) slider.onChange = change;
    onPress("whole", () => {
      this.lookAt({ kind: "whole" });
    });
    onChoice("open-psf", (file) => {
      this.#file = file;
      this.#change();
    });
  }

  lookAt(place: Place): void {
    this.#found = { kind: "find", place };
    this.#change();
  }

  /** Drops what belongs to the last picture. */
  forget(): void {
    this.#pad.stroke = [];
    this.#file = undefined;
  }

  /** Shows a blur that the studio has gone back to. */
  set(blur: Blur): void {
    this.#way.value = blur.kind;
    if (blur.kind === "find") this.#found = blur;
    if (blur.kind === "file") this.#file = blur.file;
    if (blur.kind === "drawn") this.#pad.stroke = blur.path;
    // Each of a blur's numbers has the slider of its name.
    for (const [name, value] of Object.entries(blur.kind === "find" ? {} : blur)) {
      if (typeof value === "number") slider(name).value = value;
    }
    this.#show(blur);
  }

  showPsf({ pixels, text, advice, choices, chosen }: PsfView): void {
    this.#pad.show(pixels);
    element("psf-text", HTMLElement).textContent = text;
    element("advice", HTMLElement).textContent = advice;
    // The buttons are kept, so that the one that was pressed keeps the focus.
    const list = element("choices", HTMLElement);
    while (list.children.length > choices.length) list.lastElementChild?.remove();
    choices.forEach((psf, index) => {
      const button = list.children.item(index) ?? list.appendChild(this.#choiceButton(index));
      button.ariaPressed = String(index === chosen);
      drawPsf(button.firstElementChild as HTMLCanvasElement, psf);
    });
  }

  #choiceButton(index: number): HTMLButtonElement {
    const button = Object.assign(document.createElement("button"), { type: "button" });
    button.ariaLabel = `Guess ${String(index + 1)}`;
    button.append(Object.assign(document.createElement("canvas"), { width: 128, height: 128 }));
    button.onclick = () => {
      if (this.#found.kind === "find") this.#found.choice = index;
      this.#change();
    };
    return button;
  }

  get #blur(): Blur {
    switch (this.#way.value) {
      case "motion":
        return { kind: "motion", length: slider("length").value, degrees: slider("degrees").value };
      case "disk":
        return { kind: "disk", radius: slider("radius").value };
      case "gaussian":
        return { kind: "gaussian", sigma: slider("sigma").value };
      case "drawn":
        return { kind: "drawn", path: this.#pad.stroke, size: slider("size").value };
      case "file":
        return { kind: "file", file: this.#file };
      default:
        return this.#found;
    }
  }

  #change(): void {
    const blur = this.#blur;
    this.#show(blur);
    this.#edit({ kind: "blur", blur });
  }

  #show(blur: Blur): void {
    this.#part.dataset.way = blur.kind;
    this.#pad.span = blur.kind === "drawn" ? blur.size : undefined;
    for (const part of this.#part.querySelectorAll<HTMLElement>("[data-for]")) {
      part.hidden = part.dataset.for !== blur.kind;
    }
    setAvailable("whole", blur.kind === "find" && blur.place.kind !== "whole");
    this.onShow(blur);
  }
}
