// Recordings on their way to the server. Each stays in the browser's database until the server has stored it.
// Its key goes with every try, so a retry, or another tab that sends it too, makes no duplicate.

import { call, storageName } from "./api.js";

const RETRY_MS = 2000;
const TABLE = "recordings";

/** Sends "change" when `waiting` changes, and "saved", "delayed" or "refused" for what became of a try. */
export const events = new EventTarget();

/** By key: { key, patient, patientId, name, site, defaultSite, audio, isFile, queued, problem, isRefused }. */
export const waiting = new Map();

const onlyInMemory = new Set(); // where the browser's database failed, as on a full disk
const otherTabs = new BroadcastChannel(`${storageName}-outbox`);
let isSending = false;
let retry;

const database = new Promise((resolve, reject) => {
  const opening = indexedDB.open(storageName, 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore(TABLE, { keyPath: "key" });
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(opening.error);
});

async function inTable(action) {
  const transaction = (await database).transaction(TABLE, "readwrite", { durability: "strict" });
  const request = action(transaction.objectStore(TABLE));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

function tell(name, detail) {
  events.dispatchEvent(new CustomEvent(name, { detail }));
}

function newKey() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Whether closing the page would lose a recording. */
export function isAtRisk(key) {
  return key ? onlyInMemory.has(key) : onlyInMemory.size > 0;
}

export async function add(recording) {
  const item = { ...recording, key: newKey(), queued: Date.now() };
  waiting.set(item.key, item);
  onlyInMemory.add(item.key);
  tell("change");
  const keeping = inTable((table) => table.put(item));
  send();
  try {
    await keeping;
  } catch {
    return; // the server may still have room for it
  }
  onlyInMemory.delete(item.key);
  tell("change");
}

export async function remove(key) {
  waiting.delete(key);
  onlyInMemory.delete(key);
  tell("change");
  otherTabs.postMessage(key);
  await inTable((table) => table.delete(key)).catch(() => {});
}

/** Take up what an earlier page left unsent. */
export async function resume() {
  const items = await inTable((table) => table.getAll()).catch(() => []);
  for (const item of items.sort((a, b) => a.queued - b.queued)) {
    if (!waiting.has(item.key)) waiting.set(item.key, item);
  }
  tell("change");
  send();
}

async function send() {
  if (isSending) return;
  isSending = true;
  clearTimeout(retry);
  for (const item of waiting.values()) {
    if (!item.isRefused) await sendOne(item);
  }
  isSending = false;
  if ([...waiting.values()].some((item) => !item.isRefused)) retry = setTimeout(send, RETRY_MS);
}

async function sendOne(item) {
  const query = new URLSearchParams({ name: item.name, site: item.site ?? "", default_site: item.defaultSite ?? "" });
  let patient;
  try {
    patient = await call("PUT", `patients/${item.patient}/recordings/${item.key}?${query}`, item.audio);
  } catch (refusal) {
    if (item.isFile && !refusal.isPassing) {
      remove(item.key); // the user still has the file
      tell("refused", { item, message: refusal.message });
    } else if (item.problem !== refusal.message) {
      const isFirst = !item.problem;
      Object.assign(item, { problem: refusal.message, isRefused: !refusal.isPassing });
      tell("change");
      if (isFirst) tell("delayed");
    }
    return;
  }
  waiting.delete(item.key);
  tell("saved", { item, patient });
  remove(item.key);
}

otherTabs.onmessage = ({ data: key }) => {
  if (waiting.delete(key)) tell("change");
};
