// The panel that describes what is chosen.

const MOST_UNFOLDED = 4;

/**
 * Many indirect places are folded away. A dataset's rows are listed only where none of its columns is.
 * @param {string} title @param {Reached} reached @param {View} view @param {string} ifEmpty
 */
function placeSection(title, reached, view, ifEmpty) {
  const places = [...reached.keys()].sort((a, b) => a - b);
  const withColumns = new Set(
    places.filter((at) => report.places[at].name !== null).map((at) => report.places[at].dataset),
  );
  const listed = places.filter((at) => report.places[at].name !== null || !withColumns.has(report.places[at].dataset));
  const [direct, indirect] = [false, true].map((isIndirect) =>
    listed
      .filter((at) => reached.get(at) === isIndirect)
      .map((at) =>
        row(placeAddress(at, view.flow), placeName(at), isIndirect ? "indirect" : "direct", { lit: !isIndirect }),
      ),
  );
  if (indirect.length <= MOST_UNFOLDED) return section(title, [...direct, ...indirect], ifEmpty);
  const summary = html("summary", { class: "muted" }, [`${indirect.length} through filters, joins and groups`]);
  return section(title, [
    ...direct,
    html("li", {}, [html("details", {}, [summary, html("ul", { class: "rows" }, indirect)])]),
  ]);
}

/** @param {View} view @param {Trace} trace @returns {Child[]} */
function lineageDetails(view, { up, down, starts }) {
  const readers = report.flows.filter((flow) => flow.reads.some((place) => starts.has(place)));
  return [
    placeSection("Comes from", up, view, "No column: no flow here makes it from one."),
    section(
      "Flows that break without it",
      readers.map((flow) => flowRow(flow, view)),
    ),
    placeSection("Columns that depend on it", down, view, "None."),
  ];
}

/** @param {HTMLElement[]} rows */
const chips = (rows) => html("ul", { class: "rows chips", "aria-label": "Columns" }, rows);

/** @param {Dataset} dataset @param {View} view @param {Trace} trace @returns {Child[]} */
function datasetDetails(dataset, view, trace) {
  const columns = dataset.places.slice(1).map((place) => {
    const { name, type } = report.places[place];
    return row(placeAddress(place, view.flow), name ?? "", type, { current: place === view.place });
  });
  /** @param {string} title @param {"reads" | "writes"} side */
  const flows = (title, side) => {
    const places = view.place === undefined ? dataset.places : [view.place];
    const found = report.flows.filter((flow) => places.some((place) => flow[side].includes(place)));
    return section(
      title,
      found.map((flow) => flowRow(flow, view)),
    );
  };
  if (view.place === undefined) {
    const heading = [html("h2", {}, [dataset.name]), muted(dataset.note)];
    return [...heading, section("Columns", columns), flows("Written by", "writes"), flows("Read by", "reads")];
  }
  const heading = [html("h2", {}, [placeName(view.place)]), muted(report.places[view.place].type), chips(columns)];
  return [...heading, flows("Written by", "writes"), ...lineageDetails(view, trace)];
}

/** @param {Flow} flow @param {Step} step @param {View} view @param {Trace | undefined} trace @returns {Child[]} */
function stepDetails(flow, step, view, trace) {
  const columns = step.columns.map((column) =>
    row(address({ flow: flow.name, step: step.name, column: column.name }), column.name, column.type, {
      current: column === view.column,
    }),
  );
  const doubt = notice(
    step.doubt && `Its SQL cannot be analysed: ${step.doubt}. Each column is taken to depend on all that it names.`,
  );
  if (view.column && trace) {
    const heading = [html("h2", {}, [`${step.name}.${view.column.name}`]), muted(view.column.type), chips(columns)];
    return [...heading, doubt, ...lineageDetails(view, trace)];
  }
  const sql = flow.texts[step.sql];
  return [
    html("h2", {}, [step.name]),
    muted(`${step.kind}, runs in ${step.site === "engine" ? "the engine" : step.site}`),
    notice(step.reason && `Not pushed down: ${step.reason}`),
    ...step.advice.map(notice),
    doubt,
    section("Columns", columns),
    html("h3", {}, ["SQL"]),
    sql ? html("pre", { tabindex: "0" }, [sql]) : muted("It needs no statement of its own."),
  ];
}

/** @param {LastRun} run */
function lastRun({ outcome, when, targets }) {
  /** @param {string} tag @param {(string | number)[]} cells */
  const line = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, [cell.toLocaleString("en")])),
    );
  const lines = targets.map(({ table, inserted, updated, deleted }) => line("td", [table, inserted, updated, deleted]));
  const table = lines.length > 0 && html("table", {}, [line("th", ["", "inserted", "updated", "deleted"]), ...lines]);
  return html("section", { "aria-label": "Last run" }, [
    html("h3", {}, ["Last run"]),
    muted(`${outcome}: ${when}`),
    table,
  ]);
}

/** @param {Flow} flow @returns {Child[]} */
function flowDetails(flow) {
  const steps = flow.steps.map((step) => row(address({ flow: flow.name, step: step.name }), step.name, step.site));
  return [
    html("h2", {}, [flow.name]),
    flow.description && html("p", {}, [flow.description]),
    flow.last_run && lastRun(flow.last_run),
    section("Steps, and where they run", steps),
    html("details", {}, [html("summary", {}, ["The whole script"]), html("pre", { tabindex: "0" }, [flow.script])]),
  ];
}

/** @param {View} view @param {Trace | undefined} trace @returns {Child[]} */
function details(view, trace) {
  if (view.flow && view.step) return stepDetails(view.flow, view.step, view, trace);
  if (view.dataset && trace) return datasetDetails(view.dataset, view, trace);
  if (view.flow) return flowDetails(view.flow);
  const runs = report.flows.flatMap(({ name, last_run }) =>
    last_run ? [row(address({ flow: name }), name, last_run.outcome)] : [],
  );
  return [
    html("h2", {}, ["Where used"]),
    html("p", {}, ["Choose a table and then a column, to see where it comes from and what breaks without it."]),
    html("p", {}, ["Choose a flow, to see where each step runs, and its SQL."]),
    muted("Keys: / searches, Tab and the arrows move, Enter opens, Escape goes up."),
    section("Last runs", runs),
  ];
}
