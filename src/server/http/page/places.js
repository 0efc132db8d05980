// Judges each reader's place: how near it is to being lapped, and which way it is moving.

/** @import { Reader } from "./api.js" */

/** A reader with less of the ring left than this is about to be lapped. */
export const BRINK = 0.2;
/** A smaller change of headroom is no trend. */
const NOISE = 0.01;
/** How many polls a trend looks back over. */
const LOOKS = 10;

/**
 * @typedef {object} Place
 * @property {Reader} reader
 * @property {string} name
 * @property {number} headroom The fraction of the ring that can be written before it is lapped.
 * @property {"good" | "" | "warn" | "bad"} tone
 * @property {string} verdict
 * @property {number | null} msLeft Until it is lapped, if it goes on losing ground as it has.
 */

/** @param {Reader} reader */
const identity = (reader) => reader.subscriber ?? `${reader.pid} ${reader.address} ${reader.since}`;

/** @param {Place} place */
export const isInDanger = (place) => place.headroom < BRINK;

/** The readers of one channel, over its last few polls. */
export class Places {
  /** @type {{at: number, readers: Map<string, Reader>}[]} */
  #looks = [];

  /** @param {Reader[]} readers @returns {Place[]} The furthest behind first. */
  judge(readers) {
    const at = performance.now();
    const places = readers.map((reader) => this.#place(reader, at));
    const look = { at, readers: new Map(readers.map((reader) => [identity(reader), reader])) };
    this.#looks = [...this.#looks.slice(1 - LOOKS), look];
    // Readers that are nearly level keep their order, so that rows do not jump about.
    const step = (/** @type {Place} */ place) => (isInDanger(place) ? place.headroom : Math.round(place.headroom * 20));
    return places.sort((a, b) => step(a) - step(b));
  }

  /** @param {Reader} reader @param {number} at @returns {Place} */
  #place(reader, at) {
    const headroom = reader.headroom ?? 1;
    const key = identity(reader);
    const before = this.#looks.find((look) => look.readers.has(key));
    const earlier = before?.readers.get(key) ?? reader;
    const drop = (earlier.headroom ?? 1) - headroom;
    const msLeft = before && drop > NOISE && headroom > 0 ? (headroom / drop) * (at - before.at) : null;
    const place = { reader, name: reader.subscriber ?? reader.program ?? "", headroom, msLeft };
    if (headroom < BRINK && reader.holds_ring) return { ...place, tone: "warn", verdict: "holding the ring" };
    // One that has been told of its gap is at the oldest message again, so only its losses show the lap.
    const isLapped = headroom === 0 || (headroom < BRINK && reader.lost > earlier.lost);
    if (isLapped) return { ...place, tone: "bad", verdict: "lapped" };
    if (headroom < BRINK) return { ...place, tone: "warn", verdict: "about to be lapped" };
    if (drop > NOISE) return { ...place, tone: "", verdict: "falling behind" };
    if (!reader.lag || headroom > 1 - NOISE) return { ...place, tone: "good", verdict: "keeping up" };
    return { ...place, tone: "", verdict: drop < -NOISE ? "catching up" : "behind" };
  }
}
