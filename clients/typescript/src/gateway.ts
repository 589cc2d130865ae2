// Sends the protocol's requests. Each may be sent twice, so all are tried again.
import { GatewayError } from "./errors.js";
import { shared } from "./shared.js";

/** How to reach the gateway. */
export interface Settings {
  /** By default LASTHOP_GATEWAY_URL, or http://127.0.0.1:8766. */
  url?: string;
  /** By default LASTHOP_CLIENT_TOKEN. */
  token?: string;
  /** For how many seconds a gateway that is away is tried again. By default 10. */
  patience?: number;
}

/** The gate may keep a write waiting for another for 20 s, and then for the store. */
const ANSWER_WITHIN_MS = 60_000;
// Kept from now, since an application may put Lasthop's own `fetch` in its place.
export const plainFetch = globalThis.fetch;

/** Optional. Without it, the environment's variables and the defaults apply. */
export function init(settings: Settings): void {
  shared.settings = settings;
}

export function gatewayUrl(): string {
  return (shared.settings.url || process.env.LASTHOP_GATEWAY_URL || "http://127.0.0.1:8766").replace(/\/+$/, "");
}

export function clientToken(): string {
  const token = shared.settings.token || process.env.LASTHOP_CLIENT_TOKEN?.trim();
  if (!token) throw new GatewayError("Set LASTHOP_CLIENT_TOKEN to the token that `lasthop gateway` uses.", 401);
  return token;
}

/** `urls` are tried in turns. Throws a `TypeError` at once if `body` is not data. */
export async function post<Answer>(urls: string[], path: string, token: string, body: object): Promise<Answer> {
  const text = asJson(body);
  const giveUpAt = performance.now() + (shared.settings.patience ?? 10) * 1000;
  for (let tries = 0; ; tries++) {
    try {
      return await postOnce<Answer>(`${urls[tries % urls.length]}${path}`, token, text, ANSWER_WITHIN_MS);
    } catch (error) {
      const isOver = tries >= urls.length - 1 && performance.now() > giveUpAt;
      if (!(error instanceof GatewayError && error.isPassing) || isOver) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, Math.min(25 * 2 ** tries, 500)));
  }
}

export async function postOnce<Answer>(url: string, token: string, body: string, withinMs: number): Promise<Answer> {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  let response: Response, text: string;
  try {
    response = await plainFetch(url, { method: "POST", headers, body, signal: AbortSignal.timeout(withinMs) });
    text = await response.text();
  } catch (cause) {
    const message = `Cannot reach the Lasthop gateway at ${new URL(url).origin}. Is \`lasthop gateway\` running?`;
    throw new GatewayError(message, undefined, undefined, { cause });
  }
  const answer = response.headers.get("content-type")?.includes("json") ? (JSON.parse(text) as object) : undefined;
  if (response.ok && answer) return answer as Answer;
  const { code, message } = (answer ?? {}) as { code?: string; message?: string };
  throw new GatewayError(
    message ?? `${new URL(url).origin} is no Lasthop gateway: HTTP ${response.status}`,
    response.status,
    code,
  );
}

/** Plain `JSON.stringify` would make all maps and sets look alike, and so two writes one. */
export function asJson(body: object): string {
  return JSON.stringify(body, (_, value: unknown) => {
    if (typeof value === "string") return value.toWellFormed();
    if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
    return value instanceof Map || value instanceof Set ? [...(value as Iterable<unknown>)] : value;
  });
}
