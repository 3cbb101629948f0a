// The four places to listen, on the drawing of the chest.

import { html } from "/viewer/dom.js";
import { byId } from "./page.js";

export const SITES = {
  AV: { name: "aortic area", advice: "On the patient's right, next to the breastbone, below the second rib." },
  PV: { name: "pulmonary area", advice: "On the patient's left, next to the breastbone, below the second rib." },
  TV: { name: "tricuspid area", advice: "On the patient's left, next to the lower end of the breastbone." },
  MV: { name: "mitral area", advice: "On the patient's left, below the fifth rib, in line with the middle of the collarbone." },
};
const STATES = {
  empty: { mark: "", words: "not recorded" },
  waiting: { mark: "…", words: "not saved yet" },
  good: { mark: "✓", words: "recorded" },
  poor: { mark: "!", words: "poor sound" },
};

const codes = Object.keys(SITES);
const markers = {};
for (const site of codes) {
  const radio = html("input", { type: "radio", name: "site", value: site, onchange: () => choose(site) });
  const mark = html("span", { class: "mark", "aria-hidden": true });
  const label = html("label", { "data-site": site }, radio, html("span", { class: "spot", "aria-hidden": true }, site), mark);
  byId("sites").append(label);
  markers[site] = { label, radio, mark };
}

export const siteName = (site) => (site in SITES ? `${SITES[site].name} (${site})` : site);

export const chosenSite = () => codes.find((site) => markers[site].radio.checked);

export function choose(site) {
  markers[site].radio.checked = true;
  byId("site-title").textContent = `${codes.indexOf(site) + 1} of 4: ${siteName(site)}`;
  byId("site-advice").textContent = SITES[site].advice;
}

/** `stateOf(site)` gives a key of STATES. */
export function markSites(stateOf) {
  for (const [site, { label, radio, mark }] of Object.entries(markers)) {
    const state = stateOf(site);
    label.dataset.state = state;
    mark.textContent = STATES[state].mark;
    radio.ariaLabel = `${siteName(site)}: ${STATES[state].words}`;
  }
}

/** Go to the next site that needs a recording. That is the chosen one again if its sound was poor. */
export function chooseNext(from = chosenSite()) {
  const start = codes.indexOf(from);
  const inTurn = [...codes.slice(start), ...codes.slice(0, start)];
  choose(inTurn.find((site) => ["empty", "poor"].includes(markers[site].label.dataset.state)) ?? from);
}
