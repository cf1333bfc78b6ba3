"use strict";

const PAGE_INCREMENT = 50;
const MAX_UNFOLDED_STEPS = 6;
const collator = new Intl.Collator(undefined, { numeric: true });

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// One JSON line, followed by a bitmap for each set of cases.
async function readPayload() {
  const compressed = Uint8Array.from(atob(document.getElementById("payload").textContent), (c) => c.charCodeAt(0));
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(10);
  return { ...JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))), bitmaps: bytes.subarray(end + 1) };
}

function listCases(payload, setIndex) {
  const offset = setIndex * Math.ceil(payload.caseIds.length / 8);
  return [...payload.caseIds.keys()].filter((i) => (payload.bitmaps[offset + (i >> 3)] >> (i & 7)) & 1);
}

function downloadCsv(name, rows) {
  // The apostrophe keeps a spreadsheet from running text as a formula.
  const quoteCell = (text) => `"${text.replace(/^(?= *[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;
  const content = "\ufeff" + rows.map((row) => row.map(quoteCell).join(",") + "\r\n").join("");
  const href = URL.createObjectURL(new Blob([content], { type: "text/csv" }));
  createElement("a", { href, download: `${name}.csv` }).click();
}

// Searches, sorts and pages through columns of the form { texts, codes }.
class TableView {
  constructor(element, columns, { renderCell = () => null, renderAction = null }) {
    Object.assign(this, { element, columns, renderCell, renderAction });
    this.headings = [...element.querySelectorAll("th:not(.action)")];
    this.search = element.querySelector("input");
    this.search.addEventListener("input", () => this.filterRows(PAGE_INCREMENT));
    this.headings.forEach((heading, index) => heading.addEventListener("click", () => this.sortRows(index)));
    const handleClick = (selector, handler) => element.querySelector(selector).addEventListener("click", handler);
    handleClick(".more", () => this.renderRows(Math.max(2 * this.shownCount, PAGE_INCREMENT)));
    handleClick(".reset", () => {
      this.showRows(this.allRows);
      this.search.focus();
    });
    handleClick(".download", () => {
      const names = this.headings.map((th) => th.textContent + (th.matches(".predicted") ? " (predicted)" : ""));
      downloadCsv(element.id, [names, ...this.matches.map((row) => columns.map((c) => c.texts[c.codes[row]]))]);
    });
  }

  showRows(rows, allRows = rows) {
    Object.assign(this, { rows: [...rows], allRows });
    this.search.value = "";
    for (const heading of this.headings) heading.removeAttribute("aria-sort");
    this.filterRows(Number(this.element.dataset.pageSize));
  }

  filterRows(count) {
    const query = this.search.value.trim().toLowerCase();
    this.matches = this.rows;
    if (query) {
      const hits = this.columns.map((column) => column.texts.map((text) => text.toLowerCase().includes(query)));
      const { texts, codes } = this.columns[0];
      const isExact = (row) => texts[codes[row]].toLowerCase() === query;
      const found = this.rows.filter((row) => this.columns.some((column, i) => hits[i][column.codes[row]]));
      this.matches = [...found.filter(isExact), ...found.filter((row) => !isExact(row))];
    }
    this.renderRows(count);
  }

  sortRows(index) {
    const heading = this.headings[index];
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of this.headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const { texts, codes } = this.columns[index];
    const compare = heading.matches(".number")
      ? (a, b) => codes[a] - codes[b]
      : (a, b) => collator.compare(texts[codes[a]], texts[codes[b]]);
    this.rows.sort((a, b) => direction * compare(a, b));
    this.filterRows(this.shownCount);
  }

  renderRows(count) {
    this.shownCount = count;
    const shown = this.matches.slice(0, count);
    this.element.querySelector("tbody").replaceChildren(...shown.map((row) => this.renderRow(row)));
    this.element.querySelector("table").hidden = !shown.length;
    this.element.querySelector(".status").textContent =
      `${shown.length.toLocaleString("en")} of ${this.matches.length.toLocaleString("en")} rows`;
    this.element.querySelector(".more").hidden = shown.length === this.matches.length;
    this.element.querySelector(".reset").hidden = this.rows.length === this.allRows.length;
    this.element.classList.toggle("complete", shown.length === this.allRows.length);
  }

  renderRow(row) {
    const cells = this.columns.map(({ texts, codes }, index) => {
      const heading = this.headings[index], text = texts[codes[row]];
      const link = heading.dataset.link && createElement("a", { href: `#${heading.dataset.link}${text}` }, text);
      const cell = createElement("td", { className: heading.className }, link || this.renderCell(row, index, text) || text);
      cell.dataset.label = heading.textContent;
      return cell;
    });
    if (this.renderAction) cells.push(createElement("td", { className: "action" }, this.renderAction(row)));
    return createElement("tr", {}, ...cells);
  }
}

function createCaseDialog(payload) {
  const dialog = document.querySelector("dialog");
  const paths = [...payload.paths.map((path) => path.map((code) => payload.activities[code]).join(" → ")), ""];
  const pathCodes = payload.casePaths.map((index) => (index < 0 ? paths.length - 1 : index));
  const columns = [
    { texts: payload.caseIds, codes: [...payload.caseIds.keys()] },
    ...payload.caseColumns,
    { texts: paths, codes: pathCodes },
  ];
  const renderCell = (row, index, text) => {
    const stepCount = payload.paths[pathCodes[row]]?.length;
    if (index < columns.length - 1 || !(stepCount > MAX_UNFOLDED_STEPS)) return null;
    return createElement("details", { open: view.rows.length === 1 }, createElement("summary", {}, `${stepCount} steps`), text);
  };
  const view = new TableView(document.getElementById("cases"), columns, { renderCell });
  return (label, cases) => {
    document.getElementById("cases-title").textContent = label;
    view.showRows(cases);
    dialog.showModal();
  };
}

function createTableView(element, table, payload, showCases) {
  const options = {};
  if (table.cases) {
    table.columns[0] = { texts: payload.caseIds, codes: table.cases };
    options.renderCell = (row, index, text) => index === 0 &&
      createElement("button", { className: "cases", onclick: () => showCases(`Case ${text}`, [table.cases[row]]) }, text);
  }
  if (table.sets) {
    options.renderAction = (row) => {
      if (table.sets[row] === null) return "";
      const label = table.columns.map(({ texts, codes }) => texts[codes[row]]).slice(0, 3).join(" · ");
      const onclick = () => showCases(label, listCases(payload, table.sets[row]));
      const size = table.sizes[row];
      return createElement("button", { className: "cases", onclick }, `${size.toLocaleString("en")} case${size > 1 ? "s" : ""}`);
    };
  }
  const view = new TableView(element, table.columns, options);
  view.showRows([...table.columns[0].codes.keys()]);
  return view;
}

// A badge in the net selects its rows in the tables that link back to it.
function linkDecisions(views) {
  const linked = views.filter((view) => view.headings[0].dataset.link);
  for (const badge of document.querySelectorAll('svg [id^="decision-"]')) {
    const number = badge.id.slice("decision-".length);
    const selectDecision = () => {
      for (const view of linked) {
        const { texts, codes } = view.columns[0];
        view.showRows(view.allRows.filter((row) => texts[codes[row]] === number), view.allRows);
      }
      linked[0].element.scrollIntoView();
      linked[0].element.focus();
    };
    badge.setAttribute("tabindex", "0");
    badge.setAttribute("role", "link");
    badge.setAttribute("aria-label", `Decision ${number}`);
    badge.addEventListener("click", selectDecision);
    badge.addEventListener("keydown", (event) => event.key === "Enter" && selectDecision());
  }
}

document.getElementById("theme").addEventListener("click", () => {
  document.documentElement.classList.toggle("dark");
});
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);

document.querySelector(".levels")?.addEventListener("change", ({ currentTarget, target }) => {
  currentTarget.querySelectorAll(".level").forEach((level, index) => { level.hidden = index !== Number(target.value); });
});

// A drawing shrinks only while its text stays legible, and scrolls in its box from there.
for (const svg of document.querySelectorAll(".canvas svg")) {
  svg.style.setProperty("--width", `${svg.viewBox.baseVal.width}px`);
}

readPayload().then((payload) => {
  const showCases = createCaseDialog(payload);
  for (const button of document.querySelectorAll("[data-set]")) {
    button.addEventListener("click", () => showCases(button.dataset.label, listCases(payload, Number(button.dataset.set))));
  }
  linkDecisions(Object.entries(payload.tables).map(([name, table]) =>
    createTableView(document.getElementById(name), table, payload, showCases)));
  document.body.classList.add("ready");
});
