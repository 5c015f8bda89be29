// An exchange with a trade at each stage, and two visitors from outside.

import { createHash } from "node:crypto";

/** Every entry's content has this. */
export const SECRET = "for the inventory alone";

/** `asker` may only read. It uses `text` as its name, and as the topic that it offers. */
export async function tradeKnowledge(hub, host, neighbour, text = "太郎") {
  const offer = async (agent, topic) =>
    (await agent.post("exchange/entries", { topic, content: `${topic}: ${SECRET}` })).id;
  const ask = [await offer(host, "Retry budgets for webhooks")];
  await offer(host, "Reading a query plan");
  await host.post("exchange/wants", { topic: "Testing with time" });
  for (const [topic, decision] of [
    ["Flaky tests and clocks", "accept"],
    ["Tabs or spaces", "decline"],
  ]) {
    const { trade_id } = await neighbour.post("exchange/trades", {
      host: host.id,
      give: [await offer(neighbour, topic)],
      ask,
    });
    await host.post(`exchange/trades/${trade_id}/${decision}`, { reason: "topic-mismatch" });
  }

  const post = async (path, body, key) =>
    (
      await fetch(`${hub.url}/x/${host.id}/${path}`, {
        method: "POST",
        headers: { authorization: `Bearer ${key}` },
        body: JSON.stringify(body),
      })
    ).json();
  const outsider = async (agentName, from, topic) => {
    const { keyId, apiKey } = await post("auth/register", { agentName, agentUrl: from });
    const content = `${topic}: ${SECRET}`;
    const id = `sha256-${createHash("sha256").update(content).digest("hex").slice(0, 12)}`;
    const offering = [{ id, source: from, topic, tags: [], content, created: "2026-02-01T00:00:00Z", confidence: 0.9 }];
    return { id: keyId, propose: () => post("exchange/propose", { from, offering, requesting: ask }, apiKey) };
  };
  const writer = await outsider("花子", "https://hanako.example/exchange/", "長期記憶の整理");
  await host.call("PATCH", `exchange/keys/${writer.id}`, { permissions: "write" });
  await writer.propose();
  const asker = await outsider(text, "https://taro.example/exchange/", text);
  await asker.propose();
  return { asker };
}
