/** Files that the user chooses, and those that they are given. */

import { element } from "./dom.js";
import type { NamedBytes } from "./messages.js";
import { tell } from "./notices.js";

/** Calls `take` with a file's contents, if it can be read. */
export async function read(file: File, take: (file: NamedBytes) => void): Promise<void> {
  const buffer = await file.arrayBuffer().catch(() => undefined);
  if (buffer) take({ name: file.name, bytes: new Uint8Array(buffer) });
  else tell("error", `“${file.name}” could not be read. Check that it is a file, and choose it again.`);
}

export async function fetchSample(name: string, take: (file: NamedBytes) => void): Promise<void> {
  const bytes = await fetch(name)
    .then((response) => (response.ok ? response.bytes() : undefined))
    .catch(() => undefined);
  if (bytes) take({ name, bytes });
  else tell("error", "The sample could not be downloaded. Check your connection, and try again.");
}

/** Calls `take` with the file that the user chooses after pressing a button. */
export function onChoice(button: string, take: (file: NamedBytes) => void): void {
  const input = element(`${button}-file`, HTMLInputElement);
  element(button, HTMLButtonElement).onclick = () => {
    input.value = "";
    input.click();
  };
  input.onchange = () => input.files?.[0] && read(input.files[0], take);
}

export function download({ name, bytes }: NamedBytes): void {
  const href = URL.createObjectURL(new Blob([bytes]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => {
    URL.revokeObjectURL(href);
  }, 60_000);
}
