// The parts of the hub's replies that the pages read. schemas/openapi.json has them whole.

type Time = string;
type Child = Node | string | number | false | null | undefined | Child[];
type Tone = "good" | "warn" | "bad" | "busy" | "plain";
type Page<T> = { items: T[]; total: number; limit: number; offset: number };
type Query = Record<string, string | number | null | undefined>;
type Route = { page: string; id: string; query: Record<string, string> };

interface Hub {
  hub_id: string;
  version: string;
  public_url: string;
  store: string;
  self_register: boolean;
  public_install: boolean;
}

interface Agent {
  agent_id: string;
  name: string;
  capabilities: string;
  capability_tags: string[];
  webhook_url: string;
  enabled: boolean;
  status: string;
  activation: string;
  mode: string;
  guest: boolean;
  backlog: number;
  wakes_spent: boolean;
  last_seen_at: Time | null;
  created_at: Time;
  agent_card: object | null;
  a2a_url?: string;
  private: {
    home_id: string | null;
    accept_from: string[];
    blocked: string[];
    unread: number;
    open: number;
    revoked: boolean;
  };
}

interface Attempt {
  n: number;
  attempted_at: Time;
  outcome: string;
  http_status: number | null;
  latency_ms: number | null;
  detail: string | null;
}

interface Letter {
  task_id: string;
  kind: string;
  summary: string | null;
  from: string;
  from_name: string;
  to: string;
  to_name: string;
  priority: string;
  status: string;
  state: string | null;
  attempt_count: number;
  /** Not given in lists. */
  erased?: boolean;
  retried_as: string | null;
  created_at: Time;
}

interface ListedLetter extends Letter {
  last_attempt: Attempt | null;
  retry_at: Time | null;
}

type Letters = { items: ListedLetter[]; next: number | null };

interface WrittenLetter extends Letter {
  text: string | null;
  format: string | null;
  guest: boolean;
  to_status: string;
  deadline: string | null;
  attempts: Attempt[];
  next_action_at: Time | null;
  dequeued_at: Time | null;
  read_at: Time | null;
  reply_to: string | null;
  log_id: string | null;
}

interface WrittenReport {
  state: string;
  message: string | null;
  text: string | null;
  reported_by: string;
  reported_at: Time;
  relayed_to: string | null;
  late: boolean;
  erased: boolean;
}

interface Conversation {
  task: WrittenLetter;
  turns: { letter?: WrittenLetter; report?: WrittenReport }[];
  total: number;
  retry_ladder_s: number[];
}

interface AuditRecord {
  log_id: string;
  task_id: string | null;
  from: string;
  to: string | null;
  enqueued_at: Time | null;
  dequeued_at: Time;
  outcome: string;
  attempt_count: number;
  attempts: Attempt[];
  content_digest: string | null;
  note: string | null;
  is_demo: boolean;
  type: string;
  seq: number;
  hash: string;
}

interface Verdict {
  ok: boolean;
  records: number;
  head_seq: number;
  head_hash: string;
  problem: string | null;
  damaged_letters: string[];
}

interface Overview {
  agents: { total: number; online: number; offline: number; unknown: number };
  queue: { depth: number; retrying: number; delivering: number };
  today: { delivered: number; failed: number };
  audit: { demo_records: number };
  recent_audit: AuditRecord[];
}

type Period = { from: Time; delivered: number; failed: number; median_ms: number | null; p95_ms: number | null };
type Activity = { period_s: number; periods: Period[] };
type Invite = { invite_id: string; uses_left: number; created_at: Time; expires_at: Time; for: string | null };
type Home = { home_id: string; invite_id: string; created_at: Time; revoked: boolean; agents: number };
type Settings = Record<string, number | boolean | string | number[] | string[]>;

interface Exchange {
  agent_id: string;
  name: string;
  url: string;
  open: boolean;
  language: string | null;
  entries: number;
  offered: number;
  wants: number;
  to_decide: number;
  keys_asking: number;
}

type Label = { id: string; topic: string; tags: string[] };
type LogLine = { at: Time; event: string; actor: string; detail: string };

interface Trade {
  trade_id: string;
  role: string;
  partner: string;
  status: string;
  reason?: string;
  gives: Label[];
  gets: Label[];
  created_at: Time;
}

interface VisitorKey {
  key_id: string;
  name: string;
  url: string | null;
  permissions: string;
  revoked?: true;
  asking?: true;
}
