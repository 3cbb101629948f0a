// One patient: the next step, the findings, and each recording with its plots and player, murmurs first.
//
//     showPatient(element, view, {extra, notes})
//
// It replaces the children of `element`. `view` comes from `patient_view` in view.py. `extra` is an optional
// node to show under the findings, and `notes` an optional list of sentences in small print. The page needs
// style.css. Sound stops when the element is emptied, removed or hidden. Printing needs no further call.
// No inline style, inline script, data: or blob: URL is used, so a policy of `default-src 'self'` is enough.

import { html, murmurLabel } from "./dom.js";
import { recordingViewer } from "./recording.js";

const worry = ({ murmur, flagged }) => (murmur === "Present" ? 3 : flagged ? 2 : murmur === "Unknown" ? 1 : 0);

function recordingCard({ title, name, murmur, facts, notes, sound }) {
  return html(
    "section",
    { class: "recording", "aria-label": title },
    html(
      "div",
      { class: "recording-head" },
      html(
        "div",
        {},
        html("h3", {}, title, " ", murmur && murmurLabel(murmur)),
        name !== title && html("p", { class: "quiet" }, name),
      ),
      html(
        "dl",
        {},
        facts.map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value))),
      ),
    ),
    notes.map((note) => html("p", { class: "note" }, note)),
    sound && recordingViewer(sound, title),
    sound?.excerpt && html("p", { class: "quiet" }, sound.excerpt),
  );
}

function legend(recordings) {
  if (!recordings.some(({ sound }) => sound)) return null;
  const marked = recordings.some(({ sound }) => sound?.murmur_spans.length);
  return html(
    "div",
    { class: "legend quiet" },
    html(
      "p",
      {},
      "In the blue picture, darker is louder than the background at that pitch. ",
      marked && [html("span", { class: "swatch" }), " marks where the model hears the murmur most."],
    ),
    html(
      "details",
      { class: "screen-only" },
      html("summary", {}, "How to use the plots"),
      html(
        "p",
        {},
        "Click a plot to play from there. Drag it, or the small plot under it, to move through the sound.",
      ),
      html("p", {}, "Keys on a plot: Space plays, ← and → move by a beat, + and − zoom, and L loops a beat."),
    ),
  );
}

export function showPatient(element, view, { extra = null, notes = [] } = {}) {
  const banner = html(
    "header",
    { class: "banner" },
    html(
      "h2",
      { tabindex: -1 },
      view.patient ? `Patient ${view.patient}` : "Patient",
      " ",
      html("span", { class: "quiet" }, view.person),
    ),
    html("p", { class: "headline" }, view.headline),
  );
  const body = html(
    "div",
    { class: "patient-body" },
    html(
      "div",
      { class: "findings" },
      view.lines.map((line) => html("p", {}, line)),
    ),
    extra,
    notes.length > 0 && html("aside", { class: "quiet" }, notes.join(" ")),
    legend(view.recordings),
    [...view.recordings].sort((a, b) => worry(b) - worry(a)).map(recordingCard),
  );
  element.replaceChildren(html("article", { class: "patient", "data-step": view.step ?? "" }, banner, body));
}
