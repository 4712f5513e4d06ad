// The index, the keys, and what happens when the address changes.

const MOST_FOUND = 200;
const search = /** @type {HTMLInputElement} */ (byId("search"));

/** @param {View} view @param {Trace | undefined} trace */
function listIndex(view, trace) {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {string} name */
  const isFound = (name) => words.every((word) => name.toLowerCase().includes(word));
  const flows = report.flows.filter((flow) => isFound(flow.name)).sort((a, b) => a.name.localeCompare(b.name));
  const datasets = report.datasets
    .filter((dataset) => isFound(dataset.name))
    .sort((a, b) => a.name.localeCompare(b.name));
  const columns = words.length
    ? [...report.places.keys()].filter((at) => report.places[at].name !== null && isFound(placeName(at)))
    : [];
  const datasetRows = datasets.map((dataset) => {
    const lit = dataset.places.some((place) => trace?.up.get(place) === false || trace?.down.get(place) === false);
    return row(placeAddress(dataset.places[0], view.flow), dataset.name, "", {
      current: dataset === view.dataset,
      lit,
    });
  });
  byId("index").replaceChildren(
    html("div", {}, [
      section(
        "Flows",
        flows.map((flow) => flowRow(flow, view, !!trace && flowWays(flow, trace).includes(false))),
      ),
      section("Tables and files", datasetRows),
      section(
        "Columns",
        columns
          .slice(0, MOST_FOUND)
          .map((at) => row(placeAddress(at, view.flow), placeName(at), "", { current: at === view.place })),
      ),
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
  byId("legend").replaceChildren(
    ...keys,
    ...(trace ? [key("var(--lit)", "lineage (dashed: filters, joins or groups)")] : []),
  );
}

function render() {
  const view = currentView();
  const [trace, drawing] = [traceOf(view), view.flow?.drawing ?? report.overview];
  const focused = document.activeElement;
  const [href, area] = [focused?.getAttribute("href"), focused?.closest("#index, #canvas, #details")];
  byId("title").textContent = view.flow?.name ?? "All flows";
  byId("summary").textContent =
    view.flow?.summary ?? `Flows: ${report.flows.length}. Tables and files: ${report.datasets.length}.`;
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
byId("zoom-fit").onclick = () => zoom(fittingScale());
byId("theme").onclick = toggleTheme;
search.oninput = () => listIndex(currentView(), traceOf(currentView()));
addEventListener("keydown", onKey);
addEventListener("hashchange", render);
render();
