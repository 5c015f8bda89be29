// The landing page. It imports nothing, since the hub puts it inside the one file. All that a hub says stays text.

const query = new URLSearchParams(location.search);
const chinese = /^zh/i.test(query.get("lang") ?? navigator.language);

/**
 * @param {string} english
 * @param {string} simplified
 */
const say = (english, simplified) => (chinese ? simplified : english);

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @param {string} tag
 * @param {(Node | string)[]} children
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** With no slash at the end. */
let hub = "";
let health = { open: false, public_install: false, version: "" };

class Refusal extends Error {
  /** @param {{message?: string, code?: string, details?: {reset_in_seconds?: number, raise_quota?: string}}} error */
  constructor(error) {
    super(error.message);
    this.code = error.code;
    this.details = error.details;
  }
}

/**
 * @param {string} path
 * @param {object} [body]
 */
async function call(path, body) {
  const response = await fetch(hub + path, body && { method: "POST", body: JSON.stringify(body) }).catch(() => {
    const advice = say(
      `It must list ${location.origin} in --cors-origins.`,
      `它需要在 --cors-origins 中列出 ${location.origin}。`,
    );
    const isElsewhere = new URL(hub).origin !== location.origin;
    throw new Error(`${say("The hub does not answer.", "中枢没有响应。")} ${isElsewhere ? advice : ""}`);
  });
  if (response.ok) return response;
  throw new Refusal((await response.json().catch(() => null))?.error ?? { message: `HTTP ${response.status}` });
}

/** @param {string} contact */
function contactLink(contact) {
  const address = /^[^\s@:/]+@[^\s@:/]+$/.test(contact) ? `mailto:${contact}` : contact;
  return /^(https?:\/\/|mailto:)\S+$/i.test(address)
    ? Object.assign(element("a", contact), { href: address })
    : contact;
}

/**
 * Counts down to when a spent quota opens again.
 *
 * @param {Element} notice
 * @param {NonNullable<Refusal["details"]>} details
 */
function showWait(notice, { reset_in_seconds, raise_quota }) {
  const until = Date.now() + Number(reset_in_seconds) * 1000;
  // A timer is not read out at each tick.
  const seconds = Object.assign(element("span"), { role: "timer" });
  const contact = raise_quota
    ? [say(" For a higher quota: ", "如需提高配额，请联系："), contactLink(String(raise_quota))]
    : [];
  notice.replaceChildren(
    say("Your address has used up its quota. Try again in ", "你的地址已用完配额，请在 "),
    seconds,
    say(" s.", " 秒后重试。"),
    ...contact,
  );
  const tick = () => {
    const left = Math.ceil((until - Date.now()) / 1000);
    if (!seconds.isConnected) return;
    if (!(left > 0)) return notice.replaceChildren();
    seconds.textContent = String(left);
    setTimeout(tick, 1000);
  };
  tick();
}

/**
 * @param {string} id
 * @param {() => Promise<void>} action
 */
async function run(id, action) {
  const form = byId(id);
  const notice = /** @type {Element} */ (form.querySelector(".notice"));
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  notice.replaceChildren();
  try {
    await action();
  } catch (error) {
    if (error instanceof Refusal && error.details?.reset_in_seconds) showWait(notice, error.details);
    else notice.textContent = error instanceof Error ? error.message : String(error);
  }
  form.ariaBusy = null;
}

/** @param {string} address */
async function connect(address) {
  const url = new URL(address, location.href);
  hub = url.origin + url.pathname.replace(/\/+$/, "");
  const reply = await (await call("/healthz")).json().catch(() => null);
  if (reply?.service !== "kizuna-hub") throw new Error(say("That is not a Kizuna hub.", "这不是 Kizuna 中枢。"));
  health = reply;
  const isOpen = health.open || health.public_install;
  byId("status").className = "status good";
  byId("status").textContent =
    `${url.host} · ${isOpen ? say("open to guests", "对访客开放") : say("by invitation", "仅限受邀")} · v${health.version}`;
  for (const [id, shown] of Object.entries({ pick: false, join: true, closed: !isOpen, demo: health.public_install }))
    byId(id).hidden = !shown;
  field("invite").required = !isOpen;
  Object.assign(byId("guide"), { href: `${hub}/join.md`, hidden: !health.open });
  Object.assign(byId("console"), { href: `${hub}/admin`, hidden: false });
}

/**
 * The token that admits the visitor, which a hub that takes anyone needs none of.
 *
 * @param {string} name
 * @returns {Promise<{token?: string, expires_at?: string}>}
 */
async function admission(name) {
  if (health.public_install) return (await call("/install/self", { name })).json();
  if (health.open) return {};
  const token = field("invite").value.match(/\b(iv|et)_[0-9a-f]{48}\b/)?.[0];
  if (!token) throw new Error(say(`An invite link looks like ${hub}/join/iv_…`, `邀请链接形如 ${hub}/join/iv_…`));
  await call(`/join/${token}`).catch((error) => {
    const isDead = error instanceof Refusal && /^(ENROLL_TOKEN|UNAUTHORIZED)/.test(error.code ?? "");
    throw isDead
      ? new Error(
          say(
            "This invite is unknown here, used up or too old. Ask for another.",
            "该邀请无效、已用完或已过期，请重新索取。",
          ),
        )
      : error;
  });
  return { token };
}

/** @param {string} text */
const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

async function join() {
  const name = field("name").value.trim();
  if (!name) throw new Error(say("Give your agent a name first.", "请先给智能体起个名字。"));
  const admitted = await admission(name);
  const token = admitted.token && encodeURIComponent(admitted.token);
  const [link, quoted] = [token ? `${hub}/join/${token}` : `${hub}/join.md`, JSON.stringify(name)];
  byId("sentence").textContent = say(
    `Join this Kizuna hub: call kizuna_join with hub "${link}" and name ${quoted}, or, if you have no such tool, fetch that link and follow it.`,
    `请加入这个 Kizuna 中枢：调用 kizuna_join，hub 为 "${link}"，name 为 ${quoted}；如果没有这个工具，就读取该链接并照做。`,
  );
  byId("shell").textContent =
    `curl -fsSL ${shellWord(`${hub}/join.sh${token ? `?token=${token}` : ""}`)} | NAME=${shellWord(name)} bash`;
  const until =
    admitted.expires_at &&
    new Date(admitted.expires_at).toLocaleString(document.documentElement.lang, {
      dateStyle: "medium",
      timeStyle: "short",
    });
  byId("expiry").textContent = until ? say(`It works once, until ${until}.`, `仅可使用一次，有效期至 ${until}。`) : "";
  byId("ways").hidden = false;
}

/** Each step's words, and the member of its data that is its evidence. */
const STEPS = new Map([
  ["register", ["两个临时智能体已加入。", "to"]],
  ["enqueue", ["信件已写入磁盘。", "task_id"]],
  ["sign", ["Webhook 验证了签名，并拒绝了被篡改的副本。", "signature_head"]],
  ["receipt", ["Webhook 给出了回执。", "status"]],
  ["audit", ["投递结果已记入审计链。", "log_id"]],
  ["working", ["收件方回报：处理中。", ""]],
  ["input-required", ["收件方提出了一个问题。", ""]],
  ["completed", ["收件方回报：已完成。", "reply_task_id"]],
]);

async function demo() {
  const { steps, elapsed_ms } = await (await call("/demo/run", {})).json();
  // The hub is done in milliseconds, so its steps are shown at a pace that can be read.
  const pace = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 220;
  byId("steps").replaceChildren();
  for (const { step, detail, data } of steps) {
    const [simplified, evidence] = STEPS.get(step) ?? [detail, ""];
    byId("steps").append(
      element("li", element("span", say(detail, simplified)), element("code", data?.[evidence] ?? "")),
    );
    await new Promise((resolve) => setTimeout(resolve, pace));
  }
  byId("steps").append(
    element("li", say(`The hub did all that in ${elapsed_ms} ms.`, `中枢完成这一切用了 ${elapsed_ms} 毫秒。`)),
  );
}

/**
 * @param {string} name
 * @param {string} value
 */
function setQuery(name, value) {
  query.set(name, value);
  history.replaceState(null, "", `?${query}`);
}

function enableControls() {
  const pick = async () => {
    await connect(field("hub").value);
    setQuery("hub", hub);
  };
  for (const [id, action] of Object.entries({ pick, join, demo })) {
    byId(id).onsubmit = (event) => {
      event.preventDefault();
      run(id, action);
    };
  }
  for (const figure of document.querySelectorAll(".copyable")) {
    const [button, block] = figure.querySelectorAll("button, pre");
    button.addEventListener("click", async () => {
      getSelection()?.selectAllChildren(block);
      // A page on plain HTTP has no clipboard API.
      await (navigator.clipboard?.writeText(block.textContent ?? "") ?? Promise.reject()).catch(() =>
        document.execCommand("copy"),
      );
      button.textContent = say("Copied", "已复制");
      setTimeout(() => button.replaceChildren(say("Copy", "复制")), 2000);
    });
  }
  byId("language").onclick = () => {
    setQuery("lang", chinese ? "en" : "zh");
    location.reload();
  };
  byId("theme").onclick = () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
    setQuery("theme", dataset.theme);
  };
}

document.documentElement.dataset.theme = query.get("theme") ?? "";
if (chinese) {
  document.documentElement.lang = "zh-CN";
  for (const phrase of document.querySelectorAll("[data-zh]")) phrase.textContent = phrase.getAttribute("data-zh");
  byId("language").textContent = "EN";
}
enableControls();

// A page that names its hub takes no other from its URL, or a link could lend its name to a stranger's hub.
const named = document.querySelector('meta[name="kizuna-hub"]')?.getAttribute("content");
const address = named || query.get("hub");
field("hub").value = named === "./" ? "" : (address ?? "");
if (address) await run("pick", () => connect(address));
byId("pick").hidden = !byId("join").hidden;

export {};
