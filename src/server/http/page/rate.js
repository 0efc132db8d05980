// A channel's rate, worked out from how its sequence numbers grow, and the plot of it.

import { html, note, svg } from "./dom.js";
import { rough, span } from "./format.js";

/** @import { Channel } from "./api.js" */

/** The plot widens from the shortest span to the longest as samples come. */
const SHORTEST_MS = 30_000;
const LONGEST_MS = 300_000;

/** @typedef {{from: number, to: number, rate: number}} Sample */

export class Rate {
  /** @type {Sample[]} */
  #samples = [];
  /** @type {{at: number, seq: number, run: string} | null} */
  #last = null;

  /** Messages a second between the last two polls, if that is known. */
  get now() {
    const sample = this.#samples.at(-1);
    return sample && sample.to === this.#last?.at ? sample.rate : null;
  }

  /** @param {Channel} channel */
  add(channel) {
    const [last, at] = [this.#last, performance.now()];
    // Numbers start again in a new ring, and may leap when a server starts.
    const run = `${channel.ring_id} ${channel.server.started}`;
    this.#last = channel.ring_id ? { at, seq: channel.next_seq, run } : null;
    this.#samples = this.#samples.filter((sample) => sample.from > at - LONGEST_MS);
    if (last?.run === run) {
      this.#samples.push({ from: last.at, to: at, rate: ((channel.next_seq - last.seq) * 1000) / (at - last.at) });
    }
  }

  /** Leaves a blank in the plot, for a time in which the page is not looking. */
  interrupt() {
    this.#last = null;
  }

  plot() {
    const samples = this.#samples;
    if (!samples.length) return [note("Measuring…")];
    const end = this.#last?.at ?? performance.now();
    const width = Math.min(LONGEST_MS, Math.ceil((end - samples[0].from) / SHORTEST_MS) * SHORTEST_MS);
    const peak = Math.max(...samples.map((sample) => sample.rate));
    const top = roundUp(peak);
    const x = (/** @type {number} */ at) => (1 - (end - at) / width).toFixed(4);
    const y = (/** @type {number} */ rate) => (1 - rate / top).toFixed(4);

    let [line, area] = ["", ""];
    samples.forEach(({ from, to, rate }, index) => {
      if (samples[index - 1]?.to !== from) {
        line += `M${x(from)} ${y(rate)}`;
        area += `M${x(from)} 1V${y(rate)}`;
      }
      line += `L${x(to)} ${y(rate)}`;
      area += `L${x(to)} ${y(rate)}${samples[index + 1]?.from === to ? "" : "V1Z"}`;
    });
    const axis = (/** @type {string} */ kind, /** @type {string[]} */ ...labels) =>
      html("div", { class: kind }, ...labels.map((label) => html("span", {}, label)));
    return [
      html("p", {},
        html("b", {}, this.now === null ? "–" : rough(this.now)),
        html("span", { class: "faint" }, ` now, ${rough(peak)} at the peak`)),
      html("div", { class: "plot", "aria-hidden": "true" },
        svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
          svg("path", { class: "area", d: area }),
          svg("path", { class: "line", d: line })),
        axis("axis upright", rough(top), "0"),
        axis("axis", `${span(width)} ago`, "now")),
    ];
  }
}

/** The next round number, for the top of a scale. @param {number} number */
function roundUp(number) {
  const power = 10 ** Math.floor(Math.log10(Math.max(number, 1)));
  return power * ([1, 2, 3, 5].find((step) => step * power >= number) ?? 10);
}
