import type { SentError, Verdict } from "./protocol.js";

/** The run did not finish, although its code raised nothing. `code` is the cause that `lasthop why` shows. */
export class RunStopped extends Error {
  override name = "RunStopped";
  /** Set once the run has ended, if the gateway could be reached. */
  verdict?: Verdict;

  constructor(
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** A guard has stopped the run. Its later calls and its end raise this again. */
export class Halt extends RunStopped {
  override name = "Halt";
}

/** A tool's failure. For a write, `applied` says whether it happened; without it, that is in doubt. */
export class ToolError extends Error {
  override name = "ToolError";
  readonly applied?: boolean;
  readonly retryAfter?: number;

  constructor(
    readonly code: string,
    message: string,
    options: ErrorOptions & { applied?: boolean; retryAfter?: number } = {},
  ) {
    super(message, options);
    this.applied = options.applied;
    this.retryAfter = options.retryAfter;
  }
}

/** What `reconcile` returns if the write did not happen. */
export const NOT_APPLIED: unique symbol = Symbol.for("lasthop.NOT_APPLIED");

/** The gateway has refused a request, or, without a `status`, could not be reached. */
export class GatewayError extends Error {
  override name = "GatewayError";

  constructor(
    message: string,
    readonly status?: number,
    readonly code?: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  get isPassing(): boolean {
    return this.status === undefined || this.status >= 500;
  }
}

// By name, since a bundler may give an application several copies of this package.
export const isHalt = (error: unknown): error is Halt => error instanceof Error && error.name === "Halt";
const isToolError = (error: Error): error is ToolError => error.name === "ToolError" && "applied" in error;

export function described(error: unknown): SentError {
  if (!(error instanceof Error)) return { type: "Error", message: messageOf(error) };
  const type = error.name === "Error" ? error.constructor.name : error.name;
  const sent = { type, message: messageOf(error), location: locationOf(error) };
  if (isToolError(error)) return { ...sent, code: error.code, applied: error.applied, retry_after_s: error.retryAfter };
  return { ...sent, code: isHalt(error) ? error.code : passingCodeOf(error) };
}

/** For a tool's `retries`. */
function passingCodeOf(error: Error): string | undefined {
  const marks = chainOf(error)
    .map((link) => `${link.name} ${String((link as { code?: unknown }).code)}`)
    .join(" ");
  if (/TimeoutError|ETIMEDOUT|UND_ERR_\w+_TIMEOUT/.test(marks)) return "timeout";
  return /ECONNREFUSED|ECONNRESET|EAI_AGAIN|EPIPE|UND_ERR_SOCKET/.test(marks) ? "unavailable" : undefined;
}

/** The error, and those that it was raised from. */
export function chainOf(error: unknown): Error[] {
  const chain: Error[] = [];
  for (let link = error; link instanceof Error && !chain.includes(link); link = link.cause) chain.push(link);
  return chain;
}

function messageOf(error: unknown): string {
  const message = (error as { message?: unknown } | null | undefined)?.message ?? error;
  return typeof message === "string" ? message.slice(0, 10_000) : "";
}

function locationOf(error: Error): string | undefined {
  const own = error.stack
    ?.split("\n")
    .find((line) => /^\s+at .*:\d+:\d+\)?$/.test(line) && !/node_modules|node:/.test(line));
  return own?.match(/([^/\\(\s]+:\d+):\d+\)?$/)?.[1];
}
