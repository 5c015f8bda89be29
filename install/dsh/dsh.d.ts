// The part of DSH that the plugin uses. What is optional exists only in some versions or profiles.

export type Dispose = () => unknown;

export interface Message {
  id: string;
  role: "user";
  content: { type: "text"; text: string }[];
  source: { kind: string; plugin?: string; form?: "notice"; summary?: string };
}

export interface Agent {
  id: string;
  session: { header: { version: number } };
  whenIdle(): Promise<void>;
  followup(message: Message): void;
  steer(message: Message): void;
  inject(message: Message): void;
}

export interface Execution {
  name: string;
  agent?: Agent;
  signal: AbortSignal;
}

export interface Tool {
  name: string;
  description: string;
  parameters: object;
  output: { schema: object; render(args: unknown, value: unknown): Message["content"] };
  isConcurrencySafe(): boolean;
  execute(args: Record<string, unknown>, execution: Execution): Promise<object>;
}

export type Answer = { ok: true; value: unknown };

export interface Services {
  /** Up to 0.1.0. */
  apiProxy: { sessions: { models(request: { rpcId: string; payload: { sessionId: string } }): Promise<unknown> } };
  /** Later. */
  sessionController: { resolveAgent(id: string): Promise<{ agent?: Agent }> };
  sessionTitle: { get(session: Agent["session"]): { title: string } | undefined };
  workspaceRegistry: { archivedSessionIds?: readonly string[] };
}

export interface Events {
  "tools/result": (
    execution: Execution,
    result: { isError: boolean; value?: { task_id?: string; next_offset?: number } },
  ) => void;
  "agent/inbox/claimed": (event: { agent: Agent; message: Message }) => void;
  "agent/turn-stopping": (event: { agent: Agent; signal: AbortSignal }) => Promise<void>;
}

export interface HostContext {
  tools: { register(tool: Tool): Dispose };
  agents: { roots(): Agent[]; get(id: string): Agent | undefined };
  connection: {
    rpc: {
      handle(
        channel: string,
        handler: (endpoint: string, payload: unknown, signal: AbortSignal) => Promise<Answer>,
        options: { authority: "loopback" },
      ): Dispose;
    };
    fetch?: {
      register(route: {
        path: string;
        methods: string[];
        requestBody: "buffered";
        fetch(request: Request): Promise<Response>;
      }): Dispose;
    };
  };
  get<Name extends keyof Services>(name: Name): Services[Name] | undefined;
  on<Name extends keyof Events>(name: Name, listener: Events[Name]): Dispose;
  inject(services: string[], use: (ctx: HostContext) => void): unknown;
  effect(start: () => Dispose): unknown;
}

/** DSH lends the page its own React. */
export interface React {
  // biome-ignore lint/suspicious/noExplicitAny: each component has its own properties.
  createElement(type: string | ((props: any) => unknown), props?: object | null, ...children: unknown[]): unknown;
  useState<T>(first: T): [T, (next: T) => void];
  useEffect(effect: () => undefined | Dispose, dependencies: unknown[]): void;
  useSyncExternalStore<T>(subscribe: (changed: () => void) => Dispose, read: () => T): T;
}

export interface PageContext {
  slots: {
    inject(slot: string, fill: () => Dispose): unknown;
    // biome-ignore lint/suspicious/noExplicitAny: each slot has its own properties.
    register(options: object, component: (props: any) => unknown): Dispose;
  };
  locale: { getSnapshot(): { active: string }; subscribe(changed: () => void): Dispose };
  connection: { rpc: { call(channel: string, endpoint: string, payload: unknown): Promise<Answer> } };
  effect(start: () => Dispose): unknown;
}

declare global {
  interface JSON {
    rawJSON(text: string): object;
  }
  interface Window {
    __ModuleLoader__: { load(module: { id: string; factory(require: (name: "react") => React): object }): void };
  }
}
