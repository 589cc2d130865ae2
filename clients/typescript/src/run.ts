import { OpenRun } from "./open-run.js";
import type { RunOptions, Verdict } from "./protocol.js";
import { shared } from "./shared.js";

/** One attempt at a task. */
export interface Run {
  readonly id: string;
  /** Aborts at a halt, a Stop or the deadline, and at the run's end. For your own long reads; not for writes. */
  readonly signal: AbortSignal;
  /** Set once the run has ended, if the gateway could be reached. */
  readonly verdict?: Verdict;
  /** Says that you have handled the last failed request, so that a clean end is `finished`. */
  finish(): void;
  /** Says that the run waits for a person. */
  pause(reason?: string): void;
  /** Cuts the model request under way. Later calls, and the run, throw a `Halt`. */
  cancel(by?: string): void;
}

/** The innermost open run, if there is one. */
export function currentRun(): Run | undefined {
  const run = shared.place.getStore()?.run;
  return run?.isOpen ? run : undefined;
}

/**
 * Runs `work` as one attempt at a task, and gives its result.
 *
 * It throws `Halt` if a guard has stopped the run, and `RunStopped` if an SDK has hidden a failure.
 */
export async function run<Result>(
  agent: string,
  options: RunOptions,
  work: (run: Run) => Result,
): Promise<Awaited<Result>> {
  const open = await OpenRun.open(agent, options);
  let result: Awaited<Result>;
  try {
    result = await inside(open, async (): Promise<Awaited<Result>> => {
      const given = await work(open);
      if (isStillStreaming(given)) throw new TypeError("For a run around a stream, use lasthop.stream().");
      // `streamText` returns before its work is done. Its result can still be read afterwards.
      await (given as { consumeStream?: () => unknown } | null | undefined)?.consumeStream?.();
      return given;
    });
  } catch (error) {
    throw await open.end({ error });
  }
  const stopped = await open.end({});
  if (stopped instanceof Error) throw stopped;
  return result;
}

function isStillStreaming(given: unknown): boolean {
  return (
    given instanceof ReadableStream ||
    (given instanceof Response && /event-stream/.test(given.headers.get("content-type") ?? ""))
  );
}

export function inside<Result>(open: OpenRun, work: () => Result): Result {
  return shared.place.run({ run: open, call: shared.place.getStore()?.call }, work);
}
