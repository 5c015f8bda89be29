// Where the console is: `#/page/id?query`.

import { queryString } from "./api.js";

/** @returns {Route} */
export function currentRoute() {
  const [path, query] = location.hash.split("?");
  const [, page = "overview", id = ""] = path.split("/");
  // Ids hold nothing else, and they go into the API's paths.
  return { page, id: id.replace(/[^\w-]/g, ""), query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {string} path
 * @param {Query} query
 */
export const href = (path, query = {}) => `#/${path}${queryString(query)}`;

/**
 * This page, with some of its query changed.
 *
 * @param {Query} changes
 */
export function here(changes) {
  const { page, id, query } = currentRoute();
  return href(id ? `${page}/${id}` : page, { ...query, ...changes });
}

/** @param {string} path */
export function go(path) {
  location.hash = href(path);
}

/** Draws the page again. */
export function refresh() {
  dispatchEvent(new Event("stale"));
}
