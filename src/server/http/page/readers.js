// The table of a channel's readers, and the warning about those in danger.

import { html, note, state, svg, table } from "./dom.js";
import { between, count, counted, cut, percent, span } from "./format.js";
import { isInDanger } from "./places.js";

/** @import { Channel, Reader } from "./api.js" */
/** @import { Place } from "./places.js" */

/** @param {Reader} reader */
const whence = (reader) => (reader.subscriber ? "subscriber" : (reader.address ?? `pid ${reader.pid}`));

/** @param {number} fraction */
function gauge(fraction) {
  return svg("svg", { class: "gauge", "aria-hidden": "true" }, svg("rect", { width: percent(fraction), height: "100%" }));
}

/** @param {Channel} channel @param {Place[]} places */
export function readerTable({ newest_time: newest }, places) {
  if (!places.length) return note("Nobody is reading this channel.");
  return table([
    {
      title: "Name",
      cell: ({ reader, name }) =>
        html("span", { title: `${name}, reading ${reader.selection || "all types"}` },
          cut(name, 14), html("small", {}, whence(reader))),
    },
    { title: "State", cell: (place) => state(place.tone, place.verdict) },
    { title: "Headroom", cell: (place) => [gauge(place.headroom), percent(place.headroom)] },
    {
      title: "Behind",
      isNumber: true,
      cell: ({ reader: { lag, time } }) => [count(lag), !!lag && time && newest && html("small", {}, between(time, newest))],
    },
    { title: "Lost", isNumber: true, cell: ({ reader }) => state(reader.lost ? "bad" : "", count(reader.lost)) },
  ], places, (place) => place.tone);
}

/**
 * Names the reader in the greatest danger, if any is.
 * @param {Place[]} places
 */
export function warning(places) {
  const [worst, ...others] = places.filter(isInDanger);
  if (!worst) return [];
  const { reader, name, tone, verdict, headroom, msLeft } = worst;
  const isLapped = tone === "bad";
  const outlook = isLapped
    ? " has been lapped: messages that it had not read are overwritten."
    : ` is ${verdict}${reader.holds_ring ? ": publishers wait once that is full" : ""}.`;
  // A screen reader is told of the danger, but not of each change in the figures.
  const figures = ` ${percent(headroom)} of the ring is left${msLeft ? `, or ${span(Math.max(msLeft, 1000))} at this pace` : ""}.`;
  return [
    html("b", {}, name),
    ` (${whence(reader)})${outlook}`,
    !isLapped && html("span", { "aria-live": "off" }, figures),
    others.length > 0 && ` Also in danger: ${counted(others.length, "other reader")}.`,
  ];
}
