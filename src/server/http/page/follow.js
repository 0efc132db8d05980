// Follows a channel within a budget, however fast it is.
//
// It reads in rounds of a bounded size. After a round that took its time it goes on from its
// bookmark, and misses nothing. After one that came too fast it rests, goes on from the newest
// message, and tells what it has skipped.

import { Failure, channelPath, request } from "./api.js";
import { events } from "./events.js";
import { sleep } from "./poll.js";

/** How many earlier messages it starts with. */
const BACKLOG = 20;
/** A round ends with this many messages or bytes, and is too fast if it takes less time than this. */
const ROUND_MESSAGES = 200;
const ROUND_BYTES = 256 * 1024;
const ROUND_MS = 1000;
const RETRY_MS = 1000;

/**
 * @typedef {object} Listener
 * @property {() => void} connected
 * @property {(message: any) => void} message
 * @property {(gap: any) => void} gap
 * @property {(first: number, last: number) => void} skipped
 * @property {() => void} replaced The ring is not the one that the earlier messages came from.
 * @property {(failure: Failure) => void} failed
 */

export class Follower {
  #channel;
  #match;
  #listener;
  /** Where the next round starts: after a bookmark, or else this many messages back. */
  #bookmark = "";
  #back = BACKLOG;
  /** The last number dealt with, from a leap until the next message shows how far that went. */
  #leaptFrom = 0;
  #lastSeq = 0;

  /** @param {string} channel @param {string} match @param {Listener} listener */
  constructor(channel, match, listener) {
    this.#channel = channel;
    this.#match = match;
    this.#listener = listener;
  }

  /** Goes on from where it was, until the signal or a refusal of the request itself. @param {AbortSignal} signal */
  async run(signal) {
    while (!signal.aborted) {
      const start = performance.now();
      try {
        const spent = await this.#round(signal);
        const restMs = Math.max(spent, 1) * ROUND_MS - (performance.now() - start);
        if (spent >= 1 && restMs > 0) this.#leap();
        await sleep(restMs, signal);
      } catch (error) {
        if (signal.aborted) return;
        const failure = Failure.of(error);
        this.#listener.failed(failure);
        if (failure.status === 400) return;
        if (failure.status === 409) this.#beginInAnotherRing();
        await sleep(RETRY_MS, signal);
      }
    }
  }

  #beginInAnotherRing() {
    this.#bookmark = "";
    this.#back = BACKLOG;
    this.#leaptFrom = 0;
    this.#listener.replaced();
  }

  #leap() {
    this.#bookmark = "";
    this.#back = 1;
    this.#leaptFrom = this.#lastSeq;
  }

  /** @param {AbortSignal} signal @returns {Promise<number>} How many rounds' worth it has read. */
  async #round(signal) {
    const query = { match: this.#match, count: `${ROUND_MESSAGES}`, last: this.#bookmark ? "" : `${this.#back}` };
    const path = channelPath(this.#channel, "messages", query);
    const response = await request(path, signal, this.#bookmark ? { "Last-Event-ID": this.#bookmark } : {});
    this.#listener.connected();
    let [messages, size] = [0, 0];
    for await (const { event = "message", id, data, size: eventSize } of events(response)) {
      signal.throwIfAborted();
      this.#bookmark = id ?? this.#bookmark;
      if (!data) continue;
      const body = JSON.parse(data);
      if (event === "error") throw new Failure(500, body.error);
      if (event === "gap") this.#listener.gap(body.gap);
      if (event === "message") {
        messages += 1;
        this.#deliver(body);
      }
      size += eventSize;
      if (size >= ROUND_BYTES) break;
    }
    return Math.max(messages / ROUND_MESSAGES, size / ROUND_BYTES);
  }

  /** @param {{seq: number}} message */
  #deliver(message) {
    const from = this.#leaptFrom;
    this.#leaptFrom = 0;
    this.#lastSeq = message.seq;
    if (message.seq === from) return;
    if (from && message.seq > from + 1) this.#listener.skipped(from + 1, message.seq - 1);
    this.#listener.message(message);
  }
}
