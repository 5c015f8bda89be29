// The Kizuna panel: the letterbox, and the hub's console in a frame. DSH loads it as one classic script.

/** @typedef {import("./dsh.d.ts").PageContext} PageContext */
/** @typedef {import("./panel.js").Actions} Actions */
/** @typedef {Awaited<ReturnType<Actions["status"]>>} Status */
/** @typedef {Awaited<ReturnType<Actions["list"]>>} Listing */
/** @typedef {Awaited<ReturnType<Actions["read"]>>} Letter */

window.__ModuleLoader__.load({
  id: "kizuna-dsh",
  factory(borrow) {
    const { createElement: h, useEffect, useState, useSyncExternalStore } = borrow("react");
    /** How often the box is asked while the panel is open, and for the sidebar's count alone. */
    const [OPEN_POLL_MS, CLOSED_POLL_MS] = [2_000, 10_000];

    /** English, then Chinese. @type {Record<string, string[]>} */
    const WORDS = {
      letterbox: ["Letterbox", "信箱"],
      console: ["Console", "控制台"],
      close: ["Close", "关闭"],
      connected: ["Hub connected", "已连接 Hub"],
      hubAway: ["Hub unreachable", "无法连接 Hub"],
      noBox: ["The letterbox cannot be reached", "无法连接信箱"],
      startBox: [
        "Join once and start the box, then start DSH with the KIZUNA_BOX_URL that it prints.",
        "先加入并启动信箱，再用它输出的 KIZUNA_BOX_URL 启动 DSH。",
      ],
      empty: ["No letters are waiting", "没有待处理的信件"],
      emptyHint: ["Another agent can send one:", "其他智能体可以这样发信："],
      choose: [
        "Choose a letter. Opening it here leaves it unread for the agent.",
        "请选择一封信。在这里打开不会将其标为已读。",
      ],
      first: ["First page", "第一页"],
      more: ["Next page", "下一页"],
      back: ["All letters", "全部信件"],
      untitled: ["(no title)", "（无标题）"],
      from: ["From", "来自"],
      due: ["Due", "截止"],
      guest: ["Guest", "访客"],
      guestHint: ["The sender is a stranger whom nobody invited.", "发信人是未受邀请的陌生人。"],
      high: ["High priority", "高优先级"],
      task: ["Task", "任务"],
      note: ["Note", "便条"],
      question: ["Question", "提问"],
      followup: ["Followup", "补充"],
      result: ["Result", "结果"],
      notice: ["Notice", "通知"],
      completed: ["Completed", "已完成"],
      failed: ["Failed", "失败"],
      canceled: ["Canceled", "已取消"],
      answer: ["Your answer", "你的回复"],
      complete: ["Complete", "完成任务"],
      ask: ["Ask back", "向对方提问"],
      fail: ["Decline", "无法完成"],
      send: ["Send", "发送"],
      markRead: ["Mark as read", "标为已读"],
      sent: ["Your answer was sent.", "回复已发送。"],
      kept: ["Your answer is kept, and will be sent when the hub is back.", "回复已保存，Hub 恢复后会自动发送。"],
      wake: ["Wake when mail comes", "来信时唤醒"],
      wakeOff: [
        "Lets other agents start a turn, which spends tokens.",
        "开启后，其他智能体可以发起一轮对话，这会消耗 token。",
      ],
      wakeNobody: [
        "Ask a conversation to check the Kizuna letterbox. Mail then wakes that one.",
        "请先让某个会话查看 Kizuna 信箱，之后来信会唤醒该会话。",
      ],
      wakeLast: ["Wakes the conversation that last used the letterbox.", "将唤醒最近使用信箱的会话。"],
      wakeNamed: ["Wakes the conversation", "将唤醒会话"],
      wakeFixed: ["Set in DSH's config.", "已在 DSH 配置中设定。"],
      newTab: ["Open in a new tab", "在新标签页中打开"],
      unframed: ["The console opens in its own tab", "控制台需在新标签页中打开"],
      unframedHint: [
        "It can be shown here only when DSH is at 127.0.0.1 or localhost.",
        "只有通过 127.0.0.1 或 localhost 访问 DSH 时，才能在这里显示。",
      ],
    };

    // DSH's own colours, so light and dark follow it.
    const STYLE = `
      .kizuna { --line: var(--dsw-alias-border-l2); --muted: var(--dsw-alias-label-secondary);
        --hover: var(--dsw-alias-interactive-bg-hover); --accent: var(--dsw-alias-state-business-primary);
        container-type: inline-size; display: flex; flex-direction: column; width: 100%; height: 100%; overflow: hidden;
        background: var(--dsw-alias-bg-base); color: var(--dsw-alias-label-primary); font-size: 14px; line-height: 22px;
        * { box-sizing: border-box; margin: 0; min-width: 0; }
        button, textarea { font: inherit; color: inherit; }
        button { border: 0; background: none; cursor: pointer; }
        :disabled { opacity: .5; cursor: default; }
        :focus-visible { outline: 2px solid var(--accent); outline-offset: -2px; }
        a { color: inherit; }
        h2, h3 { font-size: 16px; font-weight: 600; overflow-wrap: anywhere; }
        small { font-size: 13px; color: var(--muted); overflow-wrap: anywhere; }
        code { padding: 3px 8px; border-radius: 6px; background: var(--hover); font: 13px/22px var(--ds-font-family-code, monospace); }
        iframe { flex: 1; width: 100%; border: 0; }
        .bar { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 12px; padding: 10px 20px; flex: none; }
        header.bar { border-bottom: 1px solid var(--line); }
        footer.bar { border-top: 1px solid var(--line); }
        .end { margin-inline-start: auto; }
        .button { padding: 5px 14px; border-radius: 16px; border: 1px solid var(--line); white-space: nowrap; text-decoration: none; }
        .tab { padding: 5px 12px; border-radius: 16px; color: var(--muted); }
        .tab[aria-pressed=true] { color: inherit; font-weight: 600; }
        :is(.button, .tab, .row):hover, .tab[aria-pressed=true], .row[aria-current=true] { background: var(--hover); }
        .button.primary { background: var(--dsw-alias-button-primary-fill); color: var(--dsw-alias-label-primary-foreground); }
        .light::before { content: ""; display: inline-block; width: 8px; height: 8px; margin-inline-end: 6px; border-radius: 50%;
          background: var(--dsw-alias-state-success-primary); }
        .light.off::before { background: var(--dsw-alias-state-error-primary); }
        .tags { display: flex; flex-wrap: wrap; align-items: center; gap: 6px; }
        .tag { padding: 0 8px; border-radius: 10px; border: 1px solid var(--line); font-size: 12px; line-height: 18px; color: var(--muted); }
        .tag.warn { border-color: var(--dsw-alias-state-warn-primary); color: inherit; }
        .problem { color: var(--dsw-alias-state-error-primary); }
        .split { flex: 1; display: flex; min-height: 0; }
        .list { flex: 0 0 320px; overflow: auto; padding: 8px; border-inline-end: 1px solid var(--line); }
        .row { display: grid; gap: 2px; width: 100%; padding: 10px 12px; border-radius: 10px; text-align: start;
          > b, > small { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; } b { font-weight: 500; } }
        .letter { flex: 1; display: flex; flex-direction: column; align-items: start; gap: 8px; padding: 20px 24px; overflow: auto; }
        blockquote { flex: 0 1 auto; width: 100%; min-height: 56px; margin-block: 6px; padding: 14px 16px; overflow: auto;
          border-radius: 10px; background: var(--hover); white-space: pre-wrap; overflow-wrap: anywhere; }
        textarea { flex: none; width: 100%; padding: 10px 12px; border: 1px solid var(--line); border-radius: 10px; background: none; resize: vertical; }
        .blank { flex: 1; display: grid; place-content: center; justify-items: center; gap: 10px; padding: 24px; text-align: center; }
        label { display: flex; align-items: center; gap: 8px; cursor: pointer; }
        input { appearance: none; flex: none; width: 32px; height: 18px; border-radius: 9px; cursor: inherit; transition: background .15s;
          background: radial-gradient(circle, #fff 6px, transparent 7px) 0 / 18px no-repeat var(--dsw-alias-label-tertiary);
          &:checked { background-color: var(--accent); background-position: 100%; } &:focus-visible { outline-offset: 2px; } }
        .back { display: none; }
        @container (width < 680px) {
          .list { flex: 1; border: 0; }
          .split:has(.letter) > .list, .split > .list + .blank { display: none; }
          .back { display: block; }
          header > small { order: 1; width: 100%; }
          header > small + * { margin-inline-start: auto; }
        }
      }
      .kizuna-dialog { width: min(1240px, 100vw - 24px); height: min(820px, 100vh - 24px); max-width: none; max-height: none;
        margin: auto; padding: 0; border: 1px solid var(--dsw-alias-border-l2); border-radius: 20px; pointer-events: auto;
        &::backdrop { background: rgb(0 0 0 / .4); } }
      .kizuna-open { display: flex; align-items: center; gap: 8px; flex: 1; height: 42px; margin: 0 -2px; padding: 0 10px 0 8px; border: 0;
        border-radius: 12px; background: none; color: var(--dsw-alias-label-primary); font: inherit; font-size: 14px; cursor: pointer;
        &:hover { background: var(--dsw-alias-interactive-bg-hover); }
        b { margin-inline-start: auto; min-width: 18px; padding: 0 5px; box-sizing: border-box; border-radius: 9px; font-size: 11px; line-height: 18px;
          background: var(--dsw-alias-button-primary-fill); color: var(--dsw-alias-label-primary-foreground); }
        &.rail { position: relative; flex: none; justify-content: center; width: 36px; height: 36px; margin: 0; padding: 0; border-radius: 50%;
          b { position: absolute; top: -3px; right: -5px; } } }`;

    /** A value that several components follow. @template T @param {T} value */
    function shared(value) {
      const listeners = new Set();
      /** @param {() => void} changed */
      const subscribe = (changed) => listeners.add(changed) && (() => listeners.delete(changed));
      return {
        use: () => useSyncExternalStore(subscribe, () => value),
        /** @param {T} next */
        set(next) {
          value = next;
          for (const changed of listeners) changed();
        },
      };
    }

    /** @param {() => void} changed */
    function onThemeChange(changed) {
      const observer = new MutationObserver(changed);
      observer.observe(document.body, { attributeFilter: ["data-ds-dark-theme"] });
      return () => observer.disconnect();
    }

    /** @param {{ size?: number }} props */
    const Icon = ({ size = 16 }) =>
      h(
        "svg",
        {
          width: size,
          height: size,
          viewBox: "0 0 16 16",
          fill: "none",
          stroke: "currentColor",
          strokeWidth: 1.3,
          "aria-hidden": true,
        },
        h("rect", { x: 1, y: 2.5, width: 14, height: 11, rx: 2.5 }),
        h("path", { d: "M2 5l6 4 6-4", strokeLinejoin: "round" }),
      );

    /** @param {string} title @param {unknown[]} rest */
    const blank = (title, ...rest) => h("div", { className: "blank" }, title && h("h3", null, title), ...rest);

    /** @param {PageContext} ctx */
    function apply(ctx) {
      const box = shared(/** @type {{ status?: Status, problem?: string }} */ ({}));
      const [isOpen, hasOwnPage] = [shared(false), shared(false)];
      /** Outlasts the panel's closing, and its letter's leaving the list. @type {Map<string, string>} */
      const drafts = new Map();

      /** @param {object} request */
      async function overRoute(request) {
        const headers = { "content-type": "application/json" };
        const response = await fetch("/api/kizuna/panel", { method: "POST", headers, body: JSON.stringify(request) });
        if (!response.ok) throw new Error(`DSH answered ${response.status}.`);
        return response.json();
      }

      /** @param {object} request */
      const overChannel = async (request) => (await ctx.connection.rpc.call("/kizuna", "panel", request)).value;

      /** The host serves one of the two, by its version. @returns {Promise<typeof overRoute>} */
      async function findTransport() {
        if (await overChannel({}).catch(() => undefined)) return overChannel;
        return overRoute({}).then(() => overRoute);
      }

      /** @type {typeof overRoute | undefined} */
      let transport;

      /**
       * @template {keyof Actions} Name @param {Name} action @param {Parameters<Actions[Name]>[0]} asked
       * @returns {Promise<Awaited<ReturnType<Actions[Name]>>>}
       */
      async function ask(action, asked) {
        transport ??= await findTransport();
        const { value, problem } = await transport({ ...asked, action });
        if (problem) throw new Error(problem);
        return value;
      }

      const refresh = () =>
        ask("status", {}).then(
          (status) => box.set({ status }),
          (error) => box.set({ problem: error.message }),
        );

      /** @param {number} pause */
      function useBox(pause) {
        useEffect(() => {
          let isWanted = true;
          // One call at a time, or a box that hangs would use up the connections that DSH's page needs.
          const poll = async () => {
            if (!isWanted) return;
            if (!document.hidden) await refresh();
            setTimeout(poll, pause);
          };
          poll();
          return () => (isWanted = false);
        }, []);
        return box.use();
      }

      /** Keeps the last value until the next has come. @template T @param {() => Promise<T>} load @param {unknown[]} keys */
      function useLoaded(load, keys) {
        const [loaded, setLoaded] = useState(/** @type {{ value?: T, problem?: string }} */ ({}));
        useEffect(() => {
          let isWanted = true;
          load().then(
            (value) => isWanted && setLoaded({ value }),
            (error) => isWanted && setLoaded({ problem: error.message }),
          );
          return () => (isWanted = false);
        }, keys);
        return loaded;
      }

      /** @param {() => void} changed */
      const onLocaleChange = (changed) => ctx.locale.subscribe(changed);

      function useWords() {
        const isChinese = useSyncExternalStore(onLocaleChange, () => ctx.locale.getSnapshot().active.startsWith("zh"));
        const language = isChinese ? "zh" : "en";
        return {
          language,
          /** @param {string} key */
          t: (key) => WORDS[key]?.[isChinese ? 1 : 0] ?? key,
          /** @param {string} time */
          when: (time) =>
            new Date(time).toLocaleString(language, {
              month: "short",
              day: "numeric",
              hour: "numeric",
              minute: "2-digit",
            }),
        };
      }

      /** @param {{ letter: Listing["letters"][0] & { state?: string } }} props */
      function Tags({ letter }) {
        const { t, when } = useWords();
        return h(
          "span",
          { className: "tags" },
          h("span", { className: "tag" }, t(letter.kind)),
          letter.state && letter.state in WORDS && h("span", { className: "tag" }, t(letter.state)),
          letter.guest && h("span", { className: "tag warn", title: t("guestHint") }, t("guest")),
          letter.priority === "high" && h("span", { className: "tag warn" }, t("high")),
          h("small", null, when(letter.received_at)),
        );
      }

      /** @param {{ letter: Letter, onDone(news: string): void }} props */
      function Answer({ letter: { task_id, kind }, onDone }) {
        const { t } = useWords();
        const [message, setMessage] = useState(drafts.get(task_id) ?? "");
        const [{ isBusy, problem }, setProgress] = useState({ isBusy: false, problem: "" });

        /** With no state, it only marks the letter as read. @param {string} [state] */
        async function act(state) {
          setProgress({ isBusy: true, problem: "" });
          try {
            const replied = state ? await ask("reply", { task_id, message, state }) : undefined;
            // The answer has gone, so a failure now must not invite a second one.
            await ask("markRead", { task_id }).catch((error) => replied ?? Promise.reject(error));
            drafts.delete(task_id);
            onDone(replied ? (replied.queued_locally ? "kept" : "sent") : "");
          } catch (error) {
            setProgress({ isBusy: false, problem: /** @type {Error} */ (error).message });
          }
        }

        /** @param {string} label @param {string} [state] */
        const button = (label, state) =>
          h(
            "button",
            {
              type: "button",
              className: state === "completed" ? "button primary" : "button",
              disabled: isBusy || (state && !message.trim()),
              onClick: () => act(state),
            },
            t(label),
          );
        const isWork = kind === "task" || kind === "followup";
        return [
          (isWork || kind === "question") &&
            h("textarea", {
              key: "message",
              rows: 4,
              value: message,
              placeholder: t("answer"),
              "aria-label": t("answer"),
              onChange(/** @type {{ target: HTMLTextAreaElement }} */ { target }) {
                drafts.set(task_id, target.value);
                setMessage(target.value);
              },
            }),
          h(
            "div",
            { key: "actions", className: "tags" },
            ...(isWork
              ? [button("complete", "completed"), button("ask", "input-required"), button("fail", "failed")]
              : []),
            kind === "question" ? button("send", "completed") : kind !== "task" && button("markRead"),
          ),
          problem && h("p", { key: "problem", className: "problem", role: "alert" }, problem),
        ];
      }

      /** @param {{ id: string, onDone(news: string): void }} props */
      function OpenLetter({ id, onDone }) {
        const { t, when } = useWords();
        const { value: letter, problem } = useLoaded(() => ask("read", { task_id: id }), [id]);
        const back = h(
          "button",
          { type: "button", className: "button back", onClick: () => onDone("") },
          `← ${t("back")}`,
        );
        if (!letter) return h("article", { className: "letter" }, back, h("p", { className: "problem" }, problem));
        return h(
          "article",
          { className: "letter" },
          back,
          h("h3", null, letter.title || t("untitled")),
          h(Tags, { letter }),
          h(
            "small",
            null,
            `${t("from")} `,
            h("bdi", null, letter.from),
            ` · ${letter.task_id}`,
            letter.deadline && ` · ${t("due")} ${when(letter.deadline)}`,
          ),
          h("blockquote", { dir: "auto", tabIndex: 0 }, letter.body),
          h(Answer, { letter, onDone }),
        );
      }

      /** @param {{ wake: Status["wake"] }} props */
      function WakeSwitch({ wake: { isOn, isFixed, hasConversation, title, problem } }) {
        const { t } = useWords();
        const [failure, setFailure] = useState("");
        const whom = !hasConversation ? t("wakeNobody") : title ? `${t("wakeNamed")} “${title}”` : t("wakeLast");
        const onChange = () =>
          ask("wake", { isOn: !isOn })
            .then(
              () => "",
              (error) => error.message,
            )
            .then(setFailure)
            .then(refresh);
        return h(
          "footer",
          { className: "bar" },
          h(
            "label",
            null,
            h("input", { type: "checkbox", role: "switch", checked: isOn, disabled: isFixed, onChange }),
            t("wake"),
          ),
          h("small", null, isFixed && `${t("wakeFixed")} `, isOn ? whom : !isFixed && t("wakeOff")),
          (failure || problem) && h("small", { className: "problem" }, failure || problem),
        );
      }

      /** @param {{ status: Status }} props */
      function Letterbox({ status: { name, pending, newest, wake } }) {
        const { t } = useWords();
        const [after, setAfter] = useState("");
        const [{ chosen, news }, setView] = useState({ chosen: "", news: "" });
        const { value: page, problem } = useLoaded(() => ask("list", { after }), [after, pending, newest]);
        /** @type {Listing["letters"]} */
        const letters = page?.letters ?? [];

        /** @param {string} news */
        function onDone(news) {
          setView({ chosen: "", news });
          refresh();
        }

        /** @param {string} label @param {string | undefined} next */
        const turn = (label, next = "") =>
          h("button", { type: "button", className: "tab", onClick: () => setAfter(next) }, t(label));
        const rows = letters.map((letter) =>
          h(
            "button",
            {
              key: letter.task_id,
              type: "button",
              className: "row",
              "aria-current": letter.task_id === chosen,
              onClick: () => setView({ chosen: letter.task_id, news: "" }),
            },
            h("b", null, letter.title || t("untitled")),
            h("small", null, letter.from),
            h(Tags, { letter }),
          ),
        );
        const list = h(
          "div",
          { className: "list" },
          problem && h("p", { className: "problem" }, problem),
          after && turn("first", ""),
          rows,
          page && page.total > letters.length && turn("more", letters.at(-1)?.task_id),
        );
        const idle =
          pending > 0
            ? blank("", h("small", null, t("choose")))
            : blank(
                t("empty"),
                h("small", null, t("emptyHint")),
                h("code", null, `kizuna send ${/^[\p{L}\p{N}_-]+$/u.test(name) ? name : "NAME"} "Hello"`),
              );
        return [
          h("div", { key: "news", role: "status" }, news && h("p", { className: "bar" }, t(news))),
          h(
            "div",
            { key: "letters", className: "split" },
            pending > 0 && list,
            chosen ? h(OpenLetter, { key: chosen, id: chosen, onDone }) : idle,
          ),
          h(WakeSwitch, { key: "wake", wake }),
        ];
      }

      /** The hub's own pages, behind the hub's own login. @param {{ status: Status }} props */
      function Console({ status: { hub_url, hub_reachable } }) {
        const { t, language } = useWords();
        const isDark = useSyncExternalStore(onThemeChange, () => document.body.hasAttribute("data-ds-dark-theme"));
        // Once it is open it stays, with whatever is being typed in it, and itself shows when the hub is away.
        const [hasOpened, setHasOpened] = useState(false);
        useEffect(() => void (hub_reachable && setHasOpened(true)), [hub_reachable]);
        if (!hub_url || !(hub_reachable || hasOpened)) return blank(t("hubAway"));
        const url = `${hub_url}/admin?lang=${language}&theme=${isDark ? "dark" : "light"}`;
        const link = h("a", { href: url, target: "_blank", rel: "noreferrer" }, t("newTab"));
        // The hub lets no other page frame it.
        if (!/^http:\/\/(127\.0\.0\.1|localhost)(:|$)/.test(location.origin)) {
          return blank(t("unframed"), h("small", null, t("unframedHint")), link);
        }
        const sandbox = "allow-scripts allow-same-origin allow-forms allow-downloads allow-modals allow-popups";
        return [
          h("iframe", { key: "frame", src: url, title: t("console"), sandbox, allow: "clipboard-write" }),
          h(
            "footer",
            { key: "link", className: "bar" },
            h("small", null, hub_url),
            h("small", { className: "end" }, link),
          ),
        ];
      }

      /** @param {{ onClose?(): void }} props */
      function Page({ onClose }) {
        const { t, language } = useWords();
        const { status, problem } = useBox(OPEN_POLL_MS);
        const [tab, setTab] = useState("letterbox");
        // The console needs no box.
        const [lastStatus, setLastStatus] = useState(status);
        useEffect(() => void (status && setLastStatus(status)), [status]);
        const shown = tab === "console" ? lastStatus : status;
        const tabs = ["letterbox", "console"].map((name) =>
          h(
            "button",
            { key: name, type: "button", className: "tab", "aria-pressed": name === tab, onClick: () => setTab(name) },
            t(name),
          ),
        );
        const light = status?.hub_reachable ? "light end" : "light off end";
        return h(
          "section",
          { className: "kizuna", lang: language, "aria-label": "Kizuna" },
          h(
            "header",
            { className: "bar" },
            h("h2", null, "Kizuna"),
            h("nav", null, tabs),
            status &&
              h("small", { className: light }, `${status.name} · ${t(status.hub_reachable ? "connected" : "hubAway")}`),
            onClose &&
              h(
                "button",
                { type: "button", className: status ? "tab" : "tab end", "aria-label": t("close"), onClick: onClose },
                "✕",
              ),
          ),
          shown && h(tab === "console" ? Console : Letterbox, { status: shown }),
          problem &&
            !shown &&
            blank(
              t("noBox"),
              h("p", null, t("startBox")),
              h("code", null, "kizuna join NAME && kizuna --box"),
              h("small", null, problem),
            ),
        );
      }

      /** @param {{ wide: boolean }} props */
      function SidebarButton({ wide }) {
        const pending = useBox(CLOSED_POLL_MS).status?.pending;
        return h(
          "button",
          {
            type: "button",
            className: wide ? "kizuna-open" : "kizuna-open rail",
            title: "Kizuna",
            onClick: () => isOpen.set(true),
          },
          h(Icon, { size: wide ? 16 : 18 }),
          wide && "Kizuna",
          pending ? h("b", null, pending > 99 ? "99+" : pending) : null,
        );
      }

      /** @param {HTMLDialogElement | null} dialog */
      const showModal = (dialog) => dialog?.showModal();

      function Dialog() {
        const onClose = () => isOpen.set(false);
        const props = { className: "kizuna-dialog", "aria-label": "Kizuna", closedby: "any", ref: showModal, onClose };
        return isOpen.use() && h("dialog", props, h(Page, { onClose }));
      }

      /** @param {{ name: string, [option: string]: unknown }} options @param {Parameters<PageContext["slots"]["register"]>[1]} component */
      const fill = (options, component) => ctx.slots.inject(options.name, () => ctx.slots.register(options, component));

      ctx.effect(() => {
        const style = document.head.appendChild(Object.assign(document.createElement("style"), { textContent: STYLE }));
        return () => style.remove();
      });
      // A slot that this DSH lacks is never filled. From 0.1.5 the panel is a page, and before that a dialog.
      fill({ name: "main", key: "kizuna" }, () => h(Page));
      ctx.slots.inject("sidebar.panellist", () => {
        hasOwnPage.set(true);
        return ctx.slots.register({ name: "sidebar.panellist", id: "kizuna", order: 20, label: () => "Kizuna" }, Icon);
      });
      fill({ name: "sidebar.footer.action", id: "kizuna" }, (props) => !hasOwnPage.use() && h(SidebarButton, props));
      fill({ name: "shell.overlay", id: "kizuna" }, Dialog);
    }

    return { inject: ["slots", "locale", "connection"], apply };
  },
});
