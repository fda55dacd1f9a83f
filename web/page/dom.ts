export function element<T extends HTMLElement>(id: string, type: new () => T): T {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

export function pen(canvas: HTMLCanvasElement): CanvasRenderingContext2D {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("the browser cannot draw");
  return context;
}

export function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}

/** Unlike one that is `disabled`, a button that is unavailable keeps the focus. */
export function setAvailable(button: string, isAvailable: boolean): void {
  element(button, HTMLButtonElement).ariaDisabled = String(!isAvailable);
}

export function onPress(id: string, act: (event: MouseEvent) => void): void {
  const button = element(id, HTMLButtonElement);
  button.onclick = (event) => {
    if (button.ariaDisabled !== "true") act(event);
  };
}
