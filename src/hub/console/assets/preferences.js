// The language, the theme and the session's key, and where this window keeps them.

export const framed = window.top !== window;

/**
 * A frame never sees the session of the user's own tabs, or that of another site's frame. Otherwise any page on this
 * machine could lay a logged-in console under the user's clicks.
 *
 * @returns {{storage?: Storage, prefix?: string}}
 */
function place() {
  const prefix = `kizuna ${location.pathname}`;
  try {
    if (!framed) return { storage: localStorage, prefix };
    const parent = new URL(location.ancestorOrigins?.[0] ?? document.referrer).origin;
    return window.parent === window.top ? { storage: sessionStorage, prefix: `${prefix} in ${parent}` } : {};
  } catch {
    // Storage is blocked, or the parent will not say who it is: things then last as long as the page.
    return {};
  }
}

const { storage, prefix } = place();
/** @type {Map<string, string | null>} */
const unsaved = new Map();

/** @param {string} name */
export const recall = (name) => (storage ? storage.getItem(`${prefix} ${name}`) : unsaved.get(name)) ?? null;

/**
 * @param {string} name
 * @param {string | null} value
 */
export function remember(name, value) {
  if (!storage) unsaved.set(name, value);
  else if (value === null) storage.removeItem(`${prefix} ${name}`);
  else storage.setItem(`${prefix} ${name}`, value);
}

/**
 * The URL wins, and is not saved.
 *
 * @param {"lang" | "theme"} name
 */
export const chosen = (name) => new URLSearchParams(location.search).get(name) ?? recall(name);

/**
 * @param {"lang" | "theme"} name
 * @param {string} value
 */
export function choose(name, value) {
  remember(name, value);
  const url = new URL(location.href);
  url.searchParams.delete(name);
  history.replaceState(null, "", url);
}
