// All that the page shows of the chosen channel.

import { channelPath } from "./api.js";
import { MOST_ROWS, excuse, html, note, part, show, state, whenTyped } from "./dom.js";
import { counted } from "./format.js";
import { Places } from "./places.js";
import { Job, poll } from "./poll.js";
import { readerTable, warning } from "./readers.js";
import { ring } from "./ring.js";
import { subscriberTable, typeTable } from "./tables.js";
import { Tail } from "./tail.js";

/** @import { Failure } from "./api.js" */
/** @import { Channels } from "./channels.js" */
/** @import { Place } from "./places.js" */

export class Detail {
  #channels;
  #polls = new Job();
  #types = new Job();
  #tail = new Tail();
  /** The channel on the page, and whether it is being watched. */
  #name = "";
  #isRunning = false;
  /** @type {Place[]} */
  #places = [];

  /** @param {Channels} channels */
  constructor(channels) {
    this.#channels = channels;
    whenTyped(part("types-match"), () => this.#isRunning && this.#watchTypes());
  }

  /** Shows the chosen channel as it is now, and watches it. */
  update() {
    const name = this.#channels.chosen;
    const exists = this.#channels.known.has(name);
    const absence = name ? `There is no channel "${name}", or you may not see it.` : "There is no channel that you may see.";
    part("channel").hidden = !exists;
    show(part("no-channel"), !exists && absence);
    if (!exists) {
      this.#name = "";
      this.#tail.forget();
      return this.stop();
    }
    if (name !== this.#name || !this.#isRunning) this.#watch(name);
    this.#draw();
  }

  stop() {
    this.#isRunning = false;
    [this.#polls, this.#types, this.#tail].forEach((job) => job.stop());
  }

  /** @param {string} name */
  #watch(name) {
    if (name !== this.#name) {
      this.#places = [];
      ["readers", "types", "subscribers"].forEach((id) => show(part(id), note("Loading…")));
    }
    this.#name = name;
    this.#isRunning = true;
    const signal = this.#polls.restart();
    this.#watchReaders(signal);
    poll({
      path: channelPath(name, "subscribers"),
      everyMs: 2000,
      answered: (subscribers) => show(part("subscribers"), ...subscriberTable(subscribers)),
      failed: (failure) => show(part("subscribers"), excuse(failure)),
    }, signal);
    this.#watchTypes();
    this.#tail.start(name);
  }

  /** @param {AbortSignal} signal */
  #watchReaders(signal) {
    const history = new Places();
    const found = (/** @type {Place[]} */ places, /** @type {Failure=} */ failure) => {
      const status = this.#channels.known.get(this.#name)?.status;
      this.#places = places;
      this.#channels.noteReaders(this.#name, places);
      this.#channels.draw();
      show(part("readers"), failure ? excuse(failure) : status && readerTable(status, places));
      this.#draw();
    };
    poll({
      path: channelPath(this.#name, "readers"),
      everyMs: 1000,
      answered: (readers) => found(history.judge(readers)),
      failed: (failure) => found([], failure),
    }, signal);
  }

  #watchTypes() {
    const box = part("types-match");
    const match = box.value;
    box.ariaInvalid = "false";
    poll({
      path: channelPath(this.#name, "types", { match, limit: `${MOST_ROWS + 1}` }),
      everyMs: 3000,
      answered: (types) => show(part("types"), ...typeTable(types, match)),
      failed(failure) {
        box.ariaInvalid = String(failure.status === 400);
        show(part("types"), excuse(failure));
      },
    }, this.#types.restart());
  }

  #draw() {
    const known = this.#channels.known.get(this.#name);
    if (!known) return;
    const { status, rate } = known;
    const facts = [counted(status.publishers, "publisher"), counted(status.readers, "reader")];
    if (status.ring_id) facts.push(`when full: ${status.when_full}`);
    show(part("heading"),
      html("h2", {}, status.channel),
      status.problem ? state("bad", "unhealthy") : state("good", "healthy"),
      html("span", { class: "faint" }, facts.join(" · ")));
    show(part("problem"), status.problem);
    part("danger").className = `banner ${this.#places[0]?.tone ?? ""}`;
    show(part("danger"), ...warning(this.#places));
    show(part("ring"), ...ring(status, this.#places));
    show(part("rate"), ...rate.plot());
  }
}
