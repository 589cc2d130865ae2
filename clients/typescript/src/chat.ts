import { createHash } from "node:crypto";
import { clientToken, gatewayUrl, post } from "./gateway.js";
import { inSnakeCase } from "./protocol.js";

interface Message {
  id?: string;
  role: string;
  parts?: readonly object[];
}

/** The body that `useChat` posts, with all messages or only the last. */
export interface ChatRequest {
  id: string;
  messages?: readonly Message[];
  message?: Message;
}

/**
 * A run's options for this request. Check first that the chat is the caller's.
 *
 * `regenerate()` is the same task, and an edited message another. A message typed again is served the writes of a task
 * that has stopped within the hour.
 */
export function chat(request: ChatRequest): { session: string; task: string; carryOver: number } {
  const asked = (request.messages ?? [request.message]).findLast((message) => message?.role === "user");
  if (!request.id || !asked?.id) {
    throw new TypeError("lasthop.chat() takes the body of a useChat request: an id, and a user's message with an id.");
  }
  // Only what was said: a message that has been stored and loaded may have other fields, in another order.
  const said = asked.parts?.map((part: { text?: unknown; url?: unknown }) => part.text ?? part.url).filter(Boolean);
  const digest = createHash("sha256")
    .update(JSON.stringify(said ?? []))
    .digest("hex");
  return { session: request.id, task: `${asked.id}:${digest.slice(0, 12)}`, carryOver: 3600 };
}

export interface ViewerOptions {
  /** In seconds. By default 12 hours. */
  expiresIn?: number;
  mayDecide?: boolean;
  operator?: boolean;
}

/** For `<lasthop-notice>`. It opens this session's notices, so check first that the session is the caller's. */
export async function viewerToken(session: string | number, options: ViewerOptions = {}): Promise<string> {
  const path = `/v1/sessions/${encodeURIComponent(session)}/viewer-token`;
  return (await post<{ token: string }>([gatewayUrl()], path, clientToken(), inSnakeCase(options))).token;
}
