// The app's pages, chosen by the address: #/new, #/patients and #/patients/KEY.

import { html, murmurLabel } from "/viewer/dom.js";
import { showList } from "/viewer/list.js";
import { call, download } from "./api.js";
import * as outbox from "./outbox.js";
import { agreesTo, attempt, byId, onSubmit } from "./page.js";
import * as patientPage from "./patient.js";
import * as recorder from "./recorder.js";
import * as review from "./review.js";
import "./unsaved.js";

const RETRY_MS = 2000;
const NOT_RECORDED = { step: null, step_title: "No result", probability: "-", sites: [] };

let server; // what /api/about says
let list;
let rows = [];
let lastOpened;
let visits = 0; // so that a slow answer does not draw over a later page

function showPage(name, title) {
  for (const page of document.querySelectorAll("main > section")) page.hidden = page.id !== `${name}-page`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.dataset.page === name ? "page" : null;
  document.title = title; // never a patient's id, which would stay in the browser's history
}

async function route() {
  const visit = ++visits;
  const [, page, key] = location.hash.split("/");
  patientPage.close();
  showPage(null, "Stethos");
  const path = page === "new" ? null : key ? `patients/${encodeURIComponent(key)}` : "patients";
  const [answer] = await Promise.all([path && call("GET", path), readAbout()]).catch((refusal) => {
    if (refusal.isPassing) setTimeout(() => visit === visits && attempt(route), RETRY_MS);
    throw refusal;
  });
  if (visit !== visits) return;
  if (page === "new") {
    showPage("new", "New patient - Stethos");
    byId("new-patient").elements.id.focus();
  } else if (key) {
    lastOpened = key;
    showPage("patient", "Patient - Stethos");
    patientPage.open(answer, server);
    byId(answer.recordings.length ? "patient-title" : "record").focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (!page && answer.length === 0) {
    location.replace("#/new");
  } else {
    showPage("list", "Patients - Stethos");
    showRows(answer);
    byId("list-page").querySelector("h1").focus();
    list.focus(rows.find((row) => row.key === lastOpened));
  }
}

async function readAbout() {
  server = Object.assign(server ?? {}, await call("GET", "about"));
  const warnings = server.warnings.map((warning) => html("span", { class: "note" }, `Warning: ${warning}.`));
  byId("about").replaceChildren(...warnings, `Stethos ${server.version}, model ${server.model}. Patients are kept in ${server.folder}.`);
}

function showRows(answer) {
  rows = answer.map((row) => ({ ...NOT_RECORDED, ...row }));
  if (list) return list.update(rows);
  const columns = [
    { title: "Clinician", cell: clinicianCell },
    { title: "Note", cell: ({ note = "" }) => note },
    { title: "Model", cell: ({ model }) => model && (model === server.model ? model : `${model} (earlier)`) },
    { title: "Added", cell: ({ created }) => localDate(created) },
  ];
  list = showList(byId("list"), rows, { columns, onOpen: ({ key }) => (location.hash = `#/patients/${key}`) });
}

function clinicianCell({ clinician_murmur: murmur, clinician_outcome: outcome, note, sites }) {
  if (murmur) return murmurLabel(murmur, review.MURMUR_WORDS[murmur]);
  if (outcome) return `${outcome} heart`;
  return !note && sites.length > 0 && html("span", { class: "quiet" }, "Not reviewed");
}

/** 2027-01-31, which reads the same in every country, and can be searched for. */
function localDate(iso) {
  const date = new Date(iso);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

/** Show what another tab, or another program, has changed. */
async function refresh() {
  // While a page is loading, the answer that is on its way may be older than the change.
  if (!document.querySelector("main > section:not([hidden])")) return attempt(route);
  patientPage.refresh();
  if (byId("list-page").hidden) return;
  const answer = await call("GET", "patients").catch(() => null);
  if (answer) showRows(answer);
}

onSubmit(byId("new-patient"), async (values) => {
  const { key } = await call("POST", "patients", values);
  patientPage.otherTabs.postMessage(key);
  byId("new-patient").reset();
  location.hash = `#/patients/${key}`;
});

byId("export-results").onclick = () => attempt(() => download("export/results.csv"));
byId("export-data").onclick = () =>
  attempt(async () => {
    await call("GET", "export/labelled"); // a refusal is easier to read here than in the list of downloads
    await download("export/data.zip");
  });

byId("quit").onclick = async () => {
  const isUnsaved = recorder.isRecording() || outbox.waiting.size > 0 || review.hasDrafts();
  const text = isUnsaved ? "A recording or a review is not saved yet." : "Everything is saved.";
  if (!(await agreesTo("Quit Stethos?", text, "Quit Stethos"))) return;
  await attempt(async () => {
    await call("POST", "quit");
    patientPage.close();
    showPage("stopped", "Stethos");
    byId("stopped-page").querySelector("h1").focus();
  });
};

addEventListener("beforeunload", (event) => {
  if (recorder.isRecording() || outbox.isAtRisk() || review.hasDrafts()) event.preventDefault();
});
addEventListener("hashchange", () => attempt(route));
document.addEventListener("visibilitychange", () => document.hidden || refresh());
patientPage.otherTabs.onmessage = refresh;
outbox.events.addEventListener("saved", () => byId("patient-page").hidden && refresh());

outbox.resume();
attempt(route);
