// The panel that describes what is chosen.

const PUSHDOWNS = {
  full: "the database does all the work, and no row enters Downdraft's engine",
  staged: "databases do the work, and Downdraft's engine only moves rows between them and files",
  partial: "Downdraft's engine does some of the work itself",
};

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
    const found = report.flows.filter((flow) => dataset.places.some((place) => flow[side].includes(place)));
    return section(
      title,
      found.map((flow) => flowRow(flow, "")),
    );
  };
  if (view.place === undefined) {
    const heading = [html("h1", {}, [dataset.name]), muted(dataset.note)];
    return [...heading, section("Columns", columns), flows("Written by", "writes"), flows("Read by", "reads")];
  }
  const heading = [html("h1", {}, [placeName(view.place)]), muted(report.places[view.place].type), chips(columns)];
  return [...heading, ...lineageDetails(view, trace)];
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
    const heading = [html("h1", {}, [`${step.name}.${view.column.name}`]), muted(view.column.type), chips(columns)];
    return [...heading, doubt, ...lineageDetails(view, trace)];
  }
  const [sql, cause] = [flow.texts[step.sql], step.cause === null ? undefined : flow.steps[step.cause]];
  return [
    html("h1", {}, [step.name]),
    muted(`${step.kind}, runs in ${step.site === "engine" ? "the engine" : step.site}`),
    notice(step.reason && `Not pushed down: ${step.reason}`),
    cause && section("Root cause", [row(address({ flow: flow.name, step: cause.name }), cause.name, cause.kind)]),
    ...step.advice.map(notice),
    doubt,
    columns.length > 0 && html("section", { "aria-label": "Columns" }, [html("h3", {}, ["Columns"]), chips(columns)]),
    html("h3", {}, ["SQL"]),
    sql ? sqlBox(sql) : muted("It needs no statement of its own."),
  ];
}

/** @param {Flow} flow @returns {Child[]} */
function flowDetails(flow) {
  const steps = flow.steps.map((step) => row(address({ flow: flow.name, step: step.name }), step.name, step.site));
  return [
    html("h1", {}, [flow.name]),
    flow.description && html("p", {}, [flow.description]),
    flow.pushdown && muted(`The push-down is ${flow.pushdown}: ${PUSHDOWNS[flow.pushdown]}.`),
    flow.problem && html("p", { class: "error" }, [`It cannot be planned now: ${flow.problem}`]),
    ...flow.deferred.map(([table, schema]) => notice(`${table} is deferred: it is read from the schema ${schema}.`)),
    lastRunOf(flow),
    section("Steps, and where they run", steps),
    flow.script && html("details", {}, [html("summary", {}, ["The whole script"]), sqlBox(flow.script)]),
  ];
}

/** The links to what is above a view. @param {View} view @returns {Child} */
function breadcrumbs({ flow, step, dataset, place, column }) {
  /** @param {string} name @param {Record<string, string | undefined>} parts */
  const crumb = (name, parts) => [html("a", { href: address(parts) }, [name]), " › "];
  const owner = (column || place !== undefined) && (step ?? dataset);
  if (!flow && !dataset) return undefined;
  return html("p", { class: "crumbs" }, [
    ...crumb(report.runs?.last ? "Last run" : "All flows", {}),
    ...(flow && (step || dataset) ? crumb(flow.name, { flow: flow.name }) : []),
    ...(owner ? crumb(owner.name, { flow: flow?.name, step: step?.name, table: dataset?.name }) : []),
  ]);
}

/** @param {View} view @param {Trace | undefined} trace @returns {Child[]} */
function subjectDetails(view, trace) {
  if (view.flow && view.step) return stepDetails(view.flow, view.step, view, trace);
  if (view.dataset && trace) return datasetDetails(view.dataset, view, trace);
  if (view.flow) return flowDetails(view.flow);
  return [
    ...runDetails(),
    html("h3", {}, ["How to read this"]),
    muted("Choose a flow to see its steps and SQL, or a table and then a column to see where it comes from."),
    ...Object.entries(PUSHDOWNS).map(([name, meaning]) => muted(`In a ${name} push-down, ${meaning}.`)),
    muted("Keys: / searches, Tab and the arrows move, Enter opens, Escape goes up."),
  ];
}

/** @param {View} view @param {Trace | undefined} trace @returns {Child[]} */
function details(view, trace) {
  const stale = `This link names the ${view.missing}, which this report lacks. It may have been renamed or removed.`;
  return [breadcrumbs(view), notice(view.missing && stale), ...subjectDetails(view, trace)];
}
