// On `globalThis`, since frameworks such as Next.js load a package once for each bundle.
import { AsyncLocalStorage } from "node:async_hooks";
import type { Settings } from "./gateway.js";
import type { OpenRun } from "./open-run.js";
import type { Declaration } from "./tool.js";

export interface Place {
  run: OpenRun;
  /** The innermost tool call whose body is running, and the key of the innermost write. */
  call?: { id: string; idempotencyKey?: string };
}

const made = {
  settings: {} as Settings,
  place: new AsyncLocalStorage<Place>(),
  /** The tools that were declared outside any run. Every run has them. */
  tools: new Map<string, Declaration>(),
};
const holder = globalThis as { [key: symbol]: typeof made | undefined };

export const shared = (holder[Symbol.for("lasthop.1")] ??= made);
