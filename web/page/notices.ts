/** Notes and errors. They lie over the picture, so that nothing moves when one comes. */

import { element } from "./dom.js";

const messages = element("messages", HTMLElement);
element("dismiss", HTMLButtonElement).onclick = dismiss;

export function tell(kind: "note" | "error", text: string): void {
  messages.append(Object.assign(document.createElement("p"), { className: kind, textContent: text }));
}

export function dismiss(): void {
  messages.replaceChildren();
}
