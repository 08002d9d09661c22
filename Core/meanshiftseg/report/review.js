// Sorting, searching and paging. Only one page of rows is in the table at a time, which keeps thousands responsive.
const PAGE_ROWS = 100;
const body = document.querySelector("tbody");
const headings = [...document.querySelectorAll("th")];
const search = document.querySelector("nav input");
const [previous, next] = document.querySelectorAll("nav button");
const rows = [...document.querySelector("template").content.children];
const collator = new Intl.Collator(undefined, { numeric: true });
let first = 0;

function show(start) {
  const wanted = search.value.toLowerCase();
  const found = rows.filter((row) => row.textContent.toLowerCase().includes(wanted));
  const page = found.slice(start, start + PAGE_ROWS);
  first = start;
  body.replaceChildren(...page);
  document.querySelector("nav output").value = `${page.length && first + 1} to ${first + page.length} of ${found.length}`;
  previous.disabled = first === 0;
  next.disabled = first + PAGE_ROWS >= found.length;
}

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headings.forEach((each) => each.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  rows.sort((a, b) => {
    const [x, y] = [a, b].map((row) => row.cells[heading.cellIndex].dataset);
    if (x.number && y.number) return sign * (x.number - y.number);
    if (x.text && y.text) return sign * collator.compare(x.text, y.text);
    return !(x.number || x.text) - !(y.number || y.text); // empty cells go last, either way
  });
  show(0);
}

headings.forEach((heading) => heading.querySelector("button")?.addEventListener("click", () => sortBy(heading)));
search.addEventListener("input", () => show(0));
previous.addEventListener("click", () => show(first - PAGE_ROWS));
next.addEventListener("click", () => show(first + PAGE_ROWS));
show(0);
