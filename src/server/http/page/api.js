// Requests to the server that sent the page, and the shapes of its answers.

import { authorization } from "./token.js";

/**
 * @typedef {object} Channel The ring's fields are missing if it cannot be read.
 * @property {string} channel
 * @property {string | null} problem
 * @property {number} publishers
 * @property {number} readers
 * @property {{version: string, started: string}} server
 * @property {string} [ring_id]
 * @property {number} size
 * @property {number} used
 * @property {string} when_full
 * @property {number} messages
 * @property {number} next_seq
 * @property {string | null} oldest_time
 * @property {string | null} newest_time
 */

/**
 * @typedef {object} Reader A named subscriber has the first two fields, and a client the next four.
 * @property {string} [subscriber]
 * @property {boolean} [holds_ring]
 * @property {string} [program]
 * @property {number} [pid]
 * @property {string | null} [address]
 * @property {string} [since]
 * @property {string} selection
 * @property {number | null} lag
 * @property {number} lost
 * @property {number | null} [headroom]
 * @property {string | null} [time]
 */

/** A request that got no answer, which has status 0, or that was refused. */
export class Failure extends Error {
  /** @param {number} status @param {string} reason */
  constructor(status, reason) {
    super(reason);
    this.status = status;
    this.isDenial = status === 401 || status === 403;
  }

  /** @param {unknown} error */
  static of(error) {
    return error instanceof Failure ? error : new Failure(0, "The server does not answer.");
  }
}

let lastAnswered = Date.now();

/** When the server last answered, by its own clock, which the browser's may be far from. */
export const serverTime = () => lastAnswered;

/** @param {string} name @param {string} what @param {Record<string, string>} [query] */
export function channelPath(name, what, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "");
  return `channels/${encodeURIComponent(name)}/${what}?${new URLSearchParams(given)}`;
}

/**
 * @param {string} path Below `api/`.
 * @param {AbortSignal} signal
 * @param {Record<string, string>} [headers]
 */
export async function request(path, signal, headers = {}) {
  const options = { signal, headers: { ...headers, ...authorization() } };
  const response = await fetch(`api/${path}`, { ...options, cache: "no-store" });
  lastAnswered = Date.parse(response.headers.get("Date") ?? "") || Date.now();
  if (response.ok) return response;
  // A proxy in between has errors of its own, which are not JSON.
  const body = await response.json().catch(() => ({}));
  throw new Failure(response.status, body.error ?? `HTTP status ${response.status}`);
}
