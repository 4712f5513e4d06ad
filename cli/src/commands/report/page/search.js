// The search box, and the list that drops down from it. With no words it lists all flows, tables and files.

const MOST_FOUND = 100;
const search = /** @type {HTMLInputElement} */ (byId("search"));

/** @typedef {{ name: string, within: string, href: () => string }} Entry */

/** @type {[title: string, isAlwaysListed: boolean, entries: Entry[]][]} */
const INDEX = [
  ["Flows", true, report.flows.map(({ name }) => ({ name, within: "", href: () => address({ flow: name }) }))],
  [
    "Tables and files",
    true,
    report.datasets.map(({ name }) => ({ name, within: "", href: () => address({ table: name }) })),
  ],
  [
    "Steps",
    false,
    report.flows.flatMap((flow) =>
      flow.steps.map(({ name }) => ({ name, within: flow.name, href: () => address({ flow: flow.name, step: name }) })),
    ),
  ],
  [
    "Columns",
    false,
    report.places.flatMap(({ name, dataset }, at) =>
      name === null ? [] : [{ name, within: report.datasets[dataset].name, href: () => placeAddress(at, undefined) }],
    ),
  ],
];

function listIndex() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  /** A name that is typed whole comes first. @param {Entry} entry */
  const rank = ({ name }) => (words.includes(name.toLowerCase()) ? 0 : 1);
  /** A flow's or table's name alone finds that, and not all that is in it. @param {Entry} entry */
  const isFound = ({ name, within }) =>
    words.every((word) => `${within}.${name}`.toLowerCase().includes(word)) &&
    (!within || !words.every((word) => within.toLowerCase().includes(word) && !name.toLowerCase().includes(word)));
  const sections = INDEX.map(([title, isAlwaysListed, entries]) => {
    const found = words.length || isAlwaysListed ? entries.filter(isFound) : [];
    found.sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
    const rows = found.slice(0, MOST_FOUND).map(({ name, within, href }) => row(href(), name, within));
    const more = found.length - rows.length;
    return section(
      title,
      more ? [...rows, html("li", { class: "muted" }, [`and ${more} more; type to narrow`])] : rows,
    );
  });
  byId("index").replaceChildren(html("div", {}, sections.some(Boolean) ? sections : [muted("Nothing has that name.")]));
  byId("index").hidden = false;
}

/** @param {KeyboardEvent} event */
function onSearchKey(event) {
  const stops = [search, ...byId("index").querySelectorAll("a")];
  const at = stops.indexOf(/** @type {HTMLAnchorElement} */ (event.target));
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    stops[at + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  } else if (event.key === "Enter" && at === 0) {
    stops[1]?.click();
  } else if (event.key === "Escape") {
    byId("details").focus();
  } else {
    return;
  }
  event.preventDefault();
}

search.oninput = listIndex;
search.onfocus = listIndex;
byId("index").onclick = (event) => {
  if (event.target instanceof Element && event.target.closest("a")) byId("details").focus();
};
addEventListener("focusin", ({ target }) => {
  if (target instanceof Node && !byId("finder").contains(target)) byId("index").hidden = true;
});
addEventListener("pointerdown", ({ target }) => {
  if (target === search) listIndex();
  else if (target instanceof Node && !byId("finder").contains(target)) byId("index").hidden = true;
});
