import { contextIn, declare, guard, tool, type ToolOptions } from "./tool.js";

/** By a tool's name, or by a pattern such as "erp_*". A name wins over a pattern, and a later pattern over an earlier. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- a pattern's tools have no one type of arguments
export type ToolSetOptions = Record<string, ToolOptions<any>>;

type Body = (args: unknown, ...rest: unknown[]) => unknown;

interface AnyTool {
  /** The AI SDK's, also from its MCP client. */
  execute?: Body;
  /** The Agents SDK's, also from `getAllMcpTools`. */
  name?: string;
  invoke?: (context: unknown, input: string, details?: unknown) => unknown;
  /** For the openai package's `runTools`. */
  function?: { name?: string; function?: Body };
  $callback?: Body;
}

/** Guards a whole set of tools, and gives a copy of it. Each tool that runs code here must have options. */
export function tools<Tools extends object>(set: Tools, options: ToolSetOptions): Tools {
  const names = new Set<string>();
  const optionsOf = (name: string) => (names.add(name), optionsFor(name, options));
  const entries = Object.entries(set as Record<string, AnyTool>).map(
    ([key, each]) => [key, guarded(key, each, optionsOf)] as const,
  );
  const unknown = Object.keys(options).find((name) => !name.includes("*") && !names.has(name));
  if (unknown) throw new TypeError(`There are options for ${unknown}, but the set has only: ${[...names].join(", ")}.`);
  return (Array.isArray(set) ? entries.map(([, each]) => each) : Object.fromEntries(entries)) as Tools;
}

function optionsFor(name: string, options: ToolSetOptions): ToolOptions<unknown> {
  const matches = (pattern: string) =>
    new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`).test(name);
  const found = options[Object.hasOwn(options, name) ? name : (Object.keys(options).findLast(matches) ?? "")];
  if (!found)
    throw new TypeError(
      `Say what ${name} does: { ${name}: { effect: "write" } }, or "read". "*" stands for all others.`,
    );
  return found;
}

function guarded(key: string, each: AnyTool, optionsOf: (name: string) => ToolOptions<unknown>): AnyTool {
  const { execute, invoke, $callback, name = key } = each;
  if (execute) return copyOf(each, { execute: tool(key, optionsOf(key), execute.bind(each)) });
  if (invoke) {
    const declaration = declare(name, optionsOf(name));
    return copyOf(each, {
      invoke: (context, input, details) => {
        const body = () => invoke.call(each, context, input, details);
        return guard(declaration, { args: parsed(input), ...contextIn([undefined, details]), body });
      },
    });
  }
  const body = $callback ?? each.function?.function;
  if (!body) return each; // the provider or the browser runs it
  const known = each.function?.name || body.name;
  const declaration = declare(known, optionsOf(known));
  const run: Body = (args, ...rest) => guard(declaration, { args: parsed(args), body: () => body(args, ...rest) });
  return copyOf(each, $callback ? { $callback: run } : { function: { ...each.function, name: known, function: run } });
}

/** With its hidden properties, on which SDKs rely. */
function copyOf(each: AnyTool, changes: AnyTool): AnyTool {
  const properties = { ...Object.getOwnPropertyDescriptors(each), ...Object.getOwnPropertyDescriptors(changes) };
  return Object.create(Object.getPrototypeOf(each) as object, properties) as AnyTool;
}

function parsed(input: unknown): unknown {
  try {
    return typeof input === "string" ? JSON.parse(input || "{}") : input;
  } catch {
    return input;
  }
}
