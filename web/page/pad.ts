/** The square that shows the PSF, and takes a drawing of one. */

import { clamp, element, pen } from "./dom.js";
import type { Point } from "./messages.js";

/** The canvas spans at least `span` of the PSF's pixels. */
export function drawPsf(canvas: HTMLCanvasElement, psf: ImageBitmap | undefined, span = 15): void {
  const context = pen(canvas);
  const side = canvas.width;
  context.clearRect(0, 0, side, side);
  if (!psf) return;
  const zoom = side / Math.max(psf.width + 2, psf.height + 2, span);
  const [width, height] = [zoom * psf.width, zoom * psf.height];
  context.imageSmoothingEnabled = false;
  context.drawImage(psf, (side - width) / 2, (side - height) / 2, width, height);
}

export class Pad {
  /** From -0.5 to 0.5 across. */
  stroke: Point[] = [];
  onStroke: () => void = () => undefined;
  /** While the user may draw, the pixels that the pad spans. */
  span: number | undefined;

  readonly #canvas = element("pad", HTMLCanvasElement);
  readonly #pen = pen(this.#canvas);

  constructor() {
    const canvas = this.#canvas;
    canvas.onpointerdown = (event) => {
      if (!this.span) return;
      canvas.setPointerCapture(event.pointerId);
      this.stroke = [];
      this.show(undefined);
      this.#pen.beginPath();
      this.#extend(event);
    };
    canvas.onpointermove = (event) => {
      if (this.span && canvas.hasPointerCapture(event.pointerId)) this.#extend(event);
    };
    canvas.onlostpointercapture = () => {
      if (this.span) this.onStroke();
    };
  }

  show(psf: ImageBitmap | undefined): void {
    drawPsf(this.#canvas, psf, this.span);
  }

  #extend({ offsetX, offsetY }: PointerEvent): void {
    const { clientWidth, width } = this.#canvas;
    const [x, y] = [offsetX, offsetY].map((at) => clamp(at / clientWidth, 0, 1));
    this.stroke.push([x - 0.5, y - 0.5]);
    Object.assign(this.#pen, { strokeStyle: "white", lineWidth: 6, lineJoin: "round" });
    this.#pen.lineTo(x * width, y * width);
    this.#pen.stroke();
  }
}
