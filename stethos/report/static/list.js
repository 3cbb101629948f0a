// The list of patients, with counts, a search, and filters by next step.
//
//     const list = showList(element, rows, {onOpen, columns})
//     list.update(rows)    // new rows; the search and the filter stay
//     list.matching()      // the rows that pass the search and the filter
//     list.focus(row)      // put the keyboard back on a row
//
// It replaces the children of `element`. Rows come from `patient_row` in view.py, may carry further keys, and
// are shown in the order given. `onOpen(row)` is called when one is chosen. `columns` is an optional list of
// `{title, cell}`, where `cell(row)` returns text or a node; the search looks in those texts too.

import { aroundPrinting, html, murmurLabel } from "./dom.js";

const PAGE_ROWS = 250; // laying out 10,000 at once would take seconds
const STEP_ORDER = ["refer", "record again", null, "record more sites", "none"];
const STATUS_ORDER = ["flagged", "predicted abnormal", "not clear", "not flagged", "predicted normal"]; // status.py
const SITE_MARKS = { Present: "+", Unknown: "?" }; // colour is not the only sign

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const counted = (number) => number.toLocaleString("en");
const flags = ({ flagged = [] }) => flagged.map((name) => `${name} flagged`);

export function showList(element, firstRows, { onOpen, columns = [] }) {
  let rows, searchTexts, matching;
  let chosenStep; // undefined for all; null is the step of those with no result
  const buttons = new Map();

  const filters = html("div", { class: "filters", role: "group", "aria-label": "Filter by next step" });
  const search = html("input", {
    type: "search",
    placeholder: "Search patients",
    "aria-label": "Search patients",
    autocomplete: "off",
    oninput: () => applyFilters(),
  });
  const status = html("p", { class: "quiet", role: "status" });
  const body = html("tbody");
  const more = html("button", { type: "button", class: "more", onclick: showMore }, "Show more");
  const heading = (title, kind) => html("th", { scope: "col", class: kind }, title);
  const [stepHeading, probabilityHeading] = [heading(""), heading("", "number")];
  const head = html(
    "tr",
    {},
    heading("Patient"),
    stepHeading,
    probabilityHeading,
    heading("Recordings", "detail"),
    columns.map(({ title }) => heading(title, "further")),
  );

  function tableRow(row) {
    const button = html("button", { type: "button", class: "link" }, row.patient || "-");
    buttons.set(row, button);
    const sites = row.sites.map(([site, murmur]) => [
      murmurLabel(murmur, site + (SITE_MARKS[murmur] ?? "")),
      " ",
    ]);
    const targets = (row.step === "flagged" ? row.flagged : flags(row)).map((text) => [
      " ",
      murmurLabel("Present", text),
    ]);
    return html(
      "tr",
      { "data-step": row.step ?? "", onclick: () => onOpen(row) },
      html("th", { scope: "row" }, button),
      html("td", {}, html("span", { class: "step" }, row.step_title), targets),
      html("td", { class: "number" }, row.probability),
      html("td", { class: "detail" }, sites),
      columns.map(({ title, cell }) => html("td", { class: "further", "data-title": title }, cell(row))),
    );
  }

  function showRows(count) {
    while (body.children.length > count) body.lastChild.remove();
    const added = document.createDocumentFragment();
    for (const row of matching.slice(body.children.length, count)) added.append(tableRow(row));
    body.append(added);
    const shown = body.children.length;
    more.hidden = shown === matching.length;
    const noun = rows.length === 1 ? "patient" : "patients";
    const share = matching.length < rows.length ? `${counted(matching.length)} of ` : "";
    const first = more.hidden ? "" : ` The first ${counted(shown)} are shown.`;
    status.textContent = `${share}${counted(rows.length)} ${noun}.${first}`;
  }

  function showMore() {
    const next = matching[body.children.length];
    showRows(body.children.length + PAGE_ROWS);
    buttons.get(next).focus();
  }

  function applyFilters(count = PAGE_ROWS) {
    const wanted = folded(search.value.trim());
    if (wanted) searchTexts ??= rows.map(searchText);
    matching = rows.filter(
      (row, index) =>
        (chosenStep === undefined || row.step === chosenStep) &&
        (!wanted || searchTexts[index].includes(wanted)),
    );
    buttons.clear();
    body.replaceChildren();
    showRows(count);
  }

  function searchText(row) {
    const texts = columns.map(({ cell }) => cell(row)).map((value) => value?.textContent ?? (value || ""));
    return folded([row.patient, ...flags(row), ...texts].join("\n"));
  }

  function filterButton(step, title, count) {
    const onclick = () => {
      chosenStep = step;
      for (const other of filters.children) other.setAttribute("aria-pressed", other === button);
      applyFilters();
    };
    const attributes = { type: "button", "data-step": step, "aria-pressed": step === chosenStep, onclick };
    const button = html("button", attributes, html("strong", {}, counted(count)), " ", title);
    return button;
  }

  function update(newRows) {
    rows = newRows;
    searchTexts = null;
    const hasStatus = rows.some((row) => STATUS_ORDER.includes(row.step));
    stepHeading.textContent = hasStatus ? "Result" : "Next step";
    probabilityHeading.textContent = hasStatus ? "Probability" : "Murmur probability";
    const groups = [...STATUS_ORDER, ...STEP_ORDER]
      .map((step) => rows.filter((row) => row.step === step))
      .filter((group) => group.length);
    if (!groups.some(([{ step }]) => step === chosenStep)) chosenStep = undefined;
    filters.replaceChildren(
      filterButton(undefined, "All", rows.length),
      ...groups.map((group) => filterButton(group[0].step, group[0].step_title, group.length)),
    );
    applyFilters(Math.max(PAGE_ROWS, body.children.length));
  }

  const table = html("table", { "aria-label": "Patients" }, html("thead", {}, head), body);
  const finder = html("div", { class: "finder" }, search, status);
  element.replaceChildren(html("div", { class: "patient-list" }, filters, finder, table, more));
  update(firstRows);

  let shownOnScreen;
  aroundPrinting(
    () => {
      shownOnScreen = body.children.length;
      if (table.offsetParent) showRows(matching.length);
    },
    () => showRows(Math.max(PAGE_ROWS, shownOnScreen)),
  );
  return { update, matching: () => matching, focus: (row) => buttons.get(row)?.focus() };
}
