// Draws the report from its embedded data. The address's fragment is the whole state, so every view is a link.
// All text goes in through text nodes: nothing in the data is ever read as HTML.

/**
 * @typedef {[place: number, indirect: boolean]} Influence
 * @typedef {Map<number, boolean>} Reached Each place, and whether it counts only indirectly.
 * @typedef {{ dataset: number, name: string | null, type: string }} Place A column, or without a name a dataset's rows.
 * @typedef {{ name: string, note: string, places: number[] }} Dataset
 * @typedef {{ from: number, to: number, indirect: boolean }} Link
 * @typedef {{ name: string, type: string, sources: Influence[], feeds: Influence[] }} StepColumn
 * @typedef {{ name: string, kind: string, site: string, reason: string | null, advice: string[],
 *   doubt: string | null, sql: number, columns: StepColumn[] }} Step
 * @typedef {{ x: number, y: number, width: number, height: number }} Frame
 * @typedef {Frame & { kind: "dataset" | "flow" | "step", index: number, title: string, note: string,
 *   site: string | null }} GraphNode
 * @typedef {{ from: number, to: number, label: string | null, points: [number, number][], label_at: [number, number] }} Edge
 * @typedef {{ nodes: GraphNode[], edges: Edge[], groups: (Frame & { title: string })[], width: number,
 *   height: number }} Drawing
 * @typedef {{ table: string, inserted: number, updated: number, deleted: number }} Counts
 * @typedef {{ outcome: string, when: string, targets: Counts[] }} LastRun
 * @typedef {{ name: string, description: string | null, pushdown: string, summary: string, reads: number[],
 *   writes: number[], steps: Step[], texts: string[], script: string, last_run: LastRun | null, drawing: Drawing }} Flow
 * @typedef {{ project: string, sites: string[], datasets: Dataset[], places: Place[], links: Link[], flows: Flow[],
 *   overview: Drawing }} Report
 * @typedef {{ flow?: Flow, step?: Step, dataset?: Dataset, place?: number, column?: StepColumn }} View
 * @typedef {{ up: Reached, down: Reached, ends: Reached, starts: Reached }} Trace
 * @typedef {Node | string | null | undefined | false} Child
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {Report} */
const report = JSON.parse(byId("data").textContent ?? "");
const search = /** @type {HTMLInputElement} */ (byId("search"));
const MOST_FOUND = 200;
const SITE_COLOURS = 6;

// Lineage

const linksInto = Map.groupBy(report.links, (link) => link.to);
const linksFrom = Map.groupBy(report.links, (link) => link.from);

/** @param {Influence[]} start @param {Map<number, Link[]>} links @param {"from" | "to"} next @returns {Reached} */
function closure(start, links, next) {
  const reached = new Map();
  const pending = [...start];
  for (let item = pending.pop(); item; item = pending.pop()) {
    const [place, indirect] = item;
    if (reached.has(place) && (indirect || !reached.get(place))) continue;
    reached.set(place, indirect);
    for (const link of links.get(place) ?? []) pending.push([link[next], indirect || link.indirect]);
  }
  return reached;
}

/** @param {View} view @returns {Trace | undefined} */
function traceOf({ place, column, dataset }) {
  const own = place === undefined ? (dataset?.places ?? []) : [place];
  if (!column && own.length === 0) return undefined;
  const seeds = own.map((place) => /** @type {Influence} */ ([place, false]));
  const ends = closure(column?.sources ?? seeds, linksInto, "from");
  const starts = closure(column?.feeds ?? seeds, linksFrom, "to");
  /** @param {Reached} reached */
  const others = (reached) => new Map([...reached].filter(([place]) => !own.includes(place)));
  return { ends, starts, up: others(ends), down: others(starts) };
}

/** How each of some influences counts, of those that are reached. @param {Influence[]} influences @param {Reached} reached */
const meeting = (influences, reached) =>
  influences.filter(([place]) => reached.has(place)).map(([place, indirect]) => indirect || !!reached.get(place));

/** Whether a step's column is on the traced lineage, once for each way that it is. @param {StepColumn} column @param {View} view @param {Trace} trace */
function waysOf(column, view, trace) {
  if (column === view.column) return [false];
  if (!view.column) return [...meeting(column.feeds, trace.ends), ...meeting(column.sources, trace.starts)];
  const [before, after] = [meeting(column.sources, trace.ends), meeting(column.feeds, trace.starts)];
  return before.length && after.length ? [before.every(Boolean) || after.every(Boolean)] : [];
}

/** @param {Flow} flow @param {Trace} trace @returns {boolean[]} */
const flowWays = (flow, { ends, starts }) => [
  ...flow.writes.filter((place) => ends.has(place)).map((place) => !!ends.get(place)),
  ...flow.reads.filter((place) => starts.has(place)).map((place) => !!starts.get(place)),
];

// Addresses

/** @returns {View} */
function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const flow = report.flows.find((flow) => flow.name === given.get("flow"));
  const step = flow?.steps.find((step) => step.name === given.get("step"));
  const dataset = report.datasets.find((dataset) => dataset.name === given.get("table"));
  const name = given.get("column") ?? undefined;
  const place = dataset?.places.find((place) => report.places[place].name === name);
  return { flow, step, dataset, place, column: step?.columns.find((column) => column.name === name) };
}

/** @param {Record<string, string | null | undefined>} parts */
function address(parts) {
  const given = Object.entries(parts).flatMap(([key, value]) => (value == null ? [] : [[key, value]]));
  return `#${new URLSearchParams(given)}`;
}

/** Stays in the flow that is shown, if it has the table. @param {number} place @param {Flow | undefined} flow */
function placeAddress(place, flow) {
  const { dataset, name } = report.places[place];
  const isHere = flow?.drawing.nodes.some((node) => node.kind === "dataset" && node.index === dataset);
  return address({ flow: isHere ? flow?.name : null, table: report.datasets[dataset].name, column: name });
}

/** @param {number} place */
function placeName(place) {
  const { dataset, name } = report.places[place];
  return report.datasets[dataset].name + (name === null ? "" : `.${name}`);
}

// Elements

/** @template {Element} E @param {E} element @param {Record<string, string | number | false | undefined>} attributes @param {Child[]} children */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} tag @param {Record<string, string | false | undefined>} attributes @param {Child[]} children */
const html = (tag, attributes, children = []) => filled(document.createElement(tag), attributes, children);
/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
const svg = (tag, attributes, children = []) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
/** @param {string} text */
const muted = (text) => html("p", { class: "muted" }, [text]);
/** @param {string | null | undefined} text */
const notice = (text) => text && html("p", { class: "notice" }, [text]);

/** @param {string} href @param {string} text @param {string} note @param {{ current?: boolean, lit?: boolean }} marks */
function row(href, text, note, { current = false, lit = false } = {}) {
  const attributes = { href, class: lit && "lit", "aria-current": current && "true" };
  return html("li", {}, [html("a", attributes, [html("span", {}, [text]), html("small", {}, [note])])]);
}

/** Without rows or words for that, it is left out. @param {string} title @param {HTMLElement[]} rows @param {string} [ifEmpty] */
function section(title, rows, ifEmpty) {
  const body = rows.length ? html("ul", { class: "rows" }, rows) : ifEmpty && muted(ifEmpty);
  return body && html("section", { "aria-label": title }, [html("h3", {}, [title]), body]);
}

/** @param {Flow} flow @param {View} view */
const flowRow = (flow, view, lit = false) =>
  row(address({ flow: flow.name }), flow.name, flow.pushdown, { current: flow === view.flow, lit });

// The graph

/** @param {string} site */
const colourOf = (site) => `var(--${site === "engine" ? site : `site-${report.sites.indexOf(site) % SITE_COLOURS}`})`;

/** @type {{ drawing: Drawing, root: SVGElement, nodes: SVGElement[], edges: SVGElement[], scale: number } | undefined} */
let shown;

/** @param {GraphNode} node @param {Flow | undefined} flow */
function nodeLink(node, flow) {
  if (node.kind === "flow") return { name: report.flows[node.index].name, href: address({ flow: report.flows[node.index].name }) };
  const name = node.kind === "dataset" ? report.datasets[node.index].name : (flow?.steps[node.index].name ?? "");
  return { name, href: address({ flow: flow?.name, [node.kind === "dataset" ? "table" : "step"]: name }) };
}

/** A curve that begins and ends at the first and last point, and bends at the others. @param {[number, number][]} points */
function curve([first, ...rest]) {
  const bends = rest.slice(0, -1).map(([x, y], at) => {
    const [nextX, nextY] = rest[at + 1];
    return `Q${x},${y} ${at + 2 === rest.length ? [nextX, nextY] : [(x + nextX) / 2, (y + nextY) / 2]}`;
  });
  return `M${first} ${bends.join(" ") || `L${rest[0]}`}`;
}

/** @param {Drawing} drawing @param {Flow | undefined} flow */
function draw(drawing, flow) {
  const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, orient: "auto" };
  const groups = drawing.groups.map(({ title, ...frame }) =>
    svg("g", { class: "group" }, [svg("rect", { ...frame, rx: 10 }), svg("text", { x: frame.x + 8, y: frame.y + 13 }, [title])]),
  );
  const edges = drawing.edges.map(({ label, points, label_at: [x, y] }) =>
    svg("g", { class: label ? "edge moves" : "edge" }, [svg("path", { d: curve(points) }), label && svg("text", { x, y }, [label])]),
  );
  const nodes = drawing.nodes.map((node) => {
    const { x, y, width, height } = node;
    const { name, href } = nodeLink(node, flow);
    const element = svg("a", { href, class: `node ${node.kind}`, "aria-label": `${name}, ${node.note}` }, [
      svg("title", {}, [name]),
      svg("rect", { x, y, width, height, rx: node.kind === "dataset" ? 2 : 11 }),
      svg("text", { x: x + width / 2, y: y + 20 }, [node.title]),
      svg("text", { x: x + width / 2, y: y + 36, class: "note" }, [node.note]),
    ]);
    if (node.site) element.style.setProperty("--site", colourOf(node.site));
    return element;
  });
  const marker = svg("marker", { ...arrow, markerUnits: "userSpaceOnUse" }, [svg("path", { d: "M0,0 8,4 0,8z" })]);
  const frame = { viewBox: `0 0 ${drawing.width} ${drawing.height}`, role: "group", "aria-label": "Graph" };
  const root = svg("svg", frame, [marker, ...groups, ...edges, ...nodes]);
  byId("canvas").replaceChildren(root);
  shown = { drawing, root, nodes, edges, scale: 1 };
  // Small enough to see the whole, but never too small to read.
  zoom(Math.max(0.75, Math.min(1.15, fittingScale())));
  byId("canvas").scrollTo(0, 0);
}

function fittingScale() {
  const { clientWidth, clientHeight } = byId("canvas");
  return shown ? Math.min(clientWidth / shown.drawing.width, clientHeight / shown.drawing.height) * 0.99 : 1;
}

/** @param {number} scale */
function zoom(scale) {
  if (!shown) return;
  shown.scale = Math.min(2.5, Math.max(0.03, scale));
  filled(shown.root, { width: shown.drawing.width * shown.scale, height: shown.drawing.height * shown.scale }, []);
}

/** The columns of a node that are on the traced lineage. @param {GraphNode} node @param {View} view @param {Trace} trace */
function litColumns({ kind, index }, view, trace) {
  if (kind === "flow") return [{ name: null, ways: flowWays(report.flows[index], trace) }];
  if (kind === "step") {
    return (view.flow?.steps[index].columns ?? []).map((column) => ({ name: column.name, ways: waysOf(column, view, trace) }));
  }
  return report.datasets[index].places.map((place) => ({
    name: report.places[place].name,
    ways: [trace.ends, trace.starts].flatMap((reached) => meeting([[place, false]], reached)),
  }));
}

/** @param {View} view @param {Trace | undefined} trace */
function light(view, trace) {
  if (!shown) return;
  const { drawing, root, nodes, edges } = shown;
  /** @param {Element} element @param {boolean[]} ways */
  const mark = (element, ways) => {
    element.classList.toggle("lit", ways.length > 0);
    element.classList.toggle("indirect", ways.every(Boolean));
  };
  root.classList.toggle("tracing", !!trace);
  const ways = drawing.nodes.map((node, at) => {
    const columns = trace ? litColumns(node, view, trace).filter(({ ways }) => ways.length) : [];
    const ways = columns.flatMap(({ ways }) => ways);
    const strongest = columns.filter((column) => column.name !== null && column.ways.every(Boolean) === ways.every(Boolean));
    const names = view.place === undefined && !view.column ? "" : strongest.map(({ name }) => name).join(", ");
    const room = Math.floor(node.width / 6.3) - 1;
    nodes[at].querySelector(".note")?.replaceChildren(names.length > room ? `${names.slice(0, room - 1)}…` : names || node.note);
    mark(nodes[at], ways);
    const subject = node.kind === "step" ? view.flow?.steps[node.index] : node.kind === "dataset" && report.datasets[node.index];
    nodes[at].ariaCurrent = subject && subject === (view.step ?? view.dataset) ? "true" : null;
    return ways;
  });
  drawing.edges.forEach(({ from, to }, at) => {
    mark(edges[at], ways[from].length && ways[to].length ? [ways[from].every(Boolean) || ways[to].every(Boolean)] : []);
  });
  root.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** An arrow key goes to the nearest node in its direction. @param {KeyboardEvent} event */
function moveFocus(event) {
  const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const from = shown?.drawing.nodes[shown.nodes.findIndex((node) => node === document.activeElement)];
  if (!shown || !direction || !from) return;
  const costs = shown.drawing.nodes.map((node) => {
    const [x, y] = [node.x + node.width / 2 - from.x - from.width / 2, node.y - from.y];
    const [ahead, aside] = [x * direction[0] + y * direction[1], Math.abs(x * direction[1] + y * direction[0])];
    return ahead > 1 ? ahead + 2 * aside : Infinity;
  });
  const least = Math.min(...costs);
  if (least < Infinity) shown.nodes[costs.indexOf(least)].focus();
  event.preventDefault();
}

// The details

/** Direct ones first. A dataset's rows are listed only where none of its columns is. @param {Reached} reached @param {View} view */
function placeRows(reached, view) {
  const withColumns = new Set([...reached.keys()].map((at) => report.places[at]).flatMap((place) => (place.name === null ? [] : [place.dataset])));
  return [...reached]
    .filter(([at]) => report.places[at].name !== null || !withColumns.has(report.places[at].dataset))
    .sort(([a, aIsIndirect], [b, bIsIndirect]) => Number(aIsIndirect) - Number(bIsIndirect) || a - b)
    .map(([place, indirect]) => row(placeAddress(place, view.flow), placeName(place), indirect ? "indirect" : "direct", { lit: !indirect }));
}

/** @param {View} view @param {Trace} trace @returns {Child[]} */
function lineageDetails(view, { up, down, starts }) {
  const readers = report.flows.filter((flow) => flow.reads.some((place) => starts.has(place)));
  return [
    section("Comes from", placeRows(up, view), "No column: no flow here makes it from one."),
    section("Flows that break without it", readers.map((flow) => flowRow(flow, view))),
    section("Columns that depend on it", placeRows(down, view), "None."),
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
    return section(title, found.map((flow) => flowRow(flow, view)));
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
    row(address({ flow: flow.name, step: step.name, column: column.name }), column.name, column.type, { current: column === view.column }),
  );
  const doubt = notice(step.doubt && `Its SQL cannot be analysed: ${step.doubt}. Each column is taken to depend on all that it names.`);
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
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, [cell.toLocaleString("en")])));
  const lines = targets.map(({ table, inserted, updated, deleted }) => line("td", [table, inserted, updated, deleted]));
  const table = lines.length > 0 && html("table", {}, [line("th", ["", "inserted", "updated", "deleted"]), ...lines]);
  return html("section", { "aria-label": "Last run" }, [html("h3", {}, ["Last run"]), muted(`${outcome}: ${when}`), table]);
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
  const runs = report.flows.flatMap(({ name, last_run }) => (last_run ? [row(address({ flow: name }), name, last_run.outcome)] : []));
  return [
    html("h2", {}, ["Where used"]),
    html("p", {}, ["Choose a table and then a column, to see where it comes from and what breaks without it."]),
    html("p", {}, ["Choose a flow, to see where each step runs, and its SQL."]),
    muted("Keys: / searches, Tab and the arrows move, Enter opens, Escape goes up."),
    section("Last runs", runs),
  ];
}

// The page

/** @param {View} view @param {Trace | undefined} trace */
function listIndex(view, trace) {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {string} name */
  const isFound = (name) => words.every((word) => name.toLowerCase().includes(word));
  const flows = report.flows.filter((flow) => isFound(flow.name)).sort((a, b) => a.name.localeCompare(b.name));
  const datasets = report.datasets.filter((dataset) => isFound(dataset.name)).sort((a, b) => a.name.localeCompare(b.name));
  const columns = words.length ? [...report.places.keys()].filter((at) => report.places[at].name !== null && isFound(placeName(at))) : [];
  const datasetRows = datasets.map((dataset) => {
    const lit = dataset.places.some((place) => trace?.up.has(place) || trace?.down.has(place));
    return row(placeAddress(dataset.places[0], view.flow), dataset.name, "", { current: dataset === view.dataset, lit });
  });
  byId("index").replaceChildren(
    html("div", {}, [
      section("Flows", flows.map((flow) => flowRow(flow, view, !!trace && flowWays(flow, trace).length > 0))),
      section("Tables and files", datasetRows),
      section("Columns", columns.slice(0, MOST_FOUND).map((at) => row(placeAddress(at, view.flow), placeName(at), "", { current: at === view.place }))),
      columns.length > MOST_FOUND && muted(`and ${columns.length - MOST_FOUND} more`),
      flows.length + datasets.length + columns.length === 0 && muted("Nothing has that name."),
    ]),
  );
}

/** @param {Drawing} drawing @param {Trace | undefined} trace */
function legend(drawing, trace) {
  /** @param {string} colour @param {string} text */
  const key = (colour, text) => html("span", {}, [html("i", { style: `--site: ${colour}` }), text]);
  const sites = report.sites.filter((site) => drawing.nodes.some((node) => node.site === site));
  const keys = sites.map((site) => key(colourOf(site), site === "engine" ? "needs the engine" : `runs in ${site}`));
  byId("legend").replaceChildren(...keys, ...(trace ? [key("var(--lit)", "lineage (dashed: filters, joins or groups)")] : []));
}

function render() {
  const view = currentView();
  const [trace, drawing] = [traceOf(view), view.flow?.drawing ?? report.overview];
  const focused = document.activeElement;
  const [href, area] = [focused?.getAttribute("href"), focused?.closest("#index, #canvas, #details")];
  byId("title").textContent = view.flow?.name ?? "All flows";
  byId("summary").textContent = view.flow?.summary ?? `Flows: ${report.flows.length}. Tables and files: ${report.datasets.length}.`;
  legend(drawing, trace);
  if (shown?.drawing !== drawing) draw(drawing, view.flow);
  light(view, trace);
  listIndex(view, trace);
  byId("details").replaceChildren(html("div", {}, details(view, trace)));
  // The link that was followed may have been drawn anew, and the keyboard must not lose its place.
  if (area instanceof HTMLElement && !focused?.isConnected) {
    ([...area.querySelectorAll("a")].find((link) => link.getAttribute("href") === href) ?? area).focus();
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const { flow, step, dataset, place, column } = currentView();
  if (event.target === search) {
    const first = byId("index").querySelector("a");
    if (event.key === "Enter" || event.key === "ArrowDown") first?.focus();
  } else if (event.key === "/") {
    event.preventDefault();
    search.select();
  } else if (event.key === "Escape") {
    const isColumn = column || place !== undefined;
    location.hash = address(isColumn ? { flow: flow?.name, step: step?.name, table: dataset?.name } : { flow: (step ?? dataset) && flow?.name });
  } else if (event.target instanceof SVGElement) {
    moveFocus(event);
  }
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

document.title = `${report.project}: Downdraft report`;
byId("project").textContent = report.project;
byId("zoom-in").onclick = () => zoom((shown?.scale ?? 1) * 1.25);
byId("zoom-out").onclick = () => zoom((shown?.scale ?? 1) / 1.25);
byId("zoom-fit").onclick = () => zoom(fittingScale());
byId("theme").onclick = toggleTheme;
search.oninput = () => listIndex(currentView(), traceOf(currentView()));
addEventListener("keydown", onKey);
addEventListener("hashchange", render);
render();
