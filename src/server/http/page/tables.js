// The tables of types, subscribers and joins, each from the server's answer.

import { serverTime } from "./api.js";
import { MOST_ROWS, html, note, state, table } from "./dom.js";
import { bytes, count, span } from "./format.js";

/** @typedef {Record<string, any>} Row An object as the command line prints it with `--json`. */

/** @param {string} title @param {string} field */
const figure = (title, field) => ({ title, isNumber: true, cell: (/** @type {Row} */ row) => count(row[field]) });

/** A figure that should be 0. @param {string} title @param {string} field @param {string} tone */
function mishaps(title, field, tone) {
  return { title, isNumber: true, cell: (/** @type {Row} */ row) => state(row[field] ? tone : "", count(row[field])) };
}

/** @param {string} text */
const code = (text) => html("code", { title: text }, text);

const SELECTION = { title: "Selection", cell: (/** @type {Row} */ row) => (row.selection ? code(row.selection) : "all") };

/** @param {string} time */
function ago(time) {
  const ms = serverTime() - Date.parse(time);
  return ms < 1000 ? "now" : `${span(ms)} ago`;
}

/** @param {Row[]} types Up to one more than it shows. @param {string} match */
export function typeTable(types, match) {
  if (!types.length) return [note(match ? "No type matches." : "The ring holds no messages.")];
  return [
    table([
      { title: "Type", cell: (row) => code(row.type) },
      figure("Messages", "count"),
      { title: "Payload", isNumber: true, cell: (row) => bytes(row.bytes) },
      { title: "Newest", isNumber: true, cell: (row) => ago(row.newest_time) },
    ], types.slice(0, MOST_ROWS)),
    types.length > MOST_ROWS && note(`These are the first ${MOST_ROWS}. Find others with a regex.`),
  ];
}

/** @param {Row[]} subscribers */
export function subscriberTable(subscribers) {
  if (!subscribers.length) return [note("This channel has no named subscribers.")];
  return [table([
    { title: "Name", cell: (row) => row.name },
    SELECTION,
    figure("Workers", "workers"),
    figure("Backlog", "backlog"),
    { title: "Longest wait", isNumber: true, cell: (row) => (row.oldest_age_ms === null ? "–" : span(row.oldest_age_ms)) },
    figure("Delayed", "delayed"),
    figure("In flight", "in_flight"),
    figure("Done", "done"),
    mishaps("Failed", "failed", "warn"),
    mishaps("Expired", "expired", "warn"),
    mishaps("Lost", "lost", "bad"),
  ], troubledFirst(subscribers, (row) => row.lost + row.failed + row.expired > 0))];
}

/** @type {Record<string, string>} */
const JOIN_TONES = { running: "good", retrying: "warn", silent: "warn" };

/** @param {Row[]} joins */
export function joinTable(joins) {
  if (!joins.length) return [note("There are no joins to show.")];
  const isFailing = (/** @type {Row} */ row) => JOIN_TONES[row.state] === "warn";
  return [table([
    { title: "From", cell: (row) => code(row.source) },
    { title: "To", cell: (row) => code(row.destination) },
    SELECTION,
    {
      title: "State",
      cell: (row) => [state(JOIN_TONES[row.state] ?? "", row.state), isFailing(row) && row.last_error && html("p", {}, row.last_error)],
    },
    figure("Behind", "lag"),
    figure("Carried", "carried"),
    figure("Duplicates", "duplicates"),
    mishaps("Lost", "lost", "bad"),
  ], troubledFirst(joins, (row) => isFailing(row) || row.lost > 0))];
}

/** So that the limit on rows hides no trouble. @param {Row[]} rows @param {(row: Row) => boolean} isTroubled */
function troubledFirst(rows, isTroubled) {
  return rows.toSorted((a, b) => +isTroubled(b) - +isTroubled(a));
}
