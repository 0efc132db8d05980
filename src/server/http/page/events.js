// Reads server-sent events from a fetch. The browser's own EventSource cannot send a token.

/** @typedef {{event?: string, id?: string, data?: string, size: number}} ServerEvent */

/**
 * Our server ends lines with `\n`, and puts an event's data on one line.
 * @param {Response} response
 * @returns {AsyncGenerator<ServerEvent>}
 */
export async function* events(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const blocks = (rest + chunk.value).split("\n\n");
      rest = blocks.pop() ?? "";
      for (const block of blocks) {
        const fields = block.split("\n").map((line) => /^(\w+): ?(.*)/s.exec(line)?.slice(1) ?? []);
        yield { ...Object.fromEntries(fields.filter((field) => field.length)), size: block.length };
      }
    }
  } finally {
    // This closes the connection, unless an error has already.
    reader.cancel().catch(() => {});
  }
}
