/** The side panel: the blur, the method and its strength. */

import { element } from "./dom.js";
import type { Blur, Command, Layer, NamedBytes, Point } from "./messages.js";
import { Pad } from "./pad.js";

export async function read(file: File): Promise<NamedBytes> {
  return { name: file.name, bytes: new Uint8Array(await file.arrayBuffer()) };
}

/** Calls `take` with the file that the user chooses after pressing a button. */
export function onChoice(button: string, take: (file: File) => Promise<void>): void {
  const input = element(`${button}-file`, HTMLInputElement);
  element(button, HTMLButtonElement).onclick = () => {
    input.value = "";
    input.click();
  };
  input.onchange = () => input.files?.[0] && take(input.files[0]);
}

export class Controls {
  readonly pad = new Pad();
  onLayer: (layer: Layer) => void = () => undefined;

  readonly #form = element("controls", HTMLFormElement);
  readonly #pick = element("pick", HTMLButtonElement);
  readonly #send: (command: Command) => void;

  constructor(send: (command: Command) => void) {
    this.#send = send;
    element("blur", HTMLElement).oninput = this.pad.onStroke = () => {
      this.#changeBlur();
    };
    element("settings", HTMLElement).oninput = () => {
      this.#changeSettings();
    };
    element("estimate", HTMLButtonElement).onclick = () => {
      send({ kind: "blur", blur: { kind: "estimate" } });
    };
    this.#pick.onclick = () => {
      this.#setPicking(this.#pick.ariaPressed !== "true");
    };
    onChoice("open-psf", async (file) => {
      send({ kind: "blur", blur: { kind: "file", ...(await read(file)) } });
    });
    onChoice("open-mask", async (file) => {
      send({ kind: "mask", file: await read(file) });
    });
    element("remove-mask", HTMLButtonElement).onclick = () => {
      send({ kind: "mask" });
    };
    this.#refresh();
  }

  showMask(name: string | undefined): void {
    const remove = element("remove-mask", HTMLButtonElement);
    remove.hidden = name === undefined;
    remove.title = name ?? "";
  }

  forgetBlur(): void {
    this.#way.value = "find";
    this.pad.show(undefined);
    this.#setPicking(false);
    this.#refresh();
  }

  clickPicture([x, y]: Point): void {
    if (this.#pick.ariaPressed === "true") this.#send({ kind: "blur", blur: { kind: "light", x, y } });
    this.#setPicking(false);
  }

  get #way(): RadioNodeList {
    return this.#form.elements.namedItem("way") as RadioNodeList;
  }

  #setPicking(isPicking: boolean): void {
    this.#pick.ariaPressed = String(isPicking);
    document.body.classList.toggle("picking", isPicking);
  }

  #changeBlur(): void {
    this.#setPicking(false);
    this.#refresh();
    const { stroke, span = 0 } = this.pad;
    const blurs: Partial<Record<string, Blur>> = {
      motion: { kind: "motion", length: valueOf("length"), degrees: valueOf("degrees") },
      disk: { kind: "disk", radius: valueOf("radius") },
      gaussian: { kind: "gaussian", sigma: valueOf("sigma") },
      draw: stroke.length ? { kind: "drawn", path: stroke.map(([x, y]) => [x * span, y * span]) } : undefined,
    };
    const blur = blurs[this.#way.value];
    if (blur) this.#send({ kind: "blur", blur });
  }

  #changeSettings(): void {
    const [method, confidence] = [
      element("method", HTMLSelectElement),
      element("confidence", HTMLInputElement),
    ];
    confidence.disabled = !("confidence" in method.selectedOptions[0].dataset);
    this.#refresh();
    this.#send({
      kind: "settings",
      method: method.value,
      amount: valueOf("amount"),
      strength: valueOf("strength"),
      confidence: confidence.checked,
    });
    this.onLayer(confidence.checked && !confidence.disabled ? "confidence" : "after");
  }

  #refresh(): void {
    const way = (this.#form.dataset.way = this.#way.value);
    this.pad.span = way === "draw" ? valueOf("span") : undefined;
    for (const part of this.#form.querySelectorAll<HTMLElement>("[data-for]"))
      part.hidden = part.dataset.for !== way;
    for (const output of this.#form.querySelectorAll("output")) {
      const id = output.htmlFor.value;
      output.value = element(id, HTMLInputElement).ariaValueText = String(valueOf(id));
    }
  }
}

/** A slider of lengths or strengths holds the logarithm, so that small values get their share of it. */
function valueOf(id: string): number {
  const { valueAsNumber, dataset } = element(id, HTMLInputElement);
  return "log" in dataset ? Number((2 ** valueAsNumber).toPrecision(3)) : valueAsNumber;
}
