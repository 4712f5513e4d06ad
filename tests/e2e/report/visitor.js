// Added to a report by its tests. It does what `data-actions` lists, and after each action notes what is on the page.

/** @type {string[]} */
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(`blocked ${event.blockedURI}`));

/** @param {string} selector @param {ParentNode} within */
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
/** A node's name, or the first words of a row. @param {Element} element */
const nameOf = (element) => (element.querySelector("title, span") ?? element).textContent;
/** @param {string} selector */
const boxOf = (selector) => all(selector)[0]?.getBoundingClientRect();

let copied = "";
navigator.clipboard.writeText = async (text) => {
  copied = text;
};

/** @type {Record<string, (text: string) => void>} */
const actions = {
  click(text) {
    const [area, name] = text.split(/ (.*)/);
    if (area === "index") all("#search")[0].dispatchEvent(new FocusEvent("focus"));
    const target = all(`#${area} a, .${area} button`).find((element) => nameOf(element) === name);
    if (!(target instanceof HTMLElement || target instanceof SVGElement))
      throw new Error(`nothing to click for ${text}`);
    target.focus();
    target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  },
  press(key) {
    document.activeElement?.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  },
  type(text) {
    if (document.activeElement instanceof HTMLInputElement) document.activeElement.value = text;
    document.activeElement?.dispatchEvent(new InputEvent("input"));
  },
  open(fragment) {
    location.hash = fragment;
  },
  back() {
    history.back();
  },
  unfold() {
    for (const fold of all("#details details")) fold.setAttribute("open", "");
    all("#details")[0].scrollTo(0, 60);
  },
  look() {},
};

function page() {
  const boxes = all(".node rect").map((box) => box.getBoundingClientRect());
  /** @param {DOMRect} a @param {DOMRect} b */
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  /** @param {string} area */
  const sections = (area) =>
    Object.fromEntries(all(`${area} section`).map((part) => [part.ariaLabel, all("a", part).map(nameOf)]));
  return {
    errors: [...errors],
    title: all("h1")[0].textContent,
    text: all("#details")[0].textContent,
    details: sections("#details"),
    index: sections("#index"),
    outcomes: Object.fromEntries(
      all(".outcome:has(.status)").map((item) => [
        all("div > *", item)[0].textContent,
        all(".status, p", item).map((part) => part.textContent),
      ]),
    ),
    marked: Object.fromEntries(
      all(".node.bad, .node.undone").map((node) => [nameOf(node), all(".note", node)[0].textContent]),
    ),
    legend: all("#legend")[0].textContent,
    copied,
    sql_width: boxOf("pre")?.width,
    details_top: boxOf("#details")?.top,
    page_scrolls: ["Width", "Height"].some((side) => {
      const root = document.documentElement;
      return Reflect.get(root, `scroll${side}`) > Reflect.get(root, `client${side}`);
    }),
    graph_is_cut: all("#canvas")[0].scrollWidth > all("#canvas")[0].clientWidth,
    place: [all("#details")[0].scrollTop, all("#details details[open]").length],
    focus_area: document.activeElement?.closest("#details, #canvas, #index, #search")?.id,
    nodes: all(".node").map(nameOf),
    lit: all(".node.lit:not(.indirect)").map(nameOf).sort(),
    colours: new Set(all(".node.step rect").map((box) => getComputedStyle(box).stroke)).size,
    boxes: all(".group text").map(nameOf),
    moves: all(".edge text").map(nameOf),
    overlaps: boxes.some((box, at) => boxes.slice(at + 1).some((other) => overlap(box, other))),
    lowest_node: Math.min(...boxes.map((box) => box.height)),
    focused: document.activeElement && nameOf(document.activeElement),
    background: getComputedStyle(document.body).backgroundColor,
    injected: all("img, #details b, #index b").length,
  };
}

const steps = JSON.parse(document.currentScript?.dataset.actions ?? "[]");
addEventListener("load", async () => {
  const seen = [];
  for (const [action, text] of steps) {
    try {
      actions[action](text);
    } catch (error) {
      errors.push(String(error));
    }
    await new Promise((resolve) => setTimeout(resolve, 50));
    seen.push(page());
  }
  document.documentElement.dataset.seen = encodeURIComponent(JSON.stringify(seen));
});
