// The hub's API, as the logged-in admin.

import { t } from "./language.js";
import { framed, recall, remember } from "./preferences.js";

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status Zero if no answer came.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const hasSession = () => recall("key") !== null;

function forgetSession() {
  remember("key", null);
  dispatchEvent(new Event("loggedout"));
}

/** @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/**
 * @param {string} path Under `/api/v1/`.
 * @param {RequestInit} init
 * @param {string | null} key
 */
export async function request(path, init = {}, key = recall("key")) {
  const headers = { ...init.headers, ...(key && { "x-kizuna-session": key }) };
  const response = await fetch(`api/v1/${path}`, { ...init, headers, cache: "no-store" }).catch(() => {
    throw new Refusal(t("The hub does not answer. If it has stopped, run “kizuna console” to start it."), 0);
  });
  if (response.ok) return response;
  // Another tab may have logged in again since this was sent.
  if (response.status === 401 && path !== "session" && key === recall("key")) forgetSession();
  const body = await response.json().catch(() => null);
  throw new Refusal(body?.error?.message ?? `HTTP ${response.status}`, response.status);
}

/**
 * @param {string} path
 * @param {Query} query
 * @returns {Promise<any>}
 */
export const get = async (path, query = {}) => (await request(path + queryString(query))).json();

/**
 * @param {"POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} path
 * @param {object} body
 * @param {Record<string, string>} headers
 * @returns {Promise<any>}
 */
export const send = async (method, path, body = {}, headers = {}) =>
  (await request(path, { method, headers, body: JSON.stringify(body) })).json();

/** @param {string} secret A link's code, or the admin token. */
export async function logIn(secret) {
  const reply = await request("session", { method: "POST", body: JSON.stringify({ secret, framed }) }, null);
  const earlier = recall("key");
  remember("key", (await reply.json()).key);
  // It may have ended already.
  if (earlier) await request("session", { method: "DELETE" }, earlier).catch(() => {});
}

export async function logOut() {
  try {
    await request("session", { method: "DELETE" });
  } finally {
    forgetSession();
  }
}

/**
 * Looks agents up by id.
 *
 * @param {(string | null | undefined)[]} ids
 * @returns {Promise<(id: string) => string>}
 */
export async function namesOf(ids) {
  const known = [...new Set(ids)].filter(Boolean);
  const names = new Map(known.length ? Object.entries(await get("names", { ids: known.join() })) : []);
  return (id) => names.get(id) ?? id;
}
