import { RunStopped } from "./errors.js";
import { OpenRun } from "./open-run.js";
import type { RunOptions } from "./protocol.js";
import { inside, type Run } from "./run.js";

type Making<Stream> = (run: Run) => Stream | PromiseLike<Stream>;
type Readable<Item> = ReadableStream<Item> & AsyncIterable<Item>;

/** A stream that nobody has read would otherwise keep its lease for ever. */
const dropped = new FinalizationRegistry<OpenRun>((open) => void open.end({ disconnected: true }));

/**
 * A run that lasts until the stream, or the body of the response, has been read.
 *
 * If the reader goes away, a write under way ends and no other begins. If the run stops, the stream ends in an error.
 */
export function stream(agent: string, options: RunOptions, make: Making<Response>): Promise<Response>;
export function stream<Item>(
  agent: string,
  options: RunOptions,
  make: Making<ReadableStream<Item> | AsyncIterable<Item>>,
): Promise<Readable<Item>>;
export async function stream(agent: string, options: RunOptions, make: Making<unknown>): Promise<unknown> {
  const open = await OpenRun.open(agent, options);
  try {
    const made = await inside(open, () => make(open));
    // Not `instanceof`: server frameworks replace the global class.
    if (!isResponse(made)) return watched(open, itemsOf(made));
    const isForUseChat = made.headers.has("x-vercel-ai-ui-message-stream");
    const body = watched(open, itemsOf(made.body ?? new Blob([]).stream()), isForUseChat ? asErrorPart : undefined);
    return new Response(body as ReadableStream<Uint8Array>, made);
  } catch (error) {
    throw await open.end({ error });
  }
}

function isResponse(made: unknown): made is Response {
  return typeof made === "object" && made !== null && "headers" in made && "body" in made && "status" in made;
}

interface Items {
  next(): Promise<{ done?: boolean; value?: unknown }>;
  cancel(reason: unknown): Promise<unknown>;
}

function itemsOf(made: unknown): Items {
  if (made instanceof ReadableStream) {
    const reader = made.getReader();
    return { next: () => reader.read(), cancel: (reason) => reader.cancel(reason) };
  }
  const items = (made as Partial<AsyncIterable<unknown>> | null | undefined)?.[Symbol.asyncIterator]?.();
  if (items) return { next: () => items.next(), cancel: async () => items.return?.() };
  throw new TypeError("lasthop.stream() takes a Response or a stream, such as result.toUIMessageStreamResponse().");
}

function watched(open: OpenRun, items: Items, asLastItem?: (stopped: RunStopped) => unknown): ReadableStream {
  let isCancelled = false;
  const outgoing = new ReadableStream(
    {
      async pull(controller) {
        let failure: unknown;
        try {
          const { done, value } = await inside(open, () => items.next());
          if (isCancelled) return;
          if (!done) return controller.enqueue(value);
          failure = await open.end({});
        } catch (error) {
          failure = await open.end({ error });
        }
        if (isCancelled) return;
        if (asLastItem && failure instanceof RunStopped) controller.enqueue(asLastItem(failure));
        else if (failure !== undefined) return controller.error(failure);
        controller.close();
      },
      async cancel(reason) {
        isCancelled = true;
        await open.end({ disconnected: true });
        // Not awaited: a generator answers only when its current step has ended.
        inside(open, () => items.cancel(reason)).catch(() => {});
      },
    },
    { highWaterMark: 0 },
  );
  dropped.register(outgoing, open);
  return outgoing;
}

/** A broken connection could lose the parts before it. Only the cause is sent, since the end user reads this. */
function asErrorPart(stopped: RunStopped): Uint8Array {
  const part = {
    type: "error",
    errorText: `The agent stopped before it had finished. If you ask for help, give this code: ${stopped.code}.`,
  };
  return new TextEncoder().encode(`data: ${JSON.stringify(part)}\n\n`);
}
