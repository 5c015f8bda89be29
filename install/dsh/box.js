// Calls to the box. No error names its URL, which can be a secret and would reach the model and the panel.

import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";

const PATIENCE_MS = 15_000;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** No box answers at the URL. */
export class Absence extends Error {}

/** What the box or its hub refused. */
export class Refusal extends Error {
  /** @param {{ code: string, message: string, details?: { own_task?: string } }} error */
  constructor({ code, message, details }) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

export class Box {
  #url;

  /** @param {string} url */
  constructor(url) {
    this.#url = url.trim().replace(/\/+$/, "");
  }

  /**
   * A GET, or with a body a POST.
   * @param {string} path
   * @param {{ body?: object, signal?: AbortSignal, waitSeconds?: number }} [options]
   * @returns {Promise<any>}
   */
  async call(path, { body, signal, waitSeconds = 0 } = {}) {
    const url = URL.parse(this.#url + path);
    if (url?.protocol !== "http:" || !LOOPBACK.test(url.hostname)) {
      throw new Error("boxUrl or KIZUNA_BOX_URL must be a loopback URL, such as http://127.0.0.1:7788.");
    }
    const timeout = AbortSignal.timeout(PATIENCE_MS + waitSeconds * 1000);
    const { status, reply } = await exchange(url, body, AbortSignal.any(signal ? [signal, timeout] : [timeout])).catch(
      (/** @type {NodeJS.ErrnoException} */ error) => {
        signal?.throwIfAborted();
        const cause = timeout.aborted ? "it does not answer" : (error.code ?? "its reply is not JSON");
        throw new Absence(`The Kizuna box cannot be reached (${cause}).`);
      },
    );
    if (status >= 200 && status < 300) return reply;
    throw reply?.error?.message ? new Refusal(reply.error) : new Absence(`That is no Kizuna box (${status}).`);
  }
}

/**
 * Not `fetch`, nor the shared agent: either may have been pointed at a proxy.
 * @param {URL} url @param {object | undefined} body @param {AbortSignal} signal
 * @returns {Promise<{ status: number, reply: any }>}
 */
async function exchange(url, body, signal) {
  const headers = { "content-type": "application/json" };
  const sent = request(url, { method: body ? "POST" : "GET", headers, agent: false, signal });
  // After the response has begun, a failure shows in reading it.
  sent.on("error", () => {}).end(body && JSON.stringify(body));
  const [response] = await once(sent, "response");
  return { status: response.statusCode, reply: JSON.parse(await text(response), keepDigits) };
}

/**
 * A number that JavaScript would write differently, such as a 64-bit id in a letter, stays as it was written.
 * @param {string} _ @param {unknown} value @param {{ source?: string }} [written]
 */
function keepDigits(_, value, { source = "" } = {}) {
  return typeof value === "number" && `${value}` !== source ? JSON.rawJSON(source) : value;
}
