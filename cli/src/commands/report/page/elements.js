// Addresses and elements. The address's fragment is the whole state, so every view is a link.
// All text goes in through text nodes: nothing in the data is ever read as HTML.

/** @returns {View} */
function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const flow = flowsByName.get(given.get("flow") ?? "");
  const step = flow?.steps.find((step) => step.name === given.get("step"));
  const dataset = report.datasets.find((dataset) => dataset.name === given.get("table"));
  const name = given.get("column") ?? undefined;
  const place = dataset?.places.find((place) => report.places[place].name === name);
  const column = step?.columns.find((column) => column.name === name);
  const found = Object.entries({ flow, step, table: dataset, column: column ?? place });
  const [kind] = found.find(([kind, own]) => given.has(kind) && own === undefined) ?? [];
  return { flow, step, dataset, place, column, missing: kind && `${kind} “${given.get(kind)}”` };
}

/** @param {Record<string, string | null | undefined>} parts */
function address(parts) {
  const given = Object.entries(parts).flatMap(([key, value]) => (value == null ? [] : [[key, value]]));
  return `#${new URLSearchParams(given)}`;
}

/** Stays in the flow that is shown, if it has the table. @param {number} place @param {Flow | undefined} flow */
function placeAddress(place, flow) {
  const { dataset, name } = report.places[place];
  const isHere = flow?.drawing?.nodes.some((node) => node.kind === "dataset" && node.index === dataset);
  return address({ flow: isHere ? flow?.name : null, table: report.datasets[dataset].name, column: name });
}

/** @param {number} place */
function placeName(place) {
  const { dataset, name } = report.places[place];
  return report.datasets[dataset].name + (name === null ? "" : `.${name}`);
}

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

/** @param {Flow} flow @param {string} note */
const flowRow = (flow, note) => row(address({ flow: flow.name }), flow.name, note);

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Lines do not wrap, since SQL is read by its indentation. @param {string} sql */
function sqlBox(sql) {
  const [text, copy] = [html("pre", { tabindex: "0" }, [sql]), html("button", { type: "button" }, ["Copy"])];
  copy.onclick = async () => {
    // Where a browser refuses the clipboard, as in a mail viewer, the selection can still be copied by hand.
    getSelection()?.selectAllChildren(text);
    copy.textContent = "Selected";
    try {
      await navigator.clipboard.writeText(sql);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected; press Ctrl-C";
    }
  };
  return html("div", { class: "sql" }, [copy, text]);
}
