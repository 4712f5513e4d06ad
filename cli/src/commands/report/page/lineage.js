// Where a column comes from and what depends on it, as lists.

const MOST_UNFOLDED = 4;

/** @param {number} place @param {"reads" | "writes"} side */
const flowsThat = (place, side) => report.flows.filter((flow) => flow[side].includes(place));

/**
 * The links that carry a column's value. That a generated key counts on from its own values is left out.
 * @param {number} place
 */
const directLinks = (place) =>
  (linksInto.get(place) ?? []).filter(
    (link) => !link.indirect && !(link.from === place && report.places[place].generated_key),
  );

/** What makes the value of a column in which a chain begins. @param {number} place */
function originOf(place) {
  const writers = flowsThat(place, "writes").map((flow) => flow.name);
  if (report.places[place].generated_key) return `a generated key, numbered by ${writers.join(", ") || "its database"}`;
  return writers.length && !directLinks(place).length ? `made from no column, by ${writers.join(", ")}` : "";
}

/**
 * The columns whose values a column is made of, each above its own sources. One that is listed already is not followed.
 * @param {{ from: number, flow?: number }[]} links @param {View} view @param {Set<number>} listed @returns {HTMLElement[]}
 */
function chain(links, view, listed) {
  return [...Map.groupBy(links, (link) => link.from)].map(([place, own]) => {
    const through = own.flatMap(({ flow }) => (flow === undefined ? [] : [report.flows[flow].name])).join(", ");
    const item = row(placeAddress(place, view.flow), placeName(place), through && `through ${through}`, { lit: true });
    if (listed.has(place)) return item;
    listed.add(place);
    const [origin, sources] = [originOf(place), chain(directLinks(place), view, listed)];
    return filled(item, {}, [
      origin && html("p", { class: "counts" }, [origin]),
      sources.length > 0 && html("ul", { class: "rows chain" }, sources),
    ]);
  });
}

/** A dataset's rows are listed only where none of its columns is. @param {Reached} reached @param {View} view */
function placeRows(reached, view) {
  const places = [...reached.keys()].sort((a, b) => a - b);
  const isColumn = (/** @type {number} */ at) => report.places[at].name !== null;
  const withColumns = new Set(places.filter(isColumn).map((at) => report.places[at].dataset));
  const listed = places.filter((at) => isColumn(at) || !withColumns.has(report.places[at].dataset));
  return [false, true].map((isIndirect) =>
    listed
      .filter((at) => reached.get(at) === isIndirect)
      .map((at) => row(placeAddress(at, view.flow), placeName(at), isIndirect ? "indirect" : "", { lit: !isIndirect })),
  );
}

/** Many indirect places are folded away. @param {HTMLElement[]} rows @param {string} how */
function folded(rows, how) {
  if (rows.length <= MOST_UNFOLDED) return rows;
  const summary = html("summary", { class: "muted" }, [`${rows.length} columns, ${how}`]);
  return [html("li", {}, [html("details", {}, [summary, html("ul", { class: "rows" }, rows)])])];
}

/** @param {View} view @param {Trace} trace @returns {Child[]} */
function lineageDetails(view, { up, down, starts }) {
  const { place, column } = view;
  const ownSources = (column?.sources ?? []).flatMap(([from, indirect]) => (indirect ? [] : [{ from }]));
  const direct = chain(place === undefined ? ownSources : directLinks(place), view, new Set([place ?? -1]));
  const [, deciding] = placeRows(up, view);
  const [made, affected] = placeRows(down, view);
  const writers = place === undefined ? [] : flowsThat(place, "writes");
  const readers = report.flows.filter((flow) => !writers.includes(flow) && flow.reads.some((at) => starts.has(at)));
  const origin = place !== undefined && originOf(place);
  const ifNone = origin ? `It is ${origin}.` : "No column: no flow here makes it from one.";
  return [
    section("Comes from", direct, ifNone),
    deciding.length > 0 && section("Its rows are decided by", folded(deciding, "in filters, joins and groups")),
    section(
      "Flows that break without it",
      [...writers.map((flow) => flowRow(flow, "writes it")), ...readers.map((flow) => flowRow(flow, "needs it"))],
      "None.",
    ),
    section("Columns that depend on it", [...made, ...folded(affected, "through filters, joins and groups")], "None."),
  ];
}
