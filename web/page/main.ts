/** The page: it draws what the studio sends, and sends back what the user does. */

import { BlurControls } from "./blur.js";
import { element, onPress, setAvailable } from "./dom.js";
import { download, fetchSample, onChoice, read } from "./files.js";
import type { Activity, Command, Edit, NamedBytes, News } from "./messages.js";
import { dismiss, tell } from "./notices.js";
import { SettingsControls } from "./settings.js";
import { Slider } from "./slider.js";
import { Tools } from "./tools.js";
import { View } from "./view.js";

const FAILURES = {
  download: "Part of this page could not be downloaded. Check your connection, and reload the page.",
  browser: "This browser could not start the page. Reload it; if that does not help, update the browser.",
  crash:
    "The work stopped, perhaps for lack of memory. Reload the page; for a very large picture, use the app.",
};

const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
const tools = new Tools();
const view = new View(tools);
const blur = new BlurControls(edit);
const settings = new SettingsControls(edit);
const slice = element("slice", Slider);
const state = {
  activity: "idle" as Activity,
  hasPsf: false,
  resultName: "",
  /** The user has changed something since the last download. */
  isEdited: false,
  failure: undefined as keyof typeof FAILURES | undefined,
};

function send(command: Command): void {
  if (command.kind !== "look") dismiss();
  if (command.kind !== "look" && state.failure) tell("error", FAILURES[state.failure]);
  worker.postMessage(command, "bytes" in command ? [command.bytes.buffer] : []);
}

function edit(edit: Edit): void {
  state.isEdited = true;
  send({ kind: "edit", edit });
}

function open(file: NamedBytes): void {
  send({ kind: "open", ...file });
}

function showStatus(activity: Activity, text: string, share?: number): void {
  state.activity = activity;
  const status = element("status", HTMLElement);
  // A screen reader would repeat it at each step of progress.
  if (status.textContent !== text) status.textContent = text;
  const stop = element("stop", HTMLButtonElement);
  if (activity === "idle" && document.activeElement === stop) view.focus();
  stop.hidden = activity === "idle";
  stop.textContent = activity === "stopped" ? "Resume" : "Cancel";
  const progress = element("progress", HTMLProgressElement);
  progress.hidden = activity === "idle" || activity === "stopped";
  progress.value = share ?? 0;
  for (const id of ["controls", "history"]) element(id, HTMLElement).inert = !allowsEdits();
  offerDownload();
}

/** A change would cancel the saving, or be meant for the last picture. */
function allowsEdits(): boolean {
  return state.activity !== "opening" && state.activity !== "saving";
}

function offerDownload(): void {
  const isBusy = !allowsEdits() || state.activity === "estimating";
  setAvailable("save", state.hasPsf && !isBusy && !state.failure);
}

function fail(cause: keyof typeof FAILURES): void {
  state.failure = cause;
  showStatus("idle", "Stopped");
  dismiss();
  tell("error", FAILURES[cause]);
}

function take(news: News): void {
  switch (news.kind) {
    case "ready":
      showStatus("idle", "Ready");
      settings.offer(news.methods);
      element("adapter", HTMLElement).textContent = news.isGpu ? "On your GPU" : "On your CPU";
      element("adapter", HTMLElement).title = news.adapter;
      break;
    case "failed":
      fail(news.cause);
      break;
    case "opened":
      document.body.dataset.page = "open";
      document.title = `${news.name} – unsmear`;
      state.resultName = news.result;
      state.isEdited = false;
      tools.take(undefined);
      blur.forget();
      slice.hidden = news.pages < 2;
      slice.max = news.pages;
      slice.value = news.page + 1;
      view.open(news.width, news.height);
      view.focus();
      break;
    case "controls":
      blur.set(news.blur);
      settings.set(news.settings);
      break;
    case "history":
      setAvailable("undo", news.can_undo);
      setAvailable("redo", news.can_redo);
      break;
    case "mask":
      view.showVeil(news.veil);
      setAvailable("remove-mask", news.veil !== undefined);
      break;
    case "patch":
      view.add(news);
      break;
    case "clear":
      view.clear(news.layer);
      break;
    case "psf":
      state.hasPsf = news.pixels !== undefined;
      blur.showPsf(news);
      offerDownload();
      break;
    case "status":
      showStatus(news.activity, news.text, news.share);
      break;
    case "saved":
      download(news);
      state.isEdited = false;
      tell("note", `“${news.name}” is in your downloads.`);
      break;
    default:
      tell(news.kind, news.text);
  }
}

worker.onmessage = ({ data }: MessageEvent<News>) => {
  take(data);
};
// A script that did not arrive gives a bare event.
worker.onerror = (event: Event) => {
  fail(event instanceof ErrorEvent ? "crash" : "download");
};

view.onLook = ([x, y]) => {
  send({ kind: "look", x, y });
};
slice.onChange = () => {
  send({ kind: "turn", page: slice.value - 1 });
};
settings.onLayer = view.showOnRight.bind(view);
tools.onPlace = blur.lookAt.bind(blur);
tools.onStroke = (stroke) => {
  edit({ kind: "paint", ...stroke });
};
blur.onShow = (shown) => {
  if (!tools.isBrush) tools.take(undefined);
  view.showPlace(shown.kind === "find" ? shown.place : undefined);
};

onChoice("open", open);
onChoice("open-mask", (file) => {
  edit({ kind: "mask", file });
});
onPress("choose", () => {
  element("open", HTMLButtonElement).click();
});
onPress("remove-mask", () => {
  edit({ kind: "mask" });
});
for (const kind of ["undo", "redo"] as const) {
  onPress(kind, () => {
    edit({ kind });
  });
}
onPress("save", ({ detail: clicks }) => {
  // A small picture is saved between the two clicks of a double one.
  if (clicks > 1) return;
  setAvailable("save", false);
  send({ kind: "save", name: state.resultName });
});
onPress("stop", () => {
  send({ kind: state.activity === "stopped" ? "resume" : "cancel" });
});
for (const button of document.querySelectorAll<HTMLElement>("[data-sample]")) {
  button.onclick = () => fetchSample(button.dataset.sample ?? "", open);
}
for (const button of document.querySelectorAll<HTMLElement>("[data-zoom]")) {
  button.onclick = () => {
    view.zoomTo(Number(button.dataset.zoom) / devicePixelRatio || undefined);
  };
}

onkeydown = (event) => {
  if (event.key === "Escape") tools.take(undefined);
  const isTyping = event.target instanceof HTMLInputElement && event.target.type === "number";
  if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z" || isTyping) return;
  event.preventDefault();
  if (allowsEdits()) element(event.shiftKey ? "redo" : "undo", HTMLButtonElement).click();
};
onbeforeunload = (event) => {
  if (state.isEdited && !state.failure) event.preventDefault();
};
ondragover = (event) => {
  event.preventDefault();
};
ondrop = (event) => {
  event.preventDefault();
  return event.dataTransfer?.files[0] && read(event.dataTransfer.files[0], open);
};
