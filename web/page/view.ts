/** The picture: before on the left of a divider and after on its right, with zoom and pan. */

import { clamp, element, pen } from "./dom.js";
import type { Layer, Place, Point } from "./messages.js";
import type { Tools } from "./tools.js";

const MOST_ZOOM = 32;

interface Patch {
  layer: Layer;
  x: number;
  y: number;
  pixels: ImageBitmap;
}

export class View {
  /** Told the pixel in the middle whenever it changes. */
  onLook: (pixel: Point) => void = () => undefined;

  readonly #stage = element("stage", HTMLElement);
  readonly #canvas = element("picture", HTMLCanvasElement);
  readonly #divider = element("divider", HTMLInputElement);
  readonly #pointers = new Map<number, Point>();
  readonly #tools: Tools;
  #patches: Patch[] = [];
  #right: Layer = "after";
  #size: Point = [1, 1];
  #centre: Point = [0, 0];
  /** CSS pixels for each of the picture's; none fits it to the stage. */
  #chosenZoom: number | undefined;
  #dragged = 0;
  /** The pixels that a brush or a rectangle has been dragged through so far. */
  #trace: Point[] | undefined;
  #veil: ImageBitmap | undefined;
  #outline: { from: Point; to: Point } | undefined;

  constructor(tools: Tools) {
    this.#tools = tools;
    tools.onChange = this.#draw.bind(this);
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
      // A second finger zooms instead.
      const isTracing =
        (tools.isBrush || tools.tool === "area") && this.#pointers.size === 1 && !event.button;
      this.#trace = isTracing ? [this.#pixelAt(this.#offset(event))] : undefined;
      this.#draw();
    };
    canvas.onpointermove = (event) => {
      this.#drag(event);
    };
    canvas.onpointerup = () => {
      if (this.#trace) tools.use(this.#trace, this.#zoom);
    };
    canvas.onlostpointercapture = (event) => {
      this.#pointers.delete(event.pointerId);
      this.#trace = undefined;
      this.#draw();
    };
    canvas.onclick = (event) => {
      if (tools.tool === "light" && this.#dragged < 6) this.#click(this.#offset(event));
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
    this.#remove(({ layer, x, y }) => layer === patch.layer && x === patch.x && y === patch.y);
    this.#patches.push(patch);
    this.#draw();
  }

  /** With no layer, all of them. */
  clear(layer?: Layer): void {
    this.#remove((patch) => !layer || patch.layer === layer);
    this.#draw();
  }

  focus(): void {
    this.#canvas.focus();
  }

  showVeil(veil: ImageBitmap | undefined): void {
    this.#veil?.close();
    this.#veil = veil;
    this.#draw();
  }

  showPlace(place: Place | undefined): void {
    this.#outline = place?.kind === "area" ? place : undefined;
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

  #remove(isStale: (patch: Patch) => boolean): void {
    for (const patch of this.#patches.filter(isStale)) patch.pixels.close();
    this.#patches = this.#patches.filter((patch) => !isStale(patch));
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

  #pixelAt(offset: Point): Point {
    return both((axis) => this.#centre[axis] + offset[axis] / this.#zoom);
  }

  #drag(event: PointerEvent): void {
    const [from, to] = [this.#pointers.get(event.pointerId), this.#offset(event)];
    if (!from) return;
    const other = [...this.#pointers.values()].find((pointer) => pointer !== from);
    this.#pointers.set(event.pointerId, to);
    this.#dragged += distance(from, to);
    this.#trace?.push(this.#pixelAt(to));
    if (this.#trace) this.#draw();
    else if (other) this.#zoomBy(distance(to, other) / Math.max(distance(from, other), 1), other);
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
    else if (event.key === "Enter" && this.#tools.tool === "area") this.#useAllInView();
    else if (event.key === "Enter") this.#click([0, 0]);
    else return;
    event.preventDefault();
  }

  #click(offset: Point): void {
    const pixel = this.#pixelAt(offset);
    if (pixel.every((at, axis) => at >= 0 && at < this.#size[axis])) this.#tools.use([pixel], this.#zoom);
  }

  #useAllInView(): void {
    const corners = [-0.5, 0.5].map((side) => this.#pixelAt(both((axis) => side * this.#area[axis])));
    this.#tools.use(corners, this.#zoom);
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
    const context = pen(this.#canvas);
    const zoom = this.#zoom * devicePixelRatio;
    // A brush must show all that it has done.
    const split = this.#tools.isBrush ? 0 : this.#divider.valueAsNumber;
    Object.assign(this.#canvas, { width, height });
    // Enlarged pixels stay square, so that no smoothing is mistaken for blur.
    Object.assign(context, { imageSmoothingEnabled: zoom < 2, imageSmoothingQuality: "high" });
    context.save();
    for (const layer of ["before", this.#right]) {
      for (const { x, y, pixels } of this.#patches.filter((patch) => patch.layer === layer)) {
        context.drawImage(pixels, ...this.#box([x, y], [x + pixels.width, y + pixels.height]));
      }
      context.rect((width * split) / 100, 0, width, height);
      context.clip();
    }
    context.restore();
    this.#drawMarks(context);
    this.#stage.style.setProperty("--split", `${String(split)}%`);
    this.#stage.classList.toggle(
      "has-result",
      this.#patches.some((patch) => patch.layer === this.#right),
    );
  }

  /** The mask, the area that is looked in, and what is being dragged. */
  #drawMarks(context: CanvasRenderingContext2D): void {
    const { tool, isBrush, brushWidth } = this.#tools;
    if (isBrush && this.#veil) context.drawImage(this.#veil, ...this.#box([0, 0], this.#size));
    const trace = this.#trace;
    const corners =
      tool === "area" && trace ? { from: trace[0], to: trace[trace.length - 1] } : this.#outline;
    Object.assign(context, { strokeStyle: "#ffe14d", lineWidth: 2 * devicePixelRatio });
    if (corners) context.strokeRect(...this.#box(corners.from, corners.to));
    if (!isBrush || !trace) return;
    Object.assign(context, {
      strokeStyle: tool === "restore" ? "#fff6" : "#c81e3c66",
      lineWidth: brushWidth * devicePixelRatio,
      lineCap: "round",
      lineJoin: "round",
    });
    context.beginPath();
    for (const pixel of [trace[0], ...trace]) context.lineTo(...this.#onCanvas(pixel));
    context.stroke();
  }

  #onCanvas(pixel: Point): Point {
    const fromCorner = both((axis) => this.#area[axis] / 2 + (pixel[axis] - this.#centre[axis]) * this.#zoom);
    return both((axis) => Math.round(fromCorner[axis] * devicePixelRatio));
  }

  /** The left, top, width and height on the canvas of a rectangle of the picture. */
  #box(from: Point, to: Point): [number, number, number, number] {
    const [left, top] = this.#onCanvas(from);
    const [right, bottom] = this.#onCanvas(to);
    return [left, top, right - left, bottom - top];
  }
}

function both(along: (axis: 0 | 1) => number): Point {
  return [along(0), along(1)];
}

function distance(a: Point, b: Point): number {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}
