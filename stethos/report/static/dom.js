// Making elements. Text is only ever added as text, so no id or file name can become markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.replace(/^on/, ""), value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

/** html("button", {class: "plain", onclick}, "Play"). Children are nodes, text, or lists of them. */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A coloured label for a murmur: Present, Unknown or Absent. */
export function murmurLabel(murmur, text = murmur) {
  return html("span", { class: "label", "data-murmur": murmur ?? "" }, text ?? "-");
}

/** Calls `prepare` before the page is laid out for paper, and `restore` afterwards. */
export function aroundPrinting(prepare, restore, signal) {
  let printing = false;
  const change = (now) => {
    if (now !== printing) (now ? prepare : restore)();
    printing = now;
  };
  addEventListener("beforeprint", () => change(true), { signal });
  addEventListener("afterprint", () => change(false), { signal });
  const paper = matchMedia("print");
  paper.addEventListener("change", () => change(paper.matches), { signal });
  change(paper.matches);
}
