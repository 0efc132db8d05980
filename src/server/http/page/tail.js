// The live tail: its regex box, its pause button, and its lines, the newest first.

import { excuse, html, part, show, state, whenTyped } from "./dom.js";
import { bytes, clock, count, counted, cut } from "./format.js";
import { Follower } from "./follow.js";
import { Job } from "./poll.js";

const MOST_LINES = 250;
/** How much of a payload, or of the properties, a line shows. */
const MOST_CHARACTERS = 300;

/** @param {{seq: number, time: string, type: string, props?: object, text?: string, base64: string}} message */
function messageLine({ seq, time, type, props = {}, text, base64 }) {
  const faint = (/** @type {string} */ words) => html("span", { class: "faint" }, words);
  const properties = Object.entries(props).map(([key, value]) => `${key}=${JSON.stringify(value)}`).join(" ");
  return html("li", {},
    html("span", { class: "faint", title: time }, `${seq} ${clock(time)} `),
    html("b", {}, type),
    " ",
    properties && faint(`[${cut(properties, MOST_CHARACTERS)}] `),
    text === undefined ? faint(`${bytes(atob(base64).length)} of binary data`) : cut(text, MOST_CHARACTERS));
}

/** @param {{first: number, last: number, count: number | null, reason: string}} gap */
function gapLine(gap) {
  const size = gap.count === null ? "an unknown number of messages" : counted(gap.count, "message");
  return html("li", {}, state("bad", `Gap of ${size} (${gap.reason}): ${gap.first} to ${gap.last}`));
}

export class Tail {
  #job = new Job();
  #channel = "";
  /** @type {Follower | null} */
  #follower = null;
  #isPaused = false;

  constructor() {
    whenTyped(part("tail-match"), () => this.#begin());
    part("tail-pause").addEventListener("click", () => {
      this.#setPaused(!this.#isPaused);
      this.#run();
    });
  }

  /** Goes on from where it was, if the channel is the same. @param {string} channel */
  start(channel) {
    if (channel === this.#channel) return this.#run();
    this.#channel = channel;
    this.#begin();
  }

  stop() {
    this.#job.stop();
  }

  /** For a channel that is gone. One that takes its name will have other bookmarks. */
  forget() {
    this.#channel = "";
  }

  /** @param {boolean} isPaused */
  #setPaused(isPaused) {
    this.#isPaused = isPaused;
    show(part("tail-pause"), isPaused ? "Resume" : "Pause");
  }

  #run() {
    const signal = this.#job.restart();
    show(part("tail-state"), this.#isPaused ? "Paused" : "Connecting…");
    if (!this.#isPaused && !document.hidden) this.#follower?.run(signal);
  }

  #begin() {
    const [box, lines] = [part("tail-match"), part("tail")];
    const match = box.value;
    const add = (/** @type {Element} */ line) => {
      lines.prepend(line);
      lines.children[MOST_LINES]?.remove();
    };
    let skips = 0;
    const sayLive = () => show(part("tail-state"),
      state("good", lines.children.length ? "Live, newest first" : "Live: waiting for a message"),
      skips > 0 && html("span", { class: "warn" }, ". Some came too fast to show, and are skipped."));

    lines.replaceChildren();
    box.ariaInvalid = "false";
    this.#follower = new Follower(this.#channel, match, {
      connected: sayLive,
      message(message) {
        add(messageLine(message));
        if (lines.children.length === 1) sayLive();
      },
      gap: (gap) => add(gapLine(gap)),
      skipped(first, last) {
        const size = `${match ? "up to " : ""}${count(last - first + 1)}`;
        add(html("li", {}, state("warn", `This page skipped ${size} to keep up: ${first} to ${last}`)));
        skips += 1;
        sayLive();
      },
      replaced: () => add(html("li", {}, state("warn", "The ring has been replaced. The lines below are from the old one."))),
      failed(failure) {
        box.ariaInvalid = String(failure.status === 400 && match !== "");
        show(part("tail-state"), excuse(failure));
      },
    });
    this.#setPaused(false);
    this.#run();
  }
}
