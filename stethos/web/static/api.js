// Calls to the server. The key that opens patients' data comes with the page, once the link's token has been shown.

const meta = (name) => document.querySelector(`meta[name="${name}"]`).content;

export const storageName = `stethos-${meta("folder-id")}`;

if (meta("data-key")) localStorage.setItem(`${storageName}-key`, meta("data-key"));
history.replaceState(null, "", location.pathname + location.hash); // takes the token out of the address bar

const NO_CONNECTION = "Stethos is not running, or cannot be reached. Start it again.";
const NO_ACCESS = "This page may no longer use Stethos. Start Stethos again from its shortcut or its link.";

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status; // 0 if there was no answer
  }

  /** Whether the same request may succeed later. */
  get isPassing() {
    return this.status === 0 || this.status === 401 || this.status >= 500;
  }
}

/** The server writes its causes as clauses. */
export function sentence(clause) {
  return clause[0].toUpperCase() + clause.slice(1) + (/[.?]$/.test(clause) ? "" : ".");
}

/** `body` is audio, a form, or an object to send as JSON. */
export async function call(method, path, body, signal) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(`${storageName}-key`)}` };
  if (body?.constructor === Object) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  let response, answer;
  try {
    response = await fetch(`/api/${path}`, { method, headers, body, signal });
    answer = response.headers.get("Content-Type") === "application/json" && response.status !== 204
      ? await response.json()
      : null;
  } catch {
    throw new Refusal(0, NO_CONNECTION);
  }
  if (response.ok) return answer;
  if (response.status === 401) throw new Refusal(401, NO_ACCESS);
  throw new Refusal(response.status, sentence(answer?.detail ?? `Stethos failed with error ${response.status}`));
}

/** The browser fetches the file by itself, so that its size does not matter. */
export async function download(path) {
  const { ticket } = await call("POST", "tickets");
  saveAs(`/api/${path}?${new URLSearchParams({ ticket })}`);
}

export function saveAs(address, name = "") {
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
}
