// A stand-in for DSH's model, on loopback. It makes the tool calls that a test has planned, and then says "Done".

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export async function startModel(t) {
  const model = {
    /** Each is `[tool, arguments]`, or a function of the latest tool result that gives one, or nothing to end the turn. */
    plan: [],
    /** The requests of conversations, without those for a title. */
    requests: [],
    /** What the tools returned, in order. */
    results: () => said("tool").map((text) => (text.startsWith("{") ? JSON.parse(text) : text)),
    wakes: () => said("user").filter((text) => text.startsWith("Kizuna mail:")),
  };
  const said = (role) =>
    (model.requests.at(-1)?.messages ?? [])
      .filter((message) => message.role === role)
      .map((message) => message.content);

  async function nextCall(request) {
    if (!request.tools?.length) return;
    model.requests.push(request);
    const step = model.plan.shift();
    return typeof step === "function" ? step(model.results().at(-1)) : step;
  }

  const server = createServer(async (request, response) => {
    const call = await nextCall(await json(request));
    const named = call && { name: call[0], arguments: JSON.stringify(call[1] ?? {}) };
    const id = `call_${model.requests.length}`;
    const delta = call ? { tool_calls: [{ index: 0, id, type: "function", function: named }] } : { content: "Done" };
    const chunks = [{ delta }, { delta: {}, finish_reason: call ? "tool_calls" : "stop" }];
    response.setHeader("content-type", "text/event-stream");
    for (const choice of chunks) response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(model, { url: `http://127.0.0.1:${server.address().port}` });
}
