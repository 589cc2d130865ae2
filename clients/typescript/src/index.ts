export { chat, viewerToken, type ChatRequest, type ViewerOptions } from "./chat.js";
export { GatewayError, Halt, NOT_APPLIED, RunStopped, ToolError } from "./errors.js";
export { fetch } from "./fetch.js";
export { init, type Settings } from "./gateway.js";
export type { Budget, Policy, RunOptions, SideEffect, Verdict } from "./protocol.js";
export { currentRun, run, type Run } from "./run.js";
export { stream } from "./stream.js";
export { idempotencyKey, tool, type DoubtfulCall, type ToolOptions } from "./tool.js";
export { tools, type ToolSetOptions } from "./tool-sets.js";
