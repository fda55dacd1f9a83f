/** The page: it draws what the studio sends, and sends back what the user does. */

import { Controls, onChoice, read } from "./controls.js";
import { element } from "./dom.js";
import type { Activity, Command, NamedBytes, News } from "./messages.js";
import { View } from "./view.js";

const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
const [view, controls] = [new View(), new Controls(send)];
const [messages, progress] = [element("messages", HTMLElement), element("progress", HTMLProgressElement)];
const [save, stop] = [element("save", HTMLButtonElement), element("stop", HTMLButtonElement)];
const psfText = element("psf-text", HTMLElement);
const state = { activity: "idle" as Activity, hasPsf: false, resultName: "" };

function send(command: Command): void {
  if (command.kind !== "look") messages.replaceChildren();
  worker.postMessage(command, "bytes" in command ? [command.bytes.buffer] : []);
}

function tell(kind: "note" | "error", text: string): void {
  messages.append(Object.assign(document.createElement("p"), { className: kind, textContent: text }));
}

function download({ name, bytes }: NamedBytes): void {
  const href = URL.createObjectURL(new Blob([bytes]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => {
    URL.revokeObjectURL(href);
  }, 60_000);
}

function showStatus(activity: Activity, text: string, share?: number): void {
  state.activity = activity;
  const status = element("status", HTMLElement);
  // A screen reader would repeat it at each step of progress.
  if (status.textContent !== text) status.textContent = text;
  stop.hidden = activity === "idle";
  stop.textContent = activity === "stopped" ? "Resume" : "Cancel";
  progress.hidden = activity === "idle" || activity === "stopped";
  if (share === undefined) progress.removeAttribute("value");
  else progress.value = share;
  element("controls", HTMLElement).inert = activity === "saving";
}

function take(news: News): void {
  switch (news.kind) {
    case "ready":
      showStatus("idle", "Ready");
      element("adapter", HTMLElement).textContent = news.isGpu ? "On your GPU" : "On your CPU";
      element("adapter", HTMLElement).title = news.adapter;
      break;
    case "mask":
      controls.showMask(news.name);
      break;
    case "opened":
      document.body.dataset.page = "open";
      document.title = `${news.name} – unsmear`;
      [state.hasPsf, state.resultName, psfText.textContent] = [false, news.result, ""];
      view.open(news.width, news.height);
      controls.forgetBlur();
      break;
    case "patch":
      view.add(news);
      break;
    case "clear":
      view.clear(news.layer);
      break;
    case "psf":
      [state.hasPsf, psfText.textContent] = [Boolean(news.pixels), news.text];
      controls.pad.show(news.pixels);
      break;
    case "status":
      showStatus(news.activity, news.text, news.share);
      break;
    case "saved":
      download(news);
      break;
    default:
      tell(news.kind, news.text);
  }
  save.disabled = !state.hasPsf || state.activity === "saving" || state.activity === "estimating";
}

async function open(file: File): Promise<void> {
  send({ kind: "open", ...(await read(file)) });
}

worker.onmessage = ({ data }: MessageEvent<News>) => {
  take(data);
};
worker.onerror = ({ message }) => {
  showStatus("idle", "Stopped");
  tell("error", `The work stopped (${message}). Reload the page; for a very large picture, use the app.`);
};
onunhandledrejection = ({ reason }) => {
  tell("error", `That file could not be read (${String(reason)}). Choose it again.`);
};
view.onLook = ([x, y]) => {
  send({ kind: "look", x, y });
};
view.onClick = controls.clickPicture.bind(controls);
controls.onLayer = view.showOnRight.bind(view);
save.onclick = () => {
  send({ kind: "save", name: state.resultName });
};
stop.onclick = () => {
  send({ kind: state.activity === "stopped" ? "resume" : "cancel" });
};
onChoice("open", open);
element("choose", HTMLButtonElement).onclick = () => {
  element("open", HTMLButtonElement).click();
};
ondragover = (event) => {
  event.preventDefault();
};
ondrop = (event) => {
  event.preventDefault();
  return event.dataTransfer?.files[0] && open(event.dataTransfer.files[0]);
};
for (const button of document.querySelectorAll<HTMLElement>("[data-sample]")) {
  const name = button.dataset.sample ?? "";
  button.onclick = async () => open(new File([await (await fetch(name)).blob()], name));
}
for (const button of document.querySelectorAll<HTMLElement>("[data-zoom]")) {
  button.onclick = () => {
    view.zoomTo(Number(button.dataset.zoom) / devicePixelRatio || undefined);
  };
}
