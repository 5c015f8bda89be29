// The official JavaScript client, given an agent's URL, a binding, and a token in A2A_TOKEN.
// It makes the call on each line of its input, and prints each event as a line of ProtoJSON, and then null.

import { createInterface } from "node:readline";
import {
  CancelTaskRequest,
  GetTaskRequest,
  SendMessageRequest,
  StreamResponse,
  SubscribeToTaskRequest,
} from "@a2a-js/sdk";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";

const [url, binding] = process.argv.slice(2);

function fetchImpl(target, options) {
  const headers = new Headers(options?.headers);
  headers.set("Authorization", `Bearer ${process.env.A2A_TOKEN}`);
  return fetch(target, { ...options, headers });
}

const Transport = { JSONRPC: JsonRpcTransportFactory, "HTTP+JSON": RestTransportFactory }[binding];
const client = await new ClientFactory({
  transports: [new Transport({ fetchImpl })],
  cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
}).createFromUrl(url);

async function* one(call) {
  const value = await call;
  yield { payload: { $case: "messageId" in value ? "message" : "task", value } };
}

const calls = {
  send: (request) => one(client.sendMessage(SendMessageRequest.fromJSON(request))),
  stream: (request) => client.sendMessageStream(SendMessageRequest.fromJSON(request)),
  get: (request) => one(client.getTask(GetTaskRequest.fromJSON(request))),
  cancel: (request) => one(client.cancelTask(CancelTaskRequest.fromJSON(request))),
  subscribe: (request) => client.resubscribeTask(SubscribeToTaskRequest.fromJSON(request)),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, request] = JSON.parse(line);
  try {
    for await (const event of calls[name](request)) {
      console.log(JSON.stringify(StreamResponse.toJSON(event)));
    }
  } catch (error) {
    console.log(JSON.stringify({ error: error.name }));
  }
  console.log("null");
}
