/** A slider beside its number, which can be typed. Its range, unit and first value are attributes. */

import { clamp } from "./dom.js";

/** A finger that has moved this many CSS pixels sideways means to slide. */
const SLOP = 8;

export class Slider extends HTMLElement {
  onChange: () => void = () => undefined;

  readonly #range = document.createElement("input");
  readonly #number = document.createElement("input");
  #value = 0;
  /** Where a finger came down, until it shows whether it slides, taps or scrolls. */
  #touch: { x: number; y: number; position?: number } | undefined;

  connectedCallback(): void {
    const { name = "", unit = "", min, max, step } = this.dataset;
    Object.assign(this.#range, {
      type: "range",
      id: `${this.id}-range`,
      min: this.#positionOf(Number(min)),
      max: this.#positionOf(Number(max)),
      step: this.#isLogarithmic ? "any" : step,
    });
    Object.assign(this.#number, {
      type: "number",
      min,
      max,
      step,
      ariaLabel: unit ? `${name}, in ${unit}` : `${name}, by number`,
    });
    this.append(
      Object.assign(document.createElement("label"), { htmlFor: this.#range.id, textContent: name }),
      this.#range,
      this.#number,
      Object.assign(document.createElement("span"), { textContent: unit, ariaHidden: "true" }),
    );
    this.value = Number(this.dataset.value);
    this.#number.onchange = () => {
      this.#take(this.#number.valueAsNumber);
    };
    this.#range.oninput = () => {
      this.#slide();
    };
    this.#watchFingers();
  }

  get value(): number {
    return this.#value;
  }

  set value(value: number) {
    const { min, max, step, unit = "" } = this.dataset;
    const stepsInOne = 1 / Number(step);
    this.#value = Math.round(clamp(value, Number(min), Number(max)) * stepsInOne) / stepsInOne;
    this.#number.valueAsNumber = this.#value;
    this.#range.valueAsNumber = this.#positionOf(this.#value);
    this.#range.ariaValueText = `${String(this.#value)} ${unit}`;
  }

  /** For a slider of whole numbers whose end is known only later. */
  set max(max: number) {
    this.dataset.max = this.#range.max = this.#number.max = String(max);
  }

  /** Such a slider gives small lengths their share of it. */
  get #isLogarithmic(): boolean {
    return "log" in this.dataset;
  }

  #positionOf(value: number): number {
    return this.#isLogarithmic ? Math.log(value) : value;
  }

  /** What is no number leaves the value as it was. */
  #take(value: number): void {
    const earlier = this.#value;
    this.value = Number.isNaN(value) ? earlier : value;
    if (this.#value !== earlier) this.onChange();
  }

  #moveTo(position: number): void {
    this.#take(this.#isLogarithmic ? Math.exp(position) : position);
    // An arrow key may move it by less than one step of the value.
    this.#range.valueAsNumber = position;
  }

  #slide(): void {
    if (!this.#touch) {
      this.#moveTo(this.#range.valueAsNumber);
      return;
    }
    this.#touch.position = this.#range.valueAsNumber;
    this.#range.valueAsNumber = this.#positionOf(this.#value);
  }

  /** A browser moves a slider as soon as it is touched, even if the finger then scrolls the panel. */
  #watchFingers(): void {
    const range = this.#range;
    range.onpointerdown = ({ pointerType, x, y }) => {
      this.#touch = pointerType === "mouse" ? undefined : { x, y };
    };
    range.onpointermove = ({ x, y }) => {
      const touch = this.#touch;
      if (touch && Math.abs(x - touch.x) > Math.max(SLOP, Math.abs(y - touch.y))) this.#touch = undefined;
    };
    range.onpointerup = ({ y }) => {
      const touch = this.#touch;
      this.#touch = undefined;
      if (touch?.position !== undefined && Math.abs(y - touch.y) < SLOP) this.#moveTo(touch.position);
    };
    range.onkeydown = () => {
      this.#touch = undefined;
    };
    range.addEventListener("touchend", () => {
      this.#touch = undefined;
    });
  }
}

customElements.define("value-slider", Slider);
