// The last run, and how each flow ended.

/** Each status with its kind, which gives its colour and mark, from the worst to the best. */
const STATUSES = new Map([
  ["failed", "bad"],
  ["killed", "bad"],
  ["interrupted", "bad"],
  ["skipped", "undone"],
  ["never run", "undone"],
  ["running", "undone"],
  ["waiting", "undone"],
  ["succeeded", "good"],
  ["done before", "good"],
]);
/** @type {Record<string, string>} */
const MARKS = { bad: "✕", undone: "!", good: "✓" };
/** @type {Record<string, string>} */
const EXPLANATIONS = {
  killed: "Its process ended while it ran, and left no result.",
  "never run": "The run was killed before its turn.",
};

const lastOutcomes = new Map(report.runs?.last?.flows.map((outcome) => [outcome.flow, outcome]));
const earlierOutcomes = new Map(report.runs?.earlier.map((outcome) => [outcome.flow, outcome]));

/** @param {string} status */
const kindOf = (status) => STATUSES.get(status) ?? "bad";
/** @param {string} status */
const badge = (status) => html("span", { class: `status ${kindOf(status)}` }, [status]);

/** What marks a flow in the graph. An earlier run's success is no news of the last one. @param {Flow} flow */
function markOf(flow) {
  const [last, earlier] = [lastOutcomes.get(flow.name)?.status, earlierOutcomes.get(flow.name)?.status];
  if (last && kindOf(last) !== "good") return { kind: kindOf(last), text: last };
  if (flow.problem) return { kind: "bad", text: "cannot be planned" };
  if (earlier && kindOf(earlier) === "bad") return { kind: "bad", text: `${earlier} earlier` };
  return last ? { kind: "good", text: null } : undefined;
}

/** @param {Outcome} outcome */
function countLines({ targets, rejected }) {
  const changes = targets.map(({ table, ...counts }) => {
    const made = Object.entries(counts).filter(([, rows]) => rows > 0);
    return [table, made.map(([verb, rows]) => `${rows.toLocaleString("en")} ${verb}`).join(", ") || "no change"];
  });
  const lines = [...changes, ...rejected.map(({ step, rows }) => [step, `${rows.toLocaleString("en")} rejected`])];
  return lines.map(([name, text], at) =>
    html("p", { class: at < changes.length ? "counts" : "counts undone" }, [`${name}: ${text}`]),
  );
}

/** @param {Outcome} outcome */
function outcomeItem(outcome) {
  const { flow, status, run, started, time, error } = outcome;
  const name = flowsByName.has(flow) ? html("a", { href: address({ flow }) }, [flow]) : html("span", {}, [flow]);
  const when = [run !== report.runs?.last?.id && started, time].filter(Boolean).join(", ");
  const why = error ?? EXPLANATIONS[status];
  return html("li", { class: "outcome" }, [
    html("div", {}, [name, badge(status), html("small", {}, [when])]),
    ...countLines(outcome),
    why && html("p", { class: kindOf(status) === "bad" ? "error" : "counts" }, [why]),
  ]);
}

/** What went wrong comes first, and otherwise the order is the run's. @param {Outcome[]} outcomes */
function outcomeItems(outcomes) {
  const rank = (/** @type {Outcome} */ { status }) => Object.keys(MARKS).indexOf(kindOf(status));
  return outcomes.toSorted((a, b) => rank(a) - rank(b)).map(outcomeItem);
}

/** @param {Flow} flow */
const problemItem = ({ name, problem }) =>
  html("li", { class: "outcome" }, [
    html("div", {}, [html("a", { href: address({ flow: name }) }, [name])]),
    html("p", { class: "error" }, [problem]),
  ]);

/** @param {Run} run @param {Runs} runs @returns {Child[]} */
function runHeading(run, { env, written }) {
  const byStatus = Map.groupBy(run.flows, ({ status }) => status);
  const totals = [...STATUSES.keys()].flatMap((status) =>
    byStatus.has(status) ? [`${byStatus.get(status)?.length} ${status}`] : [],
  );
  const facts = [
    ["Flows", totals.join(", ")],
    ["Clock", run.clock],
    ["Environment", env ?? "default"],
    ["Started", `${run.started}, and ran for ${run.outcome === "killed" ? "at least " : ""}${run.time}`],
    ["Id", run.id],
    ["Resumes", run.resumes],
    ["This report", written],
  ];
  const terms = facts.flatMap(([term, text]) => (text ? [html("dt", {}, [term]), html("dd", {}, [text])] : []));
  const command = `downdraft run --resume-id ${run.id}${env === null ? "" : ` --env ${env}`}`;
  const isLeftUndone = !["succeeded", "running"].includes(run.outcome);
  return [
    html("h1", {}, ["Last run ", badge(run.outcome)]),
    html("dl", {}, terms),
    isLeftUndone && html("p", { class: "muted" }, ["To do the rest: ", html("code", {}, [command])]),
  ];
}

/** The first screen. @returns {Child[]} */
function runDetails() {
  const { runs, flows } = report;
  const others = flows.filter(({ name }) => !lastOutcomes.has(name) && !earlierOutcomes.has(name));
  const none = `No run of these flows is recorded${runs?.env ? ` with --env ${runs.env}` : ""}.`;
  return [
    ...(runs?.last ? runHeading(runs.last, runs) : [html("h1", {}, ["All flows"]), runs && muted(none)]),
    ...(runs?.unreadable ?? []).map((cause) => notice(`A later run may be missing here: ${cause}`)),
    section("Cannot be planned now", flows.filter((flow) => flow.problem).map(problemItem)),
    section("In this run", outcomeItems(runs?.last?.flows ?? [])),
    section("Not in this run, and how each last ended", outcomeItems(runs?.earlier ?? [])),
    section(
      runs?.last ? "Never run" : "Flows",
      others.map((flow) => flowRow(flow, flow.pushdown ? `${flow.pushdown} push-down` : "")),
    ),
  ];
}

/** @param {Flow} flow @returns {Child} */
function lastRunOf({ name }) {
  const outcome = lastOutcomes.get(name) ?? earlierOutcomes.get(name);
  const title = earlierOutcomes.has(name) ? "Not in the last run; before that" : "Last run";
  return report.runs && section(title, outcome ? [outcomeItem(outcome)] : [], "It has never run.");
}
