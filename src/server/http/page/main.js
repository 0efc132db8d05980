// Starts the page, and keeps it honest about its link to the server. It asks nothing while hidden.

import { serverTime } from "./api.js";
import { Channels, trouble } from "./channels.js";
import { Detail } from "./detail.js";
import { excuse, part, show, state } from "./dom.js";
import { clock, span } from "./format.js";
import { Job, poll } from "./poll.js";
import { joinTable } from "./tables.js";
import { askForToken, setUpTokenForm } from "./token.js";

/** @import { Channel, Failure } from "./api.js" */

const channels = new Channels();
const detail = new Detail(channels);
const polls = new Job();
/** When the list of channels last came; 0 if it never has. */
let lastHeard = 0;

/** @param {string} tone @param {string} words @param {string} [headline] For the tab's title. */
function sayConnection(tone, words, headline = words) {
  show(part("connection"), state(tone, words));
  document.title = [headline, "ringbus"].filter(Boolean).join(" · ");
}

function draw() {
  channels.draw();
  detail.update();
}

/** @param {Channel[]} statuses */
function answered(statuses) {
  lastHeard = serverTime();
  channels.update(statuses);
  const server = statuses[0]?.server;
  const uptime = server && span(Math.max(1000, lastHeard - Date.parse(server.started)));
  show(part("server"), server && `version ${server.version} · up ${uptime}`);
  show(part("outage"));
  part("realm").hidden = false;
  part("realm").classList.remove("stale");
  draw();

  const troubled = [...channels.known.values()].find(trouble);
  sayConnection("good", "Connected", troubled ? `▲ ${troubled.status.channel}: ${trouble(troubled)?.[1]}` : channels.chosen);
}

/** @param {Failure} failure */
function failed(failure) {
  channels.interrupt();
  detail.stop();
  show(part("server"));
  if (failure.isDenial) {
    part("realm").hidden = true;
    show(part("outage"));
    sayConnection("warn", "Needs a token");
    return askForToken(failure.message);
  }
  part("realm").classList.add("stale");
  sayConnection("bad", "Disconnected");
  const age = lastHeard > 0 && ` What you see is from ${clock(lastHeard)} UTC.`;
  show(part("outage"), failure.status ? `The server answers: ${failure.message}.` : failure.message, age, " Trying again.");
}

function watchWhileVisible() {
  const signal = polls.restart();
  if (document.hidden) {
    channels.interrupt();
    detail.stop();
    // A title that is no longer kept up must not claim that all is well, or that it is not.
    document.title = "ringbus";
    return;
  }
  poll({ path: "channels", everyMs: 1000, answered, failed }, signal);
  poll({
    path: "joins",
    everyMs: 3000,
    answered: (joins) => show(part("joins"), ...joinTable(joins)),
    failed: (failure) => show(part("joins"), excuse(failure)),
  }, signal);
  channels.patrol(signal);
}

setUpTokenForm();
addEventListener("hashchange", draw);
document.addEventListener("visibilitychange", watchWhileVisible);
watchWhileVisible();
