/** The amount, the method and its strength. */

import { element } from "./dom.js";
import type { Edit, Layer, MethodText, Settings } from "./messages.js";
import { Slider } from "./slider.js";

export class SettingsControls {
  /** Told which layer belongs on the right of the divider. */
  onLayer: (layer: Layer) => void = () => undefined;

  readonly #amount = element("amount", Slider);
  readonly #strength = element("strength", Slider);
  readonly #method = element("method", HTMLSelectElement);
  readonly #confidence = element("confidence", HTMLInputElement);
  #methods: MethodText[] = [];

  constructor(edit: (edit: Edit) => void) {
    const change = (): void => {
      this.#refresh();
      edit({
        kind: "settings",
        method: this.#method.value,
        amount: this.#amount.value / 100,
        strength: this.#strength.value / 100,
        confidence: this.#confidence.checked,
      });
    };
    this.#amount.onChange = this.#strength.onChange = change;
    this.#method.oninput = this.#confidence.oninput = change;
  }

  offer(methods: MethodText[]): void {
    this.#methods = methods;
    this.#method.replaceChildren(...methods.map(({ title, method }) => new Option(title, method)));
  }

  set({ method, amount, strength, confidence }: Settings): void {
    this.#method.value = method;
    this.#amount.value = 100 * amount;
    this.#strength.value = 100 * strength;
    this.#confidence.checked = confidence;
    this.#refresh();
  }

  #refresh(): void {
    const { description, has_confidence } = this.#methods[this.#method.selectedIndex];
    element("method-text", HTMLElement).textContent = description;
    this.#confidence.disabled = !has_confidence;
    this.onLayer(this.#confidence.checked && has_confidence ? "confidence" : "after");
  }
}
