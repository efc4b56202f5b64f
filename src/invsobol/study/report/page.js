"use strict";

const PAGE_SIZE = 20;
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

// Only one page of rows is ever in the document, so a long table costs nothing to open.
function activate(listing) {
  const rows = JSON.parse(listing.querySelector("script").textContent);
  const headings = [...listing.querySelectorAll("th")];
  const filter = listing.querySelector("input");
  const [previous, next] = listing.querySelectorAll(".pager button");
  let first = 0;

  function show() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matching = rows.filter((row) => words.every((word) => row.join(" ").toLowerCase().includes(word)));
    const body = listing.querySelector("tbody");
    body.replaceChildren();
    for (const row of matching.slice(first, first + PAGE_SIZE)) {
      const line = body.insertRow();
      row.forEach((text, i) => Object.assign(line.insertCell(), { textContent: text, className: headings[i].className }));
    }
    const last = Math.min(first + PAGE_SIZE, matching.length);
    listing.querySelector("output").textContent = last ? `Rows ${first + 1} to ${last} of ${matching.length}` : "No rows match";
    previous.disabled = first === 0;
    next.disabled = last === matching.length;
  }

  function sortBy(heading, column) {
    const numeric = heading.classList.contains("number");
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    const compare = numeric ? (a, b) => a - b : naturalOrder;
    const emptyLast = (a, b) => (a === "") - (b === "");
    rows.sort((a, b) => emptyLast(a[column], b[column]) || (descending ? -1 : 1) * compare(a[column], b[column]));
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    showFrom(0);
  }

  function showFrom(row) {
    first = row;
    show();
  }

  headings.forEach((heading, column) => heading.addEventListener("click", () => sortBy(heading, column)));
  filter.addEventListener("input", () => showFrom(0));
  previous.addEventListener("click", () => showFrom(first - PAGE_SIZE));
  next.addEventListener("click", () => showFrom(first + PAGE_SIZE));
  show();
}

document.querySelectorAll(".listing").forEach(activate);
