import { randomUUID } from "node:crypto";
import { asAbort } from "./ai-sdk.js";
import { finalValueOf, GuardedCall } from "./guarded-call.js";
import { inSnakeCase } from "./protocol.js";
import { shared } from "./shared.js";

/** What `reconcile` gets: the write that may or may not have happened. */
export interface DoubtfulCall<Arguments> {
  /** As JSON. Those of an earlier call have their secrets redacted. */
  arguments: Arguments;
  idempotencyKey: string;
}

/** Those of Python's `lasthop.tool`. */
export interface ToolOptions<Arguments> {
  /** `write` if it changes anything in the outside world. If a function throws, the call is a write. */
  effect: "read" | "write" | ((args: Arguments) => "read" | "write");
  /** What one call does, for the end user: "Draft bill for {vendor}". */
  summary?: string | ((args: Arguments) => string);
  /** Calls with equal keys are the same write. By default all arguments count. */
  key?: (args: Arguments) => unknown;
  /** Asked whether a write in doubt happened. Gives its result, `NOT_APPLIED`, or nothing if it cannot tell. */
  reconcile?: (call: DoubtfulCall<Arguments>) => unknown;
  /** The outside system deduplicates by `idempotencyKey()`, so a write in doubt may be sent again. */
  acceptsKey?: boolean;
  /** The same call may rightly be made several times in one task. */
  repeatable?: boolean;
  /** Whether an error, or a result that is a failure, proves that nothing was written. */
  notApplied?: (failure: unknown) => boolean;
  /** Whose further writes are blocked while a call is in doubt. By default the task's. */
  scope?: "task" | "session";
  /** `raise` throws a `ToolError` where a failure would be returned to the model. */
  onFailure?: "return" | "raise";
  /** False takes a result that looks like an error as data. */
  detectErrors?: boolean;
  /** How often to run it again after a passing failure, where that is safe. */
  retries?: number;
  /** The tool waits by making the same call again, so that is not reported as a loop. */
  polls?: boolean;
}

export interface Declaration {
  sent: { name: string };
  options: ToolOptions<never>;
}

export interface Call {
  args: unknown;
  /** Further arguments, from a caller that is no SDK. */
  more?: unknown[];
  modelCallId?: string;
  /** That of the SDK's whole loop. */
  signal?: AbortSignal;
  body: () => unknown;
}

type Final<Result> = Result extends AsyncIterable<infer Item> ? Item : Awaited<Result>;

/**
 * Guards a tool's function. `name` is the one that the model knows.
 *
 * What is served in place of a call is its result as JSON, or a failure with advice for the model.
 */
export function tool<Arguments, Rest extends unknown[], Result>(
  name: string,
  options: ToolOptions<NoInfer<Arguments>>,
  execute: (args: Arguments, ...rest: Rest) => Result,
): (args: Arguments, ...rest: Rest) => Promise<Final<Result>> {
  const declaration = declare(name, options);
  return (args, ...rest) => {
    const context = contextIn(rest);
    // An SDK's own objects are no arguments: they differ in each attempt.
    const more = context.modelCallId ? [] : rest.filter((each) => !isAnInstance(each));
    const call = { args, more, ...context, body: () => execute(args, ...rest) };
    return guard(declaration, call) as Promise<Final<Result>>;
  };
}

/** What the AI SDK passes after the arguments, and the Agents SDK after its context. */
export function contextIn(rest: unknown[]): Pick<Call, "modelCallId" | "signal"> {
  const [ai, agents] = rest as [
    { toolCallId?: string; abortSignal?: AbortSignal }?,
    { toolCall?: { callId?: string }; signal?: AbortSignal }?,
  ];
  return { modelCallId: ai?.toolCallId ?? agents?.toolCall?.callId, signal: ai?.abortSignal ?? agents?.signal };
}

function isAnInstance(value: unknown): boolean {
  const isData = Array.isArray(value) || value instanceof Map || value instanceof Set || value instanceof Date;
  return (
    typeof value === "object" &&
    value !== null &&
    !isData &&
    ![Object.prototype, null].includes(Object.getPrototypeOf(value) as object)
  );
}

/** Inside a write: a key to send to the outside system. It is the same in every attempt at this write. */
export function idempotencyKey(): string {
  const place = shared.place.getStore();
  if (place && !place.call?.idempotencyKey)
    throw new Error('idempotencyKey() works only inside a tool with effect: "write".');
  return place?.call?.idempotencyKey ?? randomUUID();
}

export function declare(name: string, options: ToolOptions<never>): Declaration {
  const { effect, summary, reconcile } = options;
  if (typeof effect !== "function" && effect !== "read" && effect !== "write") {
    throw new TypeError(`Say what ${name} does: effect: "read" or effect: "write".`);
  }
  const sent = {
    ...inSnakeCase({ ...options, key: undefined, notApplied: undefined }),
    name,
    effect: effect === "read" ? "read" : "write",
    summary: typeof summary === "string" ? summary : undefined,
    reconcile: reconcile !== undefined,
  };
  const declaration = { sent, options };
  const run = shared.place.getStore()?.run;
  (run?.isOpen ? run.tools : shared.tools).set(name, declaration);
  return declaration;
}

export async function guard(declaration: Declaration, call: Call): Promise<unknown> {
  const place = shared.place.getStore();
  const effect = effectOf(declaration.options, call.args);
  if (!place) {
    if (effect === "write")
      console.warn(`lasthop: The write ${declaration.sent.name} was called outside any run, so it is not recorded.`);
    return finalValueOf(call.body);
  }
  if (place.run.refusal) throw place.run.refusal;
  const guarded = new GuardedCall(place, declaration, call, effect).carryOut();
  if (effect === "write") place.run.writes.add(guarded);
  return guarded.finally(() => {
    place.run.writes.delete(guarded);
    // The Agents SDK ends a stream without a word then.
    if (call.signal?.aborted) place.run.hidden ??= { error: asAbort(call.signal.reason) };
  });
}

function effectOf({ effect }: ToolOptions<never>, args: unknown): "read" | "write" {
  try {
    return (typeof effect === "function" ? effect(args as never) : effect) === "read" ? "read" : "write";
  } catch {
    return "write";
  }
}
