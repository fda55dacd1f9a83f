/** The picture: before on the left of a divider and after on its right, with zoom and pan. */

import { clamp, element, pen } from "./dom.js";
import type { Layer, Point } from "./messages.js";

const MOST_ZOOM = 32;

interface Patch {
  layer: Layer;
  x: number;
  y: number;
  pixels: ImageBitmap;
}

export class View {
  /** Told the pixel in the middle whenever it changes, and any that is clicked. */
  onLook: (pixel: Point) => void = () => undefined;
  onClick: (pixel: Point) => void = () => undefined;

  readonly #stage = element("stage", HTMLElement);
  readonly #canvas = element("picture", HTMLCanvasElement);
  readonly #divider = element("divider", HTMLInputElement);
  readonly #pointers = new Map<number, Point>();
  #patches: Patch[] = [];
  #right: Layer = "after";
  #size: Point = [1, 1];
  #centre: Point = [0, 0];
  /** CSS pixels for each of the picture's; none fits it to the stage. */
  #chosenZoom: number | undefined;
  #dragged = 0;

  constructor() {
    const canvas = this.#canvas;
    new ResizeObserver(() => {
      this.#move([0, 0]);
    }).observe(canvas);
    this.#divider.oninput = () => {
      this.#draw();
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#zoomBy(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 400)), this.#offset(event));
    };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#offset(event));
      this.#dragged = 0;
    };
    canvas.onpointermove = (event) => {
      this.#drag(event);
    };
    canvas.onlostpointercapture = (event) => this.#pointers.delete(event.pointerId);
    canvas.onclick = (event) => {
      if (this.#dragged < 6) this.#click(this.#offset(event));
    };
    canvas.onkeydown = (event) => {
      this.#press(event);
    };
  }

  open(width: number, height: number): void {
    this.clear();
    [this.#size, this.#centre] = [
      [width, height],
      [width / 2, height / 2],
    ];
    this.zoomTo(undefined);
  }

  add(patch: Patch): void {
    this.#patches.push(patch);
    this.#draw();
  }

  /** With no layer, all of them. */
  clear(layer?: Layer): void {
    const isStale = (patch: Patch): boolean => !layer || patch.layer === layer;
    for (const patch of this.#patches.filter(isStale)) patch.pixels.close();
    this.#patches = this.#patches.filter((patch) => !isStale(patch));
    this.#draw();
  }

  showOnRight(layer: Layer): void {
    this.#right = layer;
    element("right-name", HTMLElement).textContent = layer === "after" ? "After" : "Confidence";
    this.#draw();
  }

  zoomTo(zoom: number | undefined): void {
    this.#chosenZoom = zoom;
    this.#move([0, 0]);
  }

  get #area(): Point {
    return [this.#canvas.clientWidth, this.#canvas.clientHeight];
  }

  get #fit(): number {
    return clamp(Math.min(...both((axis) => this.#area[axis] / this.#size[axis])), 1e-4, MOST_ZOOM);
  }

  get #zoom(): number {
    return this.#chosenZoom ?? this.#fit;
  }

  /** From the middle of the stage. */
  #offset(event: MouseEvent): Point {
    return [event.offsetX - this.#area[0] / 2, event.offsetY - this.#area[1] / 2];
  }

  #drag(event: PointerEvent): void {
    const [from, to] = [this.#pointers.get(event.pointerId), this.#offset(event)];
    if (!from) return;
    const other = [...this.#pointers.values()].find((pointer) => pointer !== from);
    this.#pointers.set(event.pointerId, to);
    this.#dragged += distance(from, to);
    if (other) this.#zoomBy(distance(to, other) / Math.max(distance(from, other), 1), other);
    else this.#move(both((axis) => from[axis] - to[axis]));
  }

  #press(event: KeyboardEvent): void {
    const steps: Partial<Record<string, Point>> = {
      ArrowLeft: [-1, 0],
      ArrowRight: [1, 0],
      ArrowUp: [0, -1],
      ArrowDown: [0, 1],
    };
    const step = steps[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    else if (step) this.#move(both((axis) => step[axis] * (event.shiftKey ? 4 : 40)));
    else if (event.key === "+" || event.key === "=") this.#zoomBy(Math.SQRT2, [0, 0]);
    else if (event.key === "-") this.#zoomBy(Math.SQRT1_2, [0, 0]);
    else if (event.key === "0") this.zoomTo(undefined);
    else if (event.key === "Enter") this.#click([0, 0]);
    else return;
    event.preventDefault();
  }

  #click(offset: Point): void {
    const pixel = both((axis) => Math.floor(this.#centre[axis] + offset[axis] / this.#zoom));
    if (pixel.every((at, axis) => at >= 0 && at < this.#size[axis])) this.onClick(pixel);
  }

  #zoomBy(factor: number, about: Point): void {
    const earlier = this.#zoom;
    this.#chosenZoom = clamp(earlier * factor, Math.min(this.#fit, 0.5), MOST_ZOOM);
    this.#move(both((axis) => about[axis] * (this.#zoom / earlier - 1)));
  }

  #move(by: Point): void {
    this.#centre = both((axis) => {
      const half = Math.min(this.#area[axis] / this.#zoom, this.#size[axis]) / 2;
      return clamp(this.#centre[axis] + by[axis] / this.#zoom, half, this.#size[axis] - half);
    });
    this.onLook(this.#centre);
    this.#draw();
  }

  #draw(): void {
    const [width, height] = both((axis) => Math.round(this.#area[axis] * devicePixelRatio));
    const [context, zoom, split] = [
      pen(this.#canvas),
      this.#zoom * devicePixelRatio,
      this.#divider.valueAsNumber,
    ];
    Object.assign(this.#canvas, { width, height });
    // Enlarged pixels stay square, so that no smoothing is mistaken for blur.
    Object.assign(context, { imageSmoothingEnabled: zoom < 2, imageSmoothingQuality: "high" });
    const place = (pixel: Point): Point =>
      both((axis) => Math.round([width, height][axis] / 2 + (pixel[axis] - this.#centre[axis]) * zoom));
    for (const layer of ["before", this.#right]) {
      for (const { x, y, pixels } of this.#patches.filter((patch) => patch.layer === layer)) {
        const [[left, top], [right, bottom]] = [place([x, y]), place([x + pixels.width, y + pixels.height])];
        context.drawImage(pixels, left, top, right - left, bottom - top);
      }
      context.rect((width * split) / 100, 0, width, height);
      context.clip();
    }
    this.#stage.style.setProperty("--split", `${String(split)}%`);
    this.#stage.classList.toggle(
      "has-result",
      this.#patches.some((patch) => patch.layer === this.#right),
    );
  }
}

function both(along: (axis: 0 | 1) => number): Point {
  return [along(0), along(1)];
}

function distance(a: Point, b: Point): number {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}
