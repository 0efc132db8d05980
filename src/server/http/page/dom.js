// Builds and updates elements. Every string becomes a text node or an attribute's value, and is
// never parsed as markup.

import { count } from "./format.js";

/** @typedef {Node | string | false | null | undefined} Child Only nodes and strings are shown. */
/** @typedef {Record<string, string | number | false | null | undefined>} Attributes */

/** The most rows of a table or a list. */
export const MOST_ROWS = 100;

/** Characters that would be invisible, or would reorder the text around them. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
/** @type {Record<string, string>} */
const ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** @param {string} text */
function printable(text) {
  return text.replace(UNPRINTABLE, (odd) => ESCAPES[odd] ?? `\\u{${odd.charCodeAt(0).toString(16)}}`);
}

/** @param {Child[]} children */
function nodes(children) {
  return children.flatMap((child) => {
    if (!child) return [];
    return typeof child === "string" ? new Text(printable(child)) : child;
  });
}

/** @param {string} namespace */
function builder(namespace) {
  return (/** @type {string} */ tag, /** @type {Attributes} */ attributes, /** @type {Child[]} */ ...children) => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (value || value === 0) element.setAttribute(name, printable(String(value)));
    }
    element.append(...nodes(children));
    return element;
  };
}

export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

/** @param {string} id @returns {any} An element of index.html. */
export const part = (id) => document.getElementById(id);

/**
 * Gives `parent` these children. Only what differs is touched, so that the focus, a selection and
 * the scroll position outlive a refresh.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  patch(parent, nodes(children));
}

/** @param {Element} parent @param {Node[]} wanted */
function patch(parent, wanted) {
  const present = [...parent.childNodes];
  present.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) {
      parent.append(node);
    } else if (old instanceof Element && node instanceof Element && old.tagName === node.tagName) {
      for (const name of old.getAttributeNames()) {
        if (!node.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) {
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      }
      patch(old, [...node.childNodes]);
    } else if (!old.isEqualNode(node)) {
      old.replaceWith(node);
    }
  });
}

/** @param {string} text */
export const note = (text) => html("p", { class: "note" }, text);

/** @param {string} tone `good`, `warn` or `bad`; or empty, for no mark. @param {string} text */
export const state = (tone, text) => html("span", { class: `state ${tone}` }, text);

/**
 * Says why a part of the page has nothing to show.
 * @param {import("./api.js").Failure} failure
 */
export function excuse(failure) {
  if (failure.isDenial) return note(`You may not see this: ${failure.message}`);
  // The reason may have several lines, one of which points into a regex.
  const lines = failure.message.split("\n").flatMap((line) => [line, html("br", {})]);
  return html("span", { class: "refusal" }, ...lines);
}

/**
 * @template Row
 * @typedef {{title: string, cell: (row: Row) => Child | Child[], isNumber?: boolean}} Column
 */

/**
 * A table of the first rows, which says how many it leaves out.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} [tone]
 */
export function table(columns, rows, tone = () => "") {
  const align = (/** @type {Column<Row>} */ column) => ({ class: column.isNumber && "number" });
  const head = columns.map((column) => html("th", { scope: "col", ...align(column) }, column.title));
  const body = rows.slice(0, MOST_ROWS).map((row) => {
    const cells = columns.map((column) => html("td", align(column), ...[column.cell(row)].flat()));
    return html("tr", { class: tone(row) }, ...cells);
  });
  return html("div", {},
    html("table", {}, html("thead", {}, html("tr", {}, ...head)), html("tbody", {}, ...body)),
    rows.length > MOST_ROWS && note(`And ${count(rows.length - MOST_ROWS)} more.`));
}

/**
 * Calls back once the typing in a box has paused.
 * @param {HTMLInputElement} box
 * @param {() => void} changed
 */
export function whenTyped(box, changed) {
  let timer = 0;
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(changed, 250);
  });
}
