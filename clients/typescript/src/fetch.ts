import { asAbort } from "./ai-sdk.js";
import { described, type Halt } from "./errors.js";
import { gatewayUrl, plainFetch } from "./gateway.js";
import type { LatestRequest, OpenRun } from "./open-run.js";
import { shared } from "./shared.js";

/** For any SDK's `fetch` option. Inside a run it sends each request through the gateway; outside it is plain `fetch`. */
export const fetch: typeof globalThis.fetch = async (input, init) => {
  const place = shared.place.getStore();
  if (!place) return plainFetch(input, init);
  const { run, call } = place;
  const request = new Request(input, init);
  const url = throughTheGateway(run, request.url);
  if (!url) {
    const known = Object.values(run.opened.upstreams).join(", ");
    const { origin, pathname } = new URL(request.url);
    const message = `${origin}${pathname} is below none of the gateway's upstreams (${known}). Add it with --upstream.`;
    [run.latestRequest, run.hidden] = [undefined, { error: new TypeError(message) }];
    return refusal("no_such_upstream", message);
  }
  await run.declare().catch((error) => run.halted("ledger_unavailable", described(error).message, error));
  if (run.refusal) return halting(run.refusal);

  const given = init?.signal ?? (input instanceof Request ? input.signal : undefined);
  const headers = new Headers(request.headers);
  headers.set("lasthop-run", run.opened.token);
  if (call) headers.set("lasthop-call", call.id);
  const latest = run.requestBegins();
  try {
    const body = request.body && (await request.arrayBuffer());
    const signal = given ? AbortSignal.any([given, run.signal]) : run.signal;
    const response = await plainFetch(url, { method: request.method, headers, body, signal });
    latest.status = response.status;
    const cause = response.headers.get("lasthop-halt");
    if (!cause) return noticingABreak(response, latest);
    const { error } = (await response.json()) as { error: { message: string } };
    return halting(run.halted(cause, error.message));
  } catch (error) {
    if (run.halt) return halting(run.halt);
    latest.error = given?.aborted ? asAbort(given.reason) : error;
    throw error;
  }
};

function throughTheGateway(run: OpenRun, url: string): string | undefined {
  const own = [gatewayUrl(), run.opened.url].find((gateway) => url.startsWith(`${gateway}/`));
  if (own && /^\/(upstreams|runs)\//.test(url.slice(own.length))) return run.opened.url + url.slice(own.length);
  const upstreams = Object.entries(run.opened.upstreams).map(([name, base]) => ({
    name,
    base: new URL(base).href.replace(/\/$/, ""),
  }));
  const [found] = upstreams
    .filter(({ base }) => url.startsWith(base) && /^([/?]|$)/.test(url.slice(base.length)))
    .sort((one, other) => other.base.length - one.base.length);
  return found && `${run.opened.url}/upstreams/${found.name}${url.slice(found.base.length)}`;
}

/** If the gateway dies in the middle of a reply, only the client knows. */
function noticingABreak(response: Response, latest: LatestRequest): Response {
  const reader = response.body?.getReader();
  if (!reader) return response;
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const read = await reader.read().catch((error: unknown) => {
        latest.error = error;
        throw error;
      });
      if (read.done) controller.close();
      else controller.enqueue(read.value as Uint8Array);
    },
    cancel: (reason) => reader.cancel(reason),
  });
  return new Response(body, response);
}

const halting = (halt: Halt) => refusal(halt.code, halt.message);

/** As a response, since SDKs retry a `fetch` that throws. */
function refusal(code: string, message: string): Response {
  return Response.json(
    { type: "error", error: { type: "invalid_request_error", code, message, param: null } },
    { status: 400 },
  );
}
