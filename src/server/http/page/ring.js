// Draws a ring. The newest message is just right of the top. As messages age they move clockwise,
// with the readers that have yet to read them, until they are overwritten just left of the top.

import { html, note, svg } from "./dom.js";
import { between, bytes, counted, cut, percent, rough } from "./format.js";
import { BRINK, isInDanger } from "./places.js";

/** @import { Channel } from "./api.js" */
/** @import { Place } from "./places.js" */

const RADIUS = 112;
/** The part of the circle that is left open at the top. */
const OPENING = 0.06;
/** Readers in the same one of this many steps share a marker. */
const STEPS = 25;
/** The most markers with a name beside them, and the least height between two on one side. */
const MOST_NAMES = 5;
const NAME_HEIGHT = 16;

/** @param {number} age From 0, the newest, to 1, the next to be overwritten. */
function point(age, radius = RADIUS) {
  const angle = 2 * Math.PI * (OPENING / 2 + age * (1 - OPENING));
  return { x: radius * Math.sin(angle), y: -radius * Math.cos(angle) };
}

/** @param {string} kind @param {number} from @param {number} to */
function arc(kind, from, to, radius = RADIUS) {
  const [start, end] = [point(from, radius), point(to, radius)];
  const isLong = (to - from) * (1 - OPENING) > 0.5;
  return svg("path", { class: kind, d: `M${start.x} ${start.y}A${radius} ${radius} 0 ${+isLong} 1 ${end.x} ${end.y}` });
}

/** @param {Channel} channel */
const band = (channel) => [arc("track", 0, 1), arc("held", 0, Math.min(1, channel.used / channel.size || 0))];

/** @param {Place[]} places The furthest behind first. */
function markers(places) {
  const groups = Map.groupBy(places, (place) => Math.floor(place.headroom * STEPS * 0.999));
  /** @type {{x: number, y: number}[]} */
  const named = [];
  const drawn = [...groups.values()].map((group) => {
    const [worst] = group;
    const { x, y } = point(1 - worst.headroom);
    const beside = point(1 - worst.headroom, RADIUS + 28);
    const isClear = named.every((other) => other.x * beside.x < 0 || Math.abs(other.y - beside.y) > NAME_HEIGHT);
    const hasName = isClear && named.length < MOST_NAMES;
    if (hasName) named.push(beside);
    const name = group.length > 1 ? counted(group.length, "reader") : cut(worst.name, 12);
    const sign = group.length > 1 ? rough(group.length) : isInDanger(worst) && "!";
    return svg("g", { class: `marker ${worst.tone}` },
      svg("title", {}, `${name}: ${worst.verdict}, ${percent(worst.headroom)} headroom`),
      isInDanger(worst)
        ? svg("path", { d: `M${x} ${y - 21}l19 32h-38z` })
        : svg("circle", { cx: x, cy: y, r: sign ? 13 : 9 }),
      svg("text", { x, y }, sign),
      hasName && svg("text", { class: `name ${x < 0 ? "left" : "right"}`, ...beside }, name));
  });
  // The worst is drawn last, on top.
  return drawn.reverse();
}

/** @param {Channel} channel @param {Place[]} places */
export function ring(channel, places) {
  if (!channel.ring_id) return [note("The ring cannot be read.")];
  const { oldest_time: oldest, newest_time: newest } = channel;
  const held = oldest && newest ? between(oldest, newest) : "Empty";
  const messages = oldest ? `held, in ${counted(channel.messages, "message")}` : "no messages yet";
  const label = `${held}, ${messages}; ${counted(places.filter(isInDanger).length, "reader")} in danger`;
  const fact = (/** @type {string} */ name, /** @type {string} */ value) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value));
  const stamp = (/** @type {string | null} */ time) => time?.slice(0, 19).replace("T", " ") ?? "–";
  return [
    svg("svg", { viewBox: "-200 -156 400 312", role: "img", "aria-label": label },
      ...band(channel),
      arc("brink", 1 - BRINK, 1, RADIUS - 16),
      channel.used > channel.size * (1 - OPENING) && svg("text", { x: -24, y: -70 }, "oldest"),
      svg("text", { x: 26, y: -70 }, "newest"),
      svg("text", { class: "span", y: -6 }, held),
      svg("text", { y: 22 }, messages),
      ...markers(places)),
    html("dl", {},
      fact("Oldest, UTC", stamp(oldest)),
      fact("Newest, UTC", stamp(newest)),
      fact("Used", `${percent(channel.used / channel.size)} of ${bytes(channel.size)}`)),
  ];
}

/** For the list of channels. @param {Channel} channel @param {Place} [worst] */
export function smallRing(channel, worst) {
  const at = worst && point(1 - worst.headroom);
  return svg("svg", { viewBox: "-160 -160 320 320", "aria-hidden": "true" },
    ...band(channel),
    at && svg("g", { class: `marker ${worst.tone}` }, svg("circle", { cx: at.x, cy: at.y, r: 48 })));
}
