// Building and updating the page. A string only ever becomes a text node or an attribute's value.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Props */

/** @type {WeakMap<EventTarget, Record<string, (event: Event) => unknown>>} */
const handlers = new WeakMap();

/** @param {Event} event */
function dispatch(event) {
  if (event.currentTarget) handlers.get(event.currentTarget)?.[event.type]?.(event);
}

/**
 * @param {Element} element
 * @param {Record<string, (event: Event) => unknown>} byType
 */
function listen(element, byType) {
  handlers.set(element, byType);
  for (const type of Object.keys(byType)) element.addEventListener(type, dispatch);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Props} props
 * @param {Child[]} children
 */
function fill(element, props, children) {
  /** @type {Record<string, (event: Event) => unknown>} */
  const byType = {};
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function") byType[name.slice("on".length)] = value;
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  listen(element, byType);
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(String(child));
  };
  add(children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Props} props Attributes, and handlers such as `onclick`.
 * @param {Child[]} children
 */
export const h = (tag, props = {}, ...children) => fill(document.createElement(tag), props, children);

/**
 * @param {string} tag
 * @param {Props} props
 * @param {Child[]} children
 */
export const svg = (tag, props, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);

/** @param {Node | null} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * Gives `shown` the children of `fresh`. It keeps the nodes that it can, so focus, selection and typed text survive.
 * A child with a `data-key` is matched by that alone.
 *
 * @param {Element} shown
 * @param {Element} fresh
 */
export function patch(shown, fresh) {
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  for (const child of [...shown.childNodes]) if (keyOf(child) && !keys.has(keyOf(child))) child.remove();
  const keyed = new Map([...shown.childNodes].map((child) => [keyOf(child), child]));

  /** @type {ChildNode | null} */
  let next = shown.firstChild;
  for (const child of wanted) {
    const unkeyed = !keyOf(next) && next?.nodeName === child.nodeName ? next : null;
    /** @type {ChildNode | null | undefined} */
    const kept = keyOf(child) ? keyed.get(keyOf(child)) : unkeyed;
    if (kept && kept === next) next = kept.nextSibling;
    else shown.insertBefore(kept ?? child, next);
    if (kept) update(kept, child);
  }
  while (next?.nextSibling) next.nextSibling.remove();
  next?.remove();
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function update(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // That one belongs to an action under way.
    if (name === "aria-busy" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  listen(shown, handlers.get(fresh) ?? {});
  patch(shown, fresh);
}
