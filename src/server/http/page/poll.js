// Asks again and again, but less often the more an answer costs.

import { Failure, request } from "./api.js";

/** The most that one poll takes, on average. */
const BYTES_A_MS = 100;
/** A poll rests this many times as long as its answer took, up to the longest rest. */
const REST_RATIO = 4;
const LONGEST_REST_MS = 10_000;
/** A server that takes longer counts as not answering. */
const PATIENCE_MS = 10_000;

/** Ends early if the signal comes. @param {number} ms @param {AbortSignal} signal */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve(undefined);
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", wake);
  });
}

/**
 * @typedef {object} Question
 * @property {string} path
 * @property {number} everyMs
 * @property {(answer: any) => void} answered
 * @property {(failure: Failure) => void} failed
 */

/** Asks once, and rests. @param {Question} question @param {AbortSignal} signal */
export async function ask({ path, everyMs, answered, failed }, signal) {
  const start = performance.now();
  let size = 0;
  const outcome = await request(path, AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]))
    .then((response) => response.text())
    .then((text) => {
      size = text.length;
      return JSON.parse(text);
    })
    .catch(Failure.of);
  if (signal.aborted) return;
  const rest = Math.min((performance.now() - start) * REST_RATIO, LONGEST_REST_MS);
  (outcome instanceof Failure ? failed : answered)(outcome);
  await sleep(Math.max(everyMs, rest, size / BYTES_A_MS), signal);
}

/** Asks until the signal comes. @param {Question} question @param {AbortSignal} signal */
export async function poll(question, signal) {
  while (!signal.aborted) await ask(question, signal);
}

/** Work of which only the latest run goes on. */
export class Job {
  #run = new AbortController();

  stop() {
    this.#run.abort();
  }

  /** Stops the last run, and gives the signal that will stop the next. */
  restart() {
    this.stop();
    this.#run = new AbortController();
    return this.#run.signal;
  }
}
