// Making elements. Text is only ever appended as text, so a name from a model cannot become markup.

/** @typedef {Node | string | null | undefined} Child */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} text @param {() => void} follow */
export function link(text, follow) {
  const button = html("button", { class: "link" }, text);
  button.addEventListener("click", follow);
  return button;
}

/** `25,636,712`. @param {number} number */
export function count(number) {
  return number.toLocaleString("en-US");
}

/** `25.6M`. @param {number} number */
export function metric(number) {
  const power = Math.min(6, Math.floor(Math.log10(Math.max(1, number)) / 3));
  return power === 0 ? String(number) : (number / 1000 ** power).toFixed(1) + " kMGTPE"[power];
}
