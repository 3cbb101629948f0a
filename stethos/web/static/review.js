// A clinician's own label and note.

import { html } from "/viewer/dom.js";
import { call } from "./api.js";
import { byId, dateAndTime, onSubmit } from "./page.js";

export const MURMUR_WORDS = { Present: "Murmur present", Unknown: "Cannot tell", Absent: "Murmur absent" };

export const card = byId("review");
const form = card.querySelector("form");
const where = byId("murmur-in");
const state = byId("review-state");
const modelLabel = byId("model-label");
const status = form.querySelector("[role=status]");

/** By patient: what was typed and not yet saved, with the revision that it started from. */
const drafts = new Map();
let patient;
let revision;
let onChange;

export const hasDrafts = () => drafts.size > 0;

export const forget = (key) => drafts.delete(key);

export function inWords({ murmur, outcome, note }) {
  const parts = [MURMUR_WORDS[murmur], outcome && `${outcome} heart after a full examination`, note && `Note: ${note}`];
  return parts.filter(Boolean).join(". ");
}

export function show(next, changed) {
  if (next.key !== patient?.key) {
    status.textContent = drafts.has(next.key) ? "Not saved yet." : "";
    form.querySelector(".problem").replaceChildren();
  }
  [patient, onChange] = [next, changed];
  const review = drafts.get(patient.key) ?? patient.review;
  revision = review.revision;
  form.murmur.value = review.murmur ?? "";
  form.outcome.value = review.outcome ?? "";
  if (form.note.value !== review.note) form.note.value = review.note;
  where.querySelector("div").replaceChildren(
    ...patient.recordings.map(({ key, name, site }) => {
      const box = html("input", { type: "checkbox", value: key, checked: review.murmur_in.includes(key) ? "" : null });
      const isOnlyOne = site && patient.recordings.filter((other) => other.site === site).length === 1;
      return html("label", {}, box, " ", isOnlyOne ? site : name);
    }),
  );
  where.hidden = review.murmur !== "Present";
  modelLabel.textContent = patient.result?.murmur ? `The model: ${MURMUR_WORDS[patient.result.murmur].toLowerCase()}.` : "";
  state.textContent = summary(patient);
}

function summary({ review, recordings }) {
  if (!review.created) return "not reviewed yet";
  const isOutdated = recordings.some(({ key }) => !review.reviewed.includes(key));
  const label = MURMUR_WORDS[review.murmur]?.toLowerCase() ?? "no murmur label";
  return `${label} (${dateAndTime(review.created)})${isOutdated ? ". There are newer recordings." : ""}`;
}

function entered() {
  return {
    murmur: form.murmur.value || null,
    outcome: form.outcome.value || null,
    note: form.note.value,
    reviewed: patient.recordings.map(({ key }) => key),
    murmur_in: [...where.querySelectorAll(":checked")].map((box) => box.value),
    revision,
  };
}

form.oninput = () => {
  drafts.set(patient.key, entered());
  where.hidden = form.murmur.value !== "Present";
  status.textContent = "Not saved yet.";
};

onSubmit(form, async () => {
  const { key } = patient;
  const review = entered();
  try {
    const saved = await call("PUT", `patients/${key}/review`, review);
    drafts.delete(key);
    onChange(saved);
    if (key === patient.key) status.textContent = "Saved.";
  } catch (refusal) {
    if (refusal.status !== 409) throw refusal;
    // Having read the other review, the user may choose to replace it.
    const newer = await call("GET", `patients/${key}`);
    drafts.set(key, { ...review, revision: newer.review.revision });
    onChange(newer);
    throw new Error(
      `Not saved: someone saved another review meanwhile. It says: “${inWords(newer.review)}” ` +
        "To replace it with yours, press Save review again.",
    );
  }
});
