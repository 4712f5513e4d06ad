// The legend, the keys, and what happens when the address changes.

/** @param {Drawing} drawing @param {Trace | undefined} trace */
function legend(drawing, trace) {
  /** @param {string} shape @param {string} colour @param {string} text */
  const key = (shape, colour, text) =>
    html("span", {}, [html("i", { class: shape, style: `--site: ${colour}` }), text]);
  const sites = report.sites.filter((site) => drawing.nodes.some((node) => node.site === site));
  const flows = drawing.nodes.flatMap((node) => (node.kind === "flow" ? [report.flows[node.index]] : []));
  const marks = new Set(flows.map((flow) => markOf(flow)?.kind));
  const meanings = { bad: "went wrong", undone: "not done", good: "succeeded" };
  const keys = [
    ...Object.entries(meanings).map(([kind, text]) => marks.has(kind) && key("dot", `var(--${kind})`, text)),
    ...sites.map((site) => key("", colourOf(site), site === "engine" ? "needs the engine" : `runs in ${site}`)),
    drawing.edges.some((edge) => edge.label) && key("line", "var(--engine)", "rows move to another site"),
    drawing.groups.length > 0 && key("box", "var(--line)", "sub-flow"),
    trace && key("line", "var(--lit)", "lineage (dashed: filters, joins or groups)"),
    flows.length > 0 &&
      html("span", {}, [
        "full: all in the database · staged: the engine only moves rows · partial: the engine does some work",
      ]),
  ];
  byId("legend").replaceChildren(html("div", {}, keys));
}

/** @typedef {{ scale: number, scrolls: number[][], open: boolean[], focused: string | null | undefined }} Position */

/** Where the reader was in each entry of the browser's history. @type {Map<number, Position>} */
const positions = new Map();
/** The entry that is shown. */
let entry = 0;

const scrollers = () => [byId("details"), byId("canvas")];
const folds = () => [...byId("details").querySelectorAll("details")];

/** @returns {Position} */
const position = () => ({
  scale: shown?.scale ?? 1,
  scrolls: scrollers().map((box) => [box.scrollLeft, box.scrollTop]),
  open: folds().map((fold) => fold.open),
  focused: document.activeElement?.closest("#details a")?.getAttribute("href"),
});

/** @param {string | null | undefined} href */
function focusDetails(href) {
  const link = [...byId("details").querySelectorAll("a")].find((link) => link.getAttribute("href") === href);
  (link ?? byId("details")).focus({ preventScroll: true });
}

/** @param {Position} position */
function restore({ scale, scrolls, open, focused }) {
  zoom(scale);
  for (const [at, fold] of folds().entries()) fold.open = open[at];
  for (const [at, box] of scrollers().entries()) box.scrollTo(scrolls[at][0], scrolls[at][1]);
  focusDetails(focused);
}

function render() {
  const left = position();
  positions.set(entry, left);
  if (typeof history.state !== "number") history.replaceState(Math.random(), "");
  entry = history.state;

  const view = currentView();
  const [trace, drawing] = [traceOf(view), view.flow?.drawing ?? report.overview];
  const isOverview = drawing === report.overview;
  document.body.classList.toggle("overview", isOverview);
  byId("title").textContent = isOverview
    ? `${counted(report.flows.length, "flow")}, with their tables and files`
    : `The steps of ${view.flow?.name}`;
  legend(drawing, trace);
  if (shown?.drawing !== drawing) draw(drawing, isOverview ? undefined : view.flow);
  light(view, trace);
  byId("details").replaceChildren(html("div", {}, details(view, trace)));
  byId("details").scrollTo(0, 0);
  // The keyboard goes on in the details, from the link that was followed if that is still there.
  focusDetails(left.focused);
  const known = positions.get(entry);
  if (known) restore(known);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const { flow, step, dataset, place, column } = currentView();
  if (
    event.target instanceof Node &&
    byId("finder").contains(event.target) &&
    (event.key !== "/" || event.target === search)
  ) {
    onSearchKey(event);
  } else if (event.key === "/") {
    event.preventDefault();
    search.focus();
    search.select();
  } else if (event.key === "Escape") {
    const isColumn = column || place !== undefined;
    location.hash = address(
      isColumn
        ? { flow: flow?.name, step: step?.name, table: dataset?.name }
        : { flow: (step ?? dataset) && flow?.name },
    );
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
byId("zoom-fit").onclick = () => zoom(fittingScales().whole);
byId("theme").onclick = toggleTheme;
byId("to-graph").onclick = () => entryNode()?.focus();
addEventListener("keydown", onKey);
addEventListener("hashchange", render);
addEventListener("resize", () => zoom(readableScale()));
render();
