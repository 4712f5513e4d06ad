// Draws a graph that is already laid out, and lights up a lineage in it.

const SITE_COLOURS = 6;
/** Below this scale, names cannot be read. */
const SMALLEST_SCALE = 0.55;
const MOST_SCREENS = 3;

/** @param {string} site */
const colourOf = (site) => `var(--${site === "engine" ? site : `site-${report.sites.indexOf(site) % SITE_COLOURS}`})`;

/** @type {{ drawing: Drawing, root: SVGElement, nodes: SVGElement[], edges: SVGElement[], scale: number } | undefined} */
let shown;

/** @param {GraphNode} node @param {Flow | undefined} flow */
function nodeLink(node, flow) {
  if (node.kind === "flow")
    return { name: report.flows[node.index].name, href: address({ flow: report.flows[node.index].name }) };
  const name = node.kind === "dataset" ? report.datasets[node.index].name : (flow?.steps[node.index].name ?? "");
  return { name, href: address({ flow: flow?.name, [node.kind === "dataset" ? "table" : "step"]: name }) };
}

/** @param {GraphNode} node */
const noteOf = (node) => (node.kind === "flow" && markOf(report.flows[node.index])?.text) || node.note;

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
    svg("g", { class: "group" }, [
      svg("rect", { ...frame, rx: 10 }),
      svg("text", { x: frame.x + 8, y: frame.y + 13 }, [title]),
    ]),
  );
  const edges = drawing.edges.map(({ label, points, label_at: [x, y] }) =>
    svg("g", { class: label ? "edge moves" : "edge" }, [
      svg("path", { d: curve(points) }),
      label && svg("text", { x, y }, [label]),
    ]),
  );
  const nodes = drawing.nodes.map((node) => {
    const { x, y, width, height } = node;
    const { name, href } = nodeLink(node, flow);
    const mark = node.kind === "flow" ? markOf(report.flows[node.index]) : undefined;
    const classes = `node ${node.kind} ${mark?.kind ?? ""}`;
    // The graph is one stop for Tab, and the arrows move within it.
    const element = svg("a", { href, class: classes, tabindex: -1, "aria-label": `${name}, ${noteOf(node)}` }, [
      svg("title", {}, [name]),
      svg("rect", { x, y, width, height, rx: node.kind === "dataset" ? 2 : 11 }),
      svg("text", { x: x + width / 2, y: y + 20 }, [node.title]),
      svg("text", { x: x + width / 2, y: y + 36, class: "note" }, [noteOf(node)]),
      mark && svg("circle", { cx: x + width - 3, cy: y + 3, r: 10 }),
      mark && svg("text", { x: x + width - 3, y: y + 7.5, class: "mark" }, [MARKS[mark.kind]]),
    ]);
    if (node.site) element.style.setProperty("--site", colourOf(node.site));
    return element;
  });
  const marker = svg("marker", { ...arrow, markerUnits: "userSpaceOnUse" }, [svg("path", { d: "M0,0 8,4 0,8z" })]);
  const frame = { viewBox: `0 0 ${drawing.width} ${drawing.height}`, role: "group", "aria-label": "Graph" };
  const root = svg("svg", frame, [marker, ...groups, ...edges, ...nodes]);
  byId("canvas").replaceChildren(root);
  shown = { drawing, root, nodes, edges, scale: 1 };
  zoom(readableScale());
  byId("canvas").scrollTo(0, 0);
  root.querySelector(".node.bad")?.scrollIntoView({ block: "center", inline: "center" });
}

/** The scales at which the graph's width fits, and at which all of it does. */
function fittingScales() {
  // Room for a scroll bar is always kept, so the width does not change with the scale.
  const { clientWidth, offsetHeight } = byId("canvas");
  const [across, down] = [clientWidth / (shown?.drawing.width ?? 1), offsetHeight / (shown?.drawing.height ?? 1)];
  return { width: across * 0.99, whole: Math.min(across, down) * 0.99 };
}

/** Shows the whole graph if it can then be read, or else its whole width, unless it takes much scrolling anyway. */
function readableScale() {
  const { width, whole } = fittingScales();
  if (whole >= SMALLEST_SCALE) return Math.min(1.15, whole);
  return width >= SMALLEST_SCALE && width <= MOST_SCREENS * whole ? Math.min(0.7, width) : 0.7;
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
    return (view.flow?.steps[index].columns ?? []).map((column) => ({
      name: column.name,
      ways: waysOf(column, view, trace),
    }));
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
    const strongest = columns.filter(
      (column) => column.name !== null && column.ways.every(Boolean) === ways.every(Boolean),
    );
    const names = view.place === undefined && !view.column ? "" : strongest.map(({ name }) => name).join(", ");
    const room = Math.floor(node.width / 6.3) - 1;
    nodes[at]
      .querySelector(".note")
      ?.replaceChildren(names.length > room ? `${names.slice(0, room - 1)}…` : names || noteOf(node));
    mark(nodes[at], ways);
    const subject = node.kind === "step" ? view.flow?.steps[node.index] : report.datasets[node.index];
    const isChosen =
      node.kind === "flow" ? report.flows[node.index] === view.flow : subject === (view.step ?? view.dataset);
    nodes[at].ariaCurrent = isChosen ? "true" : null;
    return ways;
  });
  drawing.edges.forEach(({ from, to }, at) => {
    mark(edges[at], ways[from].length && ways[to].length ? [ways[from].every(Boolean) || ways[to].every(Boolean)] : []);
  });
  root.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  const first = entryNode();
  for (const node of nodes) node.setAttribute("tabindex", node === first ? "0" : "-1");
}

/** Where the keyboard enters the graph. */
function entryNode() {
  const nodes = shown?.nodes ?? [];
  return nodes.find((node) => node.ariaCurrent) ?? nodes.find((node) => node.matches(".bad")) ?? nodes.at(0);
}

/** An arrow key goes to the nearest node in its direction. @param {KeyboardEvent} event */
function moveFocus(event) {
  const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const from = shown?.drawing.nodes[shown.nodes.indexOf(/** @type {SVGElement} */ (event.target))];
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
