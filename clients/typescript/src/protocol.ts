// What the gateway takes and gives. Its /openapi.json is the whole description.

/** What one task may use, over all its attempts and children. */
export interface Budget {
  tokens?: number;
  costUsd?: number;
  modelCalls?: number;
  toolCalls?: number;
  retries?: number;
  depth?: number;
  children?: number;
}

/** Which tools a task may call, how often, and in which order. */
export interface Policy {
  allow?: string[];
  atMost?: Record<string, number>;
  after?: Record<string, string | string[]>;
  depth?: number;
  repeats?: number;
  require?: string[];
}

/** Those of Python's `lasthop.run`. Times are in seconds. */
export interface RunOptions {
  session?: string | number;
  /** A retry is another run with the same agent, session and task. */
  task?: string | number;
  /** For so long after a stop, a new task of the session is served the stopped one's writes. */
  carryOver?: number;
  deadline?: number;
  budget?: Budget;
  policy?: Policy;
  tags?: Record<string, unknown>;
  /** A run's id. Inside a run, and without `task`, that run is the parent. */
  parent?: string;
  tape?: boolean;
  resume?: boolean;
  generationRetries?: number;
  queuedAt?: number;
  contextLimit?: number;
}

/** One write of the task. */
export interface SideEffect {
  id: string;
  tool: string;
  status: "done" | "failed" | "in_flight" | "in_doubt" | "refused";
}

/** As `lasthop why --json` prints it. While the store is away, it has only `run_id` and the state `unknown`. */
export interface Verdict {
  run_id: string;
  state: "finished" | "stopped" | "cancelled" | "paused" | "lost" | "running" | "unknown";
  cause?: string | null;
  retry_safety?: "safe" | "resumes" | "may_duplicate" | "needs_decision" | "unknown";
  side_effects?: SideEffect[];
  [more: string]: unknown;
}

export interface OpenedRun {
  run_id: string;
  token: string;
  lease_s: number;
  url: string;
  upstreams: Record<string, string>;
}

export interface SentError {
  type: string;
  message: string;
  applied?: boolean;
  code?: string;
  retry_after_s?: number;
  of_model?: boolean;
  location?: string;
}

export type Outcome = ({ result: unknown } | { error: SentError }) & { applied?: false };

export type Instruction =
  | { action: "run"; id: string; idempotency_key?: string }
  | { action: "serve"; result: unknown; error?: Partial<SentError> }
  | { action: "reconcile"; id: string; idempotency_key: string; tool: string; arguments: Record<string, unknown> }
  | { action: "ask_again" }
  | { action: "halt"; cause: string; message: string };

export type Pulse = { stop: false } | { stop: true; cause: string; message: string };

export interface RunEnd {
  error?: SentError;
  cancelled_by?: string;
  disconnected?: boolean;
  paused?: string;
  handled?: boolean;
}

export function inSnakeCase(options: object): Record<string, unknown> {
  const named = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(options).map(([name, value]) => [named(name), value]));
}
