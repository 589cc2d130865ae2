import { createHash } from "node:crypto";
import { clientToken, gatewayUrl, post } from "./gateway.js";
import { inSnakeCase } from "./protocol.js";

interface Part {
  type?: string;
  state?: string;
  text?: unknown;
  url?: unknown;
}

interface Message {
  id?: string;
  role: string;
  parts?: readonly Part[];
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
  const asked = firstAsked(request.messages ?? (request.message ? [request.message] : []));
  if (!request.id || !asked?.id) {
    throw new TypeError("lasthop.chat() takes the body of a useChat request: an id, and a user's message with an id.");
  }
  return { session: request.id, task: `${asked.id}:${digestOf(asked)}`, carryOver: 3600 };
}

/** The last user message; or the one before it with the same words, if the answer to that broke off after a tool call. */
function firstAsked(messages: readonly Message[]): Message | undefined {
  let at = messages.findLastIndex((message) => message.role === "user");
  for (; at >= 2; at -= 2) {
    const [before, answer, again] = messages.slice(at - 2) as [Message, Message, Message];
    if (!(before.role === "user" && brokeOff(answer) && digestOf(before) === digestOf(again))) break;
  }
  return messages[at];
}

function brokeOff({ role, parts = [] }: Message): boolean {
  const isCall = ({ type = "" }: Part) => type.startsWith("tool-") || type === "dynamic-tool";
  const last = parts.findLast((part) => isCall(part) || (part.type === "text" && part.state !== "streaming"));
  return role === "assistant" && last !== undefined && isCall(last);
}

/** Only of what was said: a message that has been stored and loaded may have other fields, in another order. */
function digestOf({ parts = [] }: Message): string {
  const said = parts.map((part) => part.text ?? part.url).filter(Boolean);
  return createHash("sha256").update(JSON.stringify(said)).digest("hex").slice(0, 12);
}

/** What a viewer token allows. */
export interface ViewerOptions {
  /** In seconds. By default 12 hours. */
  expiresIn?: number;
  /** Whether the user may say if a write happened, and rule on held calls. By default true. */
  mayDecide?: boolean;
  /** Adds a link to the console. */
  operator?: boolean;
  /** The name that is recorded with the decisions made with this token. */
  user?: string;
}

/** For `<lasthop-notice>`. It opens this session's notices, so check first that the session is the caller's. */
export async function viewerToken(session: string | number, options: ViewerOptions = {}): Promise<string> {
  const path = `/v1/sessions/${encodeURIComponent(session)}/viewer-token`;
  return (await post<{ token: string }>([gatewayUrl()], path, clientToken(), inSnakeCase(options))).token;
}
