// What is known of each channel, and the list from which one is chosen.

import { channelPath } from "./api.js";
import { MOST_ROWS, html, note, part, show, state } from "./dom.js";
import { count, rough } from "./format.js";
import { BRINK, Places, isInDanger } from "./places.js";
import { ask, sleep } from "./poll.js";
import { Rate } from "./rate.js";
import { smallRing } from "./ring.js";

/** @import { Channel } from "./api.js" */
/** @import { Place } from "./places.js" */

/** @typedef {{status: Channel, rate: Rate, worst?: Place}} Known */

/** A longer list gets a search box. */
const FEW = 10;
/** The least time between two looks at the readers of channels that are not shown. */
const PATROL_MS = 250;

/** @param {Known} known @returns {[tone: string, words: string] | undefined} */
export function trouble({ status, worst }) {
  if (status.problem) return ["bad", "unhealthy"];
  if (worst && isInDanger(worst)) return [worst.tone, worst.tone === "bad" ? "reader lapped" : "reader in danger"];
}

/** Subscribers are not counted as readers, but none is in danger before the ring is nearly full. @param {Channel} status */
const needsWatching = (status) => status.readers > 0 || status.used > status.size * (1 - BRINK);

export class Channels {
  /** @type {Map<string, Known>} */
  known = new Map();

  constructor() {
    part("channel-search").addEventListener("input", () => this.draw());
  }

  /** The channel that the address names; or else `main`, or the first. */
  get chosen() {
    return location.hash.slice(1) || (this.known.has("main") ? "main" : (this.known.keys().next().value ?? ""));
  }

  /** @param {Channel[]} statuses */
  update(statuses) {
    this.known = new Map(statuses.map((status) => {
      const { rate = new Rate(), worst } = this.known.get(status.channel) ?? {};
      rate.add(status);
      return [status.channel, { status, rate, worst: needsWatching(status) ? worst : undefined }];
    }));
  }

  interrupt() {
    this.known.forEach(({ rate }) => rate.interrupt());
  }

  /** @param {string} name @param {Place[]} places */
  noteReaders(name, places) {
    const known = this.known.get(name);
    if (known) known.worst = places[0];
  }

  /** Looks at the other channels' readers in turn, so that danger shows in the list. @param {AbortSignal} signal */
  async patrol(signal) {
    while (!signal.aborted) {
      for (const name of this.known.keys()) {
        const status = this.known.get(name)?.status;
        if (signal.aborted || name === this.chosen || !status || !needsWatching(status)) continue;
        await ask({
          path: channelPath(name, "readers"),
          everyMs: PATROL_MS,
          answered: (readers) => this.noteReaders(name, new Places().judge(readers)),
          failed: () => this.noteReaders(name, []),
        }, signal);
      }
      await sleep(1000, signal);
    }
  }

  draw() {
    const search = part("channel-search");
    search.hidden = this.known.size <= FEW && !search.value;
    const sought = search.value.trim().toLowerCase();
    const found = [...this.known.values()].filter(({ status }) => status.channel.toLowerCase().includes(sought));
    // A short list keeps its order. In a long one, trouble must not be out of sight.
    if (found.length > FEW) found.sort((a, b) => +!trouble(a) - +!trouble(b));
    show(part("channels"),
      html("ul", {}, ...found.slice(0, MOST_ROWS).map((known) => this.#entry(known))),
      found.length > MOST_ROWS && note(`And ${count(found.length - MOST_ROWS)} more.`),
      !found.length && note("None found."));
  }

  /** @param {Known} known */
  #entry(known) {
    const { status, rate, worst } = known;
    const wrong = trouble(known);
    const pace = rate.now === null ? "…" : rate.now ? `${rough(rate.now)} a second` : "idle";
    return html("li", {},
      html("a", { href: `#${status.channel}`, "aria-current": status.channel === this.chosen && "page" },
        smallRing(status, worst),
        html("b", {}, status.channel),
        wrong ? state(...wrong) : html("span", { class: "faint" }, pace)));
  }
}
