// Judges each reader's place: how near it is to being lapped, and which way it is moving.

/** @import { Client } from "./api.js" */

/** A reader with less of the ring left than this is about to be lapped. */
export const BRINK = 0.2;
/** A smaller change of headroom is no trend. */
const NOISE = 0.01;
/** How many polls a trend looks back over. */
const LOOKS = 10;

/**
 * @typedef {object} Place
 * @property {Client} reader
 * @property {number} headroom The fraction of the ring that can be written before it is lapped.
 * @property {"good" | "" | "warn" | "bad"} tone
 * @property {string} verdict
 * @property {number | null} msLeft Until it is lapped, if it goes on losing ground as it has.
 */

/** @param {Client} reader */
const identity = (reader) => `${reader.pid} ${reader.address} ${reader.since}`;

/** @param {Place} place */
export const isInDanger = (place) => place.headroom < BRINK;

/** The readers of one channel, over its last few polls. */
export class Places {
  /** @type {{at: number, headrooms: Map<string, number>}[]} */
  #looks = [];

  /** @param {Client[]} clients @returns {Place[]} The readers, the furthest behind first. */
  judge(clients) {
    const at = performance.now();
    const readers = clients.filter((client) => client.role === "reader");
    const places = readers.map((reader) => this.#place(reader, at));
    const headrooms = new Map(places.map((place) => [identity(place.reader), place.headroom]));
    this.#looks = [...this.#looks.slice(1 - LOOKS), { at, headrooms }];
    // Readers that are nearly level keep their order, so that rows do not jump about.
    const step = (/** @type {Place} */ place) => (isInDanger(place) ? place.headroom : Math.round(place.headroom * 20));
    return places.sort((a, b) => step(a) - step(b) || a.reader.since.localeCompare(b.reader.since));
  }

  /** @param {Client} reader @param {number} at @returns {Place} */
  #place(reader, at) {
    const headroom = reader.headroom ?? 1;
    const key = identity(reader);
    const before = this.#looks.find((look) => look.headrooms.has(key));
    const drop = (before?.headrooms.get(key) ?? headroom) - headroom;
    const msLeft = before && drop > NOISE && headroom > 0 ? (headroom / drop) * (at - before.at) : null;
    const place = { reader, headroom, msLeft };
    if (headroom === 0) return { ...place, tone: "bad", verdict: "lapped" };
    if (headroom < BRINK) return { ...place, tone: "warn", verdict: "about to be lapped" };
    if (drop > NOISE) return { ...place, tone: "", verdict: "falling behind" };
    if (!reader.lag || headroom > 1 - NOISE) return { ...place, tone: "good", verdict: "keeping up" };
    return { ...place, tone: "", verdict: drop < -NOISE ? "catching up" : "behind" };
  }
}
