// The report's page: the list, or one patient. The address says which, so that Back and reloading work.

import { html } from "./dom.js";
import { showList } from "./list.js";
import { showPatient } from "./viewer.js";

const byId = (id) => document.getElementById(id);
const { rows: allRows, notes: modelNotes } = JSON.parse(byId("report").textContent);
const reportTitle = document.title;
const evidenceOf = (row) => byId(`evidence-${row.number}`);
const isLeftOut = (row) => row.has_sound && !evidenceOf(row);
const addressOf = (row) => `#patient-${row.number + 1}`;

/** A patient's sound is parsed only when it is shown. */
function showRow(element, row) {
  const view = evidenceOf(row) ? { ...row, recordings: JSON.parse(evidenceOf(row).textContent) } : row;
  const advice =
    "This patient's recordings are left out, to keep the page small. To see them, screen the folder again " +
    "with --patient and this patient's id, and give that report another name.";
  showPatient(element, view, {
    notes: modelNotes,
    extra: isLeftOut(row) && html("p", { class: "note" }, advice),
  });
}

function showNavigation(row, neighbours) {
  const place = neighbours.indexOf(row);
  const link = (text, other) => other && html("a", { href: addressOf(other) }, text);
  const links = [
    html("a", { href: "#all" }, "← All patients"),
    link("Previous", neighbours[place - 1]),
    link("Next", neighbours[place + 1]),
  ];
  byId("navigation").replaceChildren(...links.filter(Boolean));
}

function printEach(rows) {
  const holder = byId("printed-patients");
  holder.replaceChildren();
  for (const row of rows) showRow(holder.appendChild(html("div")), row);
  addEventListener("afterprint", () => holder.replaceChildren(), { once: true });
  print();
}

function showCampaign() {
  const evidenceColumn = {
    title: "Sound",
    cell: (row) => (isLeftOut(row) ? "left out" : row.has_sound && "included"),
  };
  const list = showList(byId("list"), allRows, {
    onOpen: (row) => (location.hash = addressOf(row)),
    columns: allRows.some(isLeftOut) ? [evidenceColumn] : [],
  });
  const printing = { type: "button", class: "screen-only", onclick: () => printEach(list.matching()) };
  byId("list")
    .querySelector(".finder")
    .append(html("button", printing, "Print each result"));

  let lastOpened = null;
  const followAddress = () => {
    const row = allRows.find((row) => addressOf(row) === location.hash);
    byId("campaign").hidden = Boolean(row);
    byId("navigation").hidden = !row;
    document.title = row ? `${reportTitle}: ${row.patient}` : reportTitle;
    if (row) {
      showNavigation(row, list.matching().includes(row) ? list.matching() : allRows);
      showRow(byId("patient"), row);
      byId("patient").querySelector("h2").focus();
      scrollTo(0, 0);
      lastOpened = row;
    } else {
      byId("patient").replaceChildren();
      list.focus(lastOpened);
    }
  };
  history.scrollRestoration = "manual";
  addEventListener("hashchange", followAddress);
  followAddress();
}

byId("loading").remove();
if (allRows.length === 1) showRow(byId("patient"), allRows[0]);
else showCampaign();
