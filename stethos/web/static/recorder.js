// The Record button, the choice of input, and what is shown while recording: never a verdict, since a few
// seconds of a healthy heart often look like a murmur.

import { html } from "/viewer/dom.js";
import { call, sentence } from "./api.js";
import { Take, listInputs } from "./microphone.js";
import * as outbox from "./outbox.js";
import { byId } from "./page.js";
import { chosenSite, siteName } from "./sites.js";
import { drawTrace } from "./trace.js";

const ENOUGH_S = 15;
const LONGEST_S = 60;
const FEEDBACK_WINDOW_S = 10;
const FEEDBACK_EVERY_MS = 400;
const FEEDBACK_TIMEOUT_MS = 3000;
const RATE_KEPT_MS = 3000; // one window of good sound may give no sure rate, and the next one does again
const REDRAW_EVERY_MS = 50; // smooth enough, and it leaves an old laptop time for the sound
const INPUT_STORAGE = "stethos.input";

/** Sends "change" when a recording starts or ends. */
export const events = new EventTarget();

let patient = null; // whom the next recording is of
let current = null; // { take, patient, site } while recording
let isStarting = false;

export const isRecording = () => current !== null;

/** A recording that is being made ends here, and stays with its own patient. */
export function setPatient(next) {
  if (next?.key !== patient?.key) {
    stop();
    byId("recorder-problem").replaceChildren();
  }
  patient = next;
}

async function start() {
  const session = { patient, site: chosenSite() };
  byId("recorder-problem").replaceChildren();
  isStarting = true;
  try {
    session.take = await Take.start(byId("input").value, onUnplugged);
  } catch (error) {
    byId("recorder-problem").append(error.message);
    return;
  } finally {
    isStarting = false;
    showInputs(); // their names are known only once the microphone is allowed
  }
  if (session.patient.key !== patient?.key) return session.take.stop(); // the user went on meanwhile
  current = session;
  warnOfProcessing(session.take.processing);
  byId("live-title").textContent = `Recording the ${siteName(session.site)}`;
  showFeedback({ quality: "listening" });
  showState();
  animate(session);
  askForFeedback(session);
}

export function stop() {
  if (!current) return;
  const { take, patient, site } = current;
  current = null;
  if (take.frames) {
    const name = recordingName(site, take.processing);
    outbox.add({ patient: patient.key, patientId: patient.id, name, site, audio: take.toWav() });
  } else {
    byId("recorder-problem").replaceChildren("No sound came from this input. Check it, or choose another.");
  }
  take.stop();
  showState();
}

/** The name keeps the warning about processing, for whoever reviews it later. mix_ups.py knows this form. */
function recordingName(site, processing) {
  const time = new Date().toTimeString().slice(0, 8).replaceAll(":", "-");
  return `${site} ${time}${processing.length ? ` (with ${processing.join(", ")})` : ""}.wav`;
}

function onUnplugged() {
  byId("recorder-problem").replaceChildren("The input was disconnected, so the recording ended early.");
  stop();
}

function warnOfProcessing(names) {
  if (names.length === 0) return;
  byId("recorder-problem").append(
    `This browser will not turn off its ${new Intl.ListFormat("en").format(names)}. ` +
      "That can hide a murmur, so do not trust these recordings. Use another browser or input.",
  );
}

function showState() {
  byId("record").textContent = current ? "Stop" : "Record";
  byId("record").classList.toggle("danger", isRecording());
  byId("live").hidden = !current;
  byId("sites").disabled = byId("input").disabled = isRecording();
  events.dispatchEvent(new Event("change"));
}

function animate(session) {
  if (session !== current) return;
  const { seconds } = session.take;
  drawTrace(byId("trace"), session.take);
  byId("progress").value = seconds / ENOUGH_S;
  byId("length").textContent = `${Math.floor(seconds)} s${seconds < ENOUGH_S ? ` of ${ENOUGH_S}` : ": press Stop"}`;
  setTimeout(() => animate(session), REDRAW_EVERY_MS);
}

async function askForFeedback(session) {
  while (session === current) {
    const pause = new Promise((resolve) => setTimeout(resolve, FEEDBACK_EVERY_MS));
    if (session.take.seconds >= LONGEST_S) return stop();
    if (session.take.frames) {
      const sound = session.take.toWav(FEEDBACK_WINDOW_S);
      const feedback = await call("POST", "live", sound, AbortSignal.timeout(FEEDBACK_TIMEOUT_MS)).catch(() => ({}));
      if (session === current) showFeedback(feedback);
    }
    await pause;
  }
}

function showFeedback({ quality = "unchecked", reason, heart_rate: heartRate }) {
  const [title, advice] = {
    listening: ["Listening…", "Hold the stethoscope still, and keep the room quiet."],
    good: ["Good sound", "Keep the stethoscope still."],
    poor: ["Poor sound", reason && sentence(reason)],
    unchecked: ["The sound cannot be checked", "Stethos does not answer. You can go on: the recording is kept."],
  }[quality];
  showHeartRate(heartRate, quality);
  const place = byId("quality");
  if (place.textContent === `${title} ${advice}`) return; // or a screen reader would say it again
  place.dataset.quality = quality;
  place.replaceChildren(html("strong", {}, title), " ", advice);
}

let rateShownAt = -Infinity;

function showHeartRate(heartRate, quality) {
  if (heartRate) rateShownAt = performance.now();
  else if (quality === "good" && performance.now() - rateShownAt < RATE_KEPT_MS) return;
  byId("heart-rate").textContent = heartRate ? `${Math.round(heartRate)}/min` : "-";
}

/** The chosen input stays chosen while it is unplugged, so that another is never used unnoticed. */
async function showInputs() {
  const inputs = (await listInputs()).map(({ deviceId, label }) => ({ deviceId, label }));
  const wanted = JSON.parse(localStorage.getItem(INPUT_STORAGE));
  const found = wanted && (inputs.find(({ deviceId }) => deviceId === wanted.deviceId) ?? inputs.find(({ label }) => label === wanted.label));
  if (inputs.length === 0) inputs.push({ deviceId: "", label: "The computer's default input" });
  if (wanted && !found) inputs.push(wanted);
  byId("input").replaceChildren(
    ...inputs.map(({ deviceId, label }, index) => html("option", { value: deviceId }, label || `Input ${index + 1}`)),
  );
  if (wanted) byId("input").value = (found ?? wanted).deviceId;
}

byId("input").onchange = ({ target }) => {
  localStorage.setItem(INPUT_STORAGE, JSON.stringify({ deviceId: target.value, label: target.selectedOptions[0].text }));
};
byId("record").onclick = () => {
  if (current) stop();
  else if (!isStarting) start();
};
navigator.mediaDevices?.addEventListener("devicechange", showInputs);
showInputs();
