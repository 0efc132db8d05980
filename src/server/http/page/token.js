// The access token, and the form that asks for it.

import { part, show } from "./dom.js";

const KEY = "ringbus-token";

/** @returns {Record<string, string>} The header that shows the token, if there is one. */
export function authorization() {
  const token = sessionStorage.getItem(KEY);
  // A header's value is bytes, one to a character.
  return token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
}

/** @param {boolean} isOpen */
function setOpen(isOpen) {
  part("token").hidden = !isOpen;
  part("token-toggle").ariaExpanded = String(isOpen);
  if (isOpen) part("token-text").focus();
}

/** @param {string} refusal Why the server wants a token, or another one. */
export function askForToken(refusal) {
  show(part("token-refusal"), refusal);
  if (part("token").hidden) setOpen(true);
}

export function setUpTokenForm() {
  // Like the command line, it sends a token in the clear beyond loopback only when told to.
  part("token-clear").hidden = isSecureContext;
  part("token-clear").control.required = !isSecureContext;
  part("token-forget").hidden = !sessionStorage.getItem(KEY);

  // The reload leaves nothing on the page that only the last token could see.
  part("token").addEventListener("submit", (/** @type {Event} */ event) => {
    event.preventDefault();
    sessionStorage.setItem(KEY, part("token-text").value.trim());
    location.reload();
  });
  part("token-forget").addEventListener("click", () => {
    sessionStorage.removeItem(KEY);
    location.reload();
  });
  part("token-toggle").addEventListener("click", () => setOpen(part("token").hidden));
}
