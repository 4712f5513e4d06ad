// The data that is embedded in the page, and the lineage that follows from it. The scripts here are joined into one.

/**
 * @typedef {[place: number, indirect: boolean]} Influence
 * @typedef {Map<number, boolean>} Reached Each place, and whether it counts only indirectly.
 * @typedef {{ dataset: number, name: string | null, type: string, generated_key: boolean }} Place A column, or without a
 *   name a dataset's rows.
 * @typedef {{ name: string, note: string, places: number[] }} Dataset
 * @typedef {{ from: number, to: number, indirect: boolean, flow: number }} Link
 * @typedef {{ name: string, type: string, sources: Influence[], feeds: Influence[] }} StepColumn
 * @typedef {{ name: string, kind: string, site: string, reason: string | null, cause: number | null, advice: string[],
 *   doubt: string | null, sql: number, columns: StepColumn[] }} Step
 * @typedef {{ x: number, y: number, width: number, height: number }} Frame
 * @typedef {Frame & { kind: "dataset" | "flow" | "step", index: number, title: string, note: string,
 *   site: string | null }} GraphNode
 * @typedef {{ from: number, to: number, label: string | null, points: [number, number][], label_at: [number, number] }} Edge
 * @typedef {{ nodes: GraphNode[], edges: Edge[], groups: (Frame & { title: string })[], width: number,
 *   height: number }} Drawing
 * @typedef {{ table: string, inserted: number, updated: number, deleted: number }} Counts
 * @typedef {{ flow: string, status: string, run: string, started: string, time: string | null, targets: Counts[],
 *   rejected: { step: string, rows: number }[], error: string | null }} Outcome `run` is the one that did the work.
 * @typedef {{ id: string, outcome: string, started: string, time: string, clock: string, resumes: string | null,
 *   flows: Outcome[] }} Run
 * @typedef {{ env: string | null, written: string, last: Run | null, earlier: Outcome[], unreadable: string[] }} Runs
 * @typedef {{ name: string, description: string | null, problem: string | null,
 *   pushdown: "full" | "staged" | "partial" | null, deferred: [table: string, schema: string][], reads: number[],
 *   writes: number[], steps: Step[], texts: string[], script: string, drawing: Drawing | null }} Flow A flow with a
 *   problem has no plan.
 * @typedef {{ project: string, sites: string[], datasets: Dataset[], places: Place[], links: Link[], flows: Flow[],
 *   overview: Drawing, runs: Runs | null }} PageData
 * @typedef {{ flow?: Flow, step?: Step, dataset?: Dataset, place?: number, column?: StepColumn, missing?: string }} View
 * @typedef {{ up: Reached, down: Reached, ends: Reached, starts: Reached }} Trace
 * @typedef {Node | string | null | undefined | false} Child
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {PageData} */
const report = JSON.parse(byId("data").textContent ?? "");

const flowsByName = new Map(report.flows.map((flow) => [flow.name, flow]));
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
