// The notice about recordings that the server does not have yet.

import { html } from "/viewer/dom.js";
import { saveAs } from "./api.js";
import * as outbox from "./outbox.js";
import { agreesTo, byId } from "./page.js";

function notice(item) {
  const kept = outbox.isAtRisk(item.key)
    ? "Keep this page open, or the recording is lost."
    : "The recording is kept in this browser.";
  const keepCopy = () => saveAs(URL.createObjectURL(item.audio), `${item.patientId}_${item.name}`);
  const discard = async () => {
    if (await agreesTo(`Discard ${item.name}?`, "It has not been saved. This cannot be undone.", "Discard")) outbox.remove(item.key);
  };
  return html(
    "div",
    { class: "unsaved" },
    html(
      "p",
      {},
      html("strong", {}, `Not saved yet: ${item.name}, of patient ${item.patientId}. `),
      `${item.problem} ${kept}`,
      !item.isRefused && " It will be saved as soon as that is possible.",
    ),
    html("button", { type: "button", onclick: keepCopy }, "Download"),
    html("button", { type: "button", onclick: discard }, "Discard"),
  );
}

outbox.events.addEventListener("change", () => {
  byId("outbox").replaceChildren(...[...outbox.waiting.values()].filter(({ problem }) => problem).map(notice));
});
