// `streamText` hides most endings from its caller, and tells them to the AI SDK's global listeners. Nothing leaves the
// process through this one.
import { shared } from "./shared.js";

interface Event {
  callId: string;
  operationId?: string;
  error?: unknown;
  reason?: unknown;
  stoppedBy?: string;
  content?: { type: string; isAutomatic?: boolean }[];
}

const runHere = () => shared.place.getStore()?.run;

function hide(callId: string, error: unknown): void {
  const run = runHere();
  if (run && !run.callsThatThrow.has(callId)) run.hidden ??= { error };
}

const listener = {
  isLasthops: true,
  onStart: ({ callId, operationId }: Event) =>
    void (operationId === "ai.streamText" || runHere()?.callsThatThrow.add(callId)),
  onError: ({ callId, error }: Event) => hide(callId, error),
  onStepError: ({ callId, error }: Event) => hide(callId, error),
  onAbort: ({ callId, reason }: Event) => hide(callId, asAbort(reason)),
  onEnd(event: Event) {
    // No listener hears of an error between two steps. Only the reason for stopping is missing then.
    const isCut = "stoppedBy" in event && event.stoppedBy === undefined;
    if (isCut) hide(event.callId, new Error("streamText failed between two steps. Its onError has the error."));
  },
  onStepEnd({ content }: Event) {
    if (content?.some((part) => part.type === "tool-approval-request" && !part.isAutomatic))
      runHere()?.awaitsApproval();
  },
};

export function listenToTheAiSdk(): void {
  const listeners = ((globalThis as { AI_SDK_TELEMETRY_INTEGRATIONS?: object[] }).AI_SDK_TELEMETRY_INTEGRATIONS ??= []);
  if (!listeners.some((each) => "isLasthops" in each)) listeners.push(listener);
}

/** An abort's reason may be anything. A timeout is a failure, and all else a cancellation. */
export function asAbort(reason: unknown): unknown {
  return reason instanceof Error && reason.name === "TimeoutError"
    ? reason
    : new DOMException("Aborted.", "AbortError");
}
