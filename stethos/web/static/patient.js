// A patient's page: the result, the saved recordings, and corrections.

import { html } from "/viewer/dom.js";
import { showPatient } from "/viewer/viewer.js";
import { call, storageName } from "./api.js";
import * as outbox from "./outbox.js";
import { agreesTo, attempt, byId, dateAndTime, onSubmit } from "./page.js";
import * as recorder from "./recorder.js";
import * as review from "./review.js";
import { SITES, chooseNext, chosenSite, markSites, siteName } from "./sites.js";

const MEGABYTE = 1e6;

/** Tells other tabs the key of a patient who has changed. */
export const otherTabs = new BroadcastChannel(`${storageName}-patients`);

let patient = null;
let server; // what /api/about says
let drawn; // what the result on the page was drawn from

export function open(next, about) {
  server = about;
  show(next);
  byId("saved").textContent = "";
  chooseNext(Object.keys(SITES).find((site) => stateOf(site) === "poor") ?? "AV");
}

export function close() {
  patient = drawn = null;
  recorder.setPatient(null);
  byId("result").replaceChildren();
  byId("correction").close();
}

export async function refresh() {
  if (!patient) return;
  const before = patient;
  try {
    const latest = await call("GET", `patients/${before.key}`);
    if (patient === before) show(latest);
  } catch (refusal) {
    if (refusal.status === 404 && patient === before) location.hash = "#/patients";
  }
}

/** Take in what the server answered to a change. */
function changed(next) {
  otherTabs.postMessage(next.key);
  if (next.key === patient?.key) show(next);
}

function show(next) {
  const isSame = JSON.stringify(next?.recordings) === JSON.stringify(patient?.recordings);
  patient = next;
  recorder.setPatient(patient);
  review.show(patient, changed);
  byId("patient-title").textContent = `Patient ${patient.id}`;
  if (!isSame) byId("recordings").replaceChildren(...patient.recordings.map(recordingItem));
  showResult();
}

const unsaved = () => [...outbox.waiting.values()].filter((item) => item.patient === patient.key);

function stateOf(site) {
  if (unsaved().some((item) => item.site === site)) return "waiting";
  if (!patient.recordings.some((recording) => recording.site === site)) return "empty";
  return patient.result.sites_not_heard.includes(site) ? "poor" : "good";
}

function showResult() {
  if (!patient) return;
  markSites(stateOf);
  const isWaiting = unsaved().length > 0;
  const hasEverySite = Object.keys(SITES).every((site) => stateOf(site) === "good");
  const isSettled = hasEverySite && !patient.warning && !["record again", "not clear"].includes(patient.view?.step);
  byId("finished").hidden = recorder.isRecording() || isWaiting || !isSettled;
  const isDelayed = unsaved().some((item) => item.problem);
  const source = JSON.stringify([{ ...patient, view: null }, isWaiting, isDelayed, recorder.isRecording(), server.model]);
  if (source === drawn) return; // drawing again would stop the sound
  drawn = source;
  byId("print").disabled = !patient.view || isWaiting || recorder.isRecording();
  if (recorder.isRecording()) return byId("result").replaceChildren();
  // A result that leaves out a recording could clear a patient wrongly. A referral holds whatever is added.
  const isComplete = patient.view && (!isWaiting || (isDelayed && patient.view.step === "refer"));
  const focused = document.activeElement;
  if (isComplete) {
    const extra = [mixUpNotice(), modelNotice(), review.card, printedReview()];
    const made = `Screened on ${dateAndTime(patient.screened)} by model ${patient.result.model}.`;
    const age = /\d/.test(patient.details.age) ? `Age ${patient.details.age} · ` : ""; // the view has only its group
    const view = { ...patient.view, person: age + patient.view.person };
    showPatient(byId("result"), view, { extra, notes: [made, ...view.model_notes] });
  } else {
    const words = isDelayed ? DELAYED : isWaiting ? SAVING : NOT_STARTED;
    showPatient(byId("result"), { patient: patient.id, recordings: [], ...words });
  }
  if (review.card.contains(focused)) focused.focus({ preventScroll: true });
}

const NOT_STARTED = {
  headline: "Ready to record",
  lines: [
    "Find a quiet place. The patient sits or lies still, and nobody talks.",
    "Put the stethoscope on bare skin, at the place that the drawing marks. Press Record.",
    "After 15 seconds, press Stop. The drawing then marks the next place.",
  ],
};
const SAVING = { headline: "Saving…", lines: [] };
const DELAYED = { headline: "No result yet", lines: ["The result comes when every recording has been saved."] };

function mixUpNotice() {
  if (!patient.warning) return null;
  const checked = { recordings: patient.recordings.map(({ key }) => key) };
  const onclick = () =>
    attempt(async () => {
      changed(await call("POST", `patients/${patient.key}/confirm`, checked));
      byId("patient-title").focus();
    });
  return html(
    "p",
    { id: "mix-up", class: "problem" },
    html("strong", {}, patient.warning),
    html("span", {}, "The result rests on all of them. Delete any file that is not this patient's."),
    html("button", { type: "button", class: "screen-only", onclick }, "They are all this patient's"),
  );
}

/** A stored result stays as its own model gave it, until someone asks for a new one. */
function modelNotice() {
  const earlier = patient.earlier_results.map(({ screened, result }) => {
    const said = review.MURMUR_WORDS[result.murmur]?.toLowerCase() ?? "nothing about a murmur";
    return html("p", { class: "note" }, `On ${dateAndTime(screened)}, model ${result.model} said: ${said}.`);
  });
  if (patient.result.model === server.model) return earlier;
  const onclick = () => attempt(async () => changed(await call("POST", `patients/${patient.key}/screen`)));
  const text = `This result is from model ${patient.result.model}. Stethos now uses model ${server.model}. `;
  return [html("p", { class: "note screen-only" }, text, html("button", { type: "button", onclick }, "Screen again")), earlier];
}

function printedReview() {
  const words = review.inWords(patient.review);
  return words && html("p", { class: "print-only" }, html("strong", {}, "Clinician's review: "), words);
}

function recordingItem({ key, name, site }) {
  const path = `patients/${patient.key}/recordings/${key}`;
  const move = ({ target }) =>
    attempt(async () => {
      const newSite = target.value || null;
      target.value = site ?? ""; // until the server has it
      changed(await call("PATCH", path, { site: newSite }));
      byId(`site-${key}`)?.focus();
    }, byId("recorder-problem"));
  const remove = async () => {
    const judged = patient.result.recordings[patient.recordings.findIndex((recording) => recording.key === key)];
    const isFlagged = judged.murmur === "Present" || Object.values(judged.targets).some(({ label }) => label);
    const warning = isFlagged ? "The model flagged this recording. Delete it only if it is not this patient's. " : "";
    const hasEarlier = patient.earlier_results.length > 0 || patient.result.model !== server.model;
    const earlier = hasEarlier ? "The results of earlier models are deleted too. " : "";
    if (!(await agreesTo(`Delete ${name}?`, `${warning}${earlier}This cannot be undone.`, "Delete recording"))) return;
    await attempt(async () => changed(await call("DELETE", path)), byId("recorder-problem"));
    byId("saved").textContent = "";
    chooseNext();
    byId("record").focus();
  };
  const choices = [...new Set([...Object.keys(SITES), site ?? "", ""])].map((code) =>
    html("option", { value: code, selected: code === (site ?? "") ? "" : null }, code || "No site"),
  );
  return html(
    "li",
    {},
    html("select", { id: `site-${key}`, "aria-label": `Site of ${name}`, onchange: move }, choices),
    html("span", {}, name),
    html("button", { type: "button", class: "link", "aria-label": `Delete ${name}`, onclick: remove }, "Delete"),
  );
}

async function addFiles(files) {
  const owner = { patient: patient.key, patientId: patient.id };
  const defaultSite = files.length === 1 ? chosenSite() : null; // of several, nobody knows which is which
  const tell = (text) => byId("recorder-problem").append(html("span", {}, text));
  byId("recorder-problem").replaceChildren();
  for (const file of files) {
    if (file.size > server.max_upload_bytes) {
      tell(`${file.name} is larger than the limit of ${server.max_upload_bytes / MEGABYTE} MB.`);
      continue;
    }
    try {
      const audio = new Blob([await file.arrayBuffer()]); // a copy, since a memory stick may be pulled out
      await outbox.add({ ...owner, name: file.name, defaultSite, audio, isFile: true });
    } catch {
      tell(`${file.name} could not be opened. Add files, and not folders.`);
    }
  }
}

outbox.events.addEventListener("saved", ({ detail: { item, patient: saved } }) => {
  changed(saved);
  if (saved.key !== patient?.key) return;
  const stored = saved.recordings.find(({ key }) => key === item.key);
  const place = item.isFile && stored?.site ? `, as the ${siteName(stored.site)}` : "";
  byId("saved").textContent = stored ? `Saved ${item.name}${place}.` : `${item.name} was saved before.`;
  if (recorder.isRecording()) return;
  byId("announcement").textContent = [saved.view?.headline, saved.warning].filter(Boolean).join(". ");
  if (!item.problem) chooseNext(); // after a delay, the stethoscope is already at the place that is marked
});
outbox.events.addEventListener("refused", ({ detail: { item, message } }) => {
  const place = byId(item.patient === patient?.key ? "recorder-problem" : "problem");
  place.append(html("span", {}, `Not added: ${message.includes(item.name) ? "" : `${item.name}. `}${message}`));
});
outbox.events.addEventListener("delayed", () => patient && !recorder.isRecording() && chooseNext());
outbox.events.addEventListener("change", showResult);
recorder.events.addEventListener("change", () => {
  byId("saved").textContent = byId("announcement").textContent = "";
  showResult();
});

byId("choose-files").onclick = () => byId("files").click();
byId("files").onchange = ({ target }) => {
  addFiles([...target.files]);
  target.value = "";
};
// Left to itself, the browser would leave the app to play a dropped file.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const files = [...event.dataTransfer.files];
  if (files.length === 0) return;
  event.preventDefault();
  if (patient) addFiles(files);
  else byId("problem").replaceChildren("Open a patient first, and then drop the files.");
});

byId("print").onclick = () => print();

byId("delete").onclick = async () => {
  const { key, id, recordings } = patient;
  const text = `Their recordings (${recordings.length}), results and review are deleted too. This cannot be undone.`;
  if (!(await agreesTo(`Delete patient ${id}?`, text, "Delete patient"))) return;
  await attempt(async () => {
    await call("DELETE", `patients/${key}`);
    recorder.stop();
    review.forget(key);
    for (const item of outbox.waiting.values()) if (item.patient === key) outbox.remove(item.key);
    otherTabs.postMessage(key);
    location.replace("#/patients");
  });
};

const correction = byId("correction").querySelector("form");
let correctedRevision;

function fillCorrection() {
  correctedRevision = patient.revision;
  for (const [name, value] of Object.entries({ id: patient.id, ...patient.details })) correction.elements[name].value = value;
}

byId("correct").onclick = () => {
  fillCorrection();
  correction.querySelector(".problem").replaceChildren();
  byId("correction").showModal();
};
correction.querySelector("[data-close]").onclick = () => byId("correction").close();
onSubmit(correction, async (values) => {
  try {
    changed(await call("PUT", `patients/${patient.key}`, { ...values, revision: correctedRevision }));
    byId("correction").close();
  } catch (refusal) {
    await refresh();
    if (patient?.revision === correctedRevision) throw refusal;
    fillCorrection();
    throw new Error(`${refusal.message} The form now shows their version.`);
  }
});
