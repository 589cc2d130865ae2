// One billing agent on each SDK, as its users would write it. The tests in tests/gateway run these.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import * as agents from "@openai/agents";
import * as ai from "ai";
import * as lasthop from "lasthop";
import OpenAI from "openai";
import { zodFunction } from "openai/helpers/zod";
import { z } from "zod";

export const Bill = z.object({ vendor: z.string(), amount: z.number() });
export type Bill = z.infer<typeof Bill>;

export interface Setup {
  provider: string;
  prompt: string;
  options: lasthop.ToolOptions<Bill>;
  createBill: (bill: Bill) => Promise<unknown>;
  signal?: AbortSignal;
}

const connection = ({ provider }: Setup) => ({ baseURL: `${provider}/v1`, apiKey: "none", fetch: lasthop.fetch });
const MODELS = {
  chat: (setup: Setup) => createOpenAI(connection(setup)).chat("gpt-4o"),
  responses: (setup: Setup) => createOpenAI(connection(setup))("gpt-4o"),
  anthropic: (setup: Setup) => createAnthropic(connection(setup))("claude-sonnet-4-5"),
  gemini: (setup: Setup) =>
    createGoogleGenerativeAI({ ...connection(setup), baseURL: `${setup.provider}/v1beta` })("gemini-2.5-flash"),
};

export function aiSettings(setup: Setup, api: keyof typeof MODELS = "chat") {
  const tools = { create_bill: ai.tool({ inputSchema: Bill, execute: (bill) => setup.createBill(bill) }) };
  return {
    model: MODELS[api](setup),
    prompt: setup.prompt,
    tools: lasthop.tools(tools, { create_bill: setup.options }),
    stopWhen: ai.stepCountIs(1000),
    abortSignal: setup.signal,
  };
}

export const quietly = { onError: () => {} };

const withAi = (api: keyof typeof MODELS) => async (setup: Setup) => {
  let text = "";
  for await (const piece of ai.streamText({ ...aiSettings(setup, api), ...quietly }).textStream) text += piece;
  return text;
};

const withRunTools = (isParsed: boolean) => (setup: Setup) => {
  const plain = { name: "create_bill", description: "", parameters: {}, parse: JSON.parse, function: setup.createBill };
  const tools = isParsed
    ? [zodFunction({ name: "create_bill", parameters: Bill, function: setup.createBill })]
    : [{ type: "function" as const, function: plain }];
  const request = {
    model: "gpt-4o",
    messages: [{ role: "user" as const, content: setup.prompt }],
    stream: true as const,
  };
  return new OpenAI(connection(setup)).chat.completions
    .runTools(
      { ...request, tools: lasthop.tools(tools, { "*": setup.options }) },
      { maxChatCompletions: 1000, signal: setup.signal },
    )
    .finalContent();
};

const withAgents = (api: "chat" | "responses") => async (setup: Setup) => {
  const definition = { name: "create_bill", description: "", parameters: Bill };
  // One way to guard for each: the function, or the whole set.
  const tools =
    api === "chat"
      ? [agents.tool({ ...definition, execute: lasthop.tool("create_bill", setup.options, setup.createBill) })]
      : lasthop.tools([agents.tool({ ...definition, execute: setup.createBill })], { "create_*": setup.options });
  const Model = api === "chat" ? agents.OpenAIChatCompletionsModel : agents.OpenAIResponsesModel;
  const agent = new agents.Agent({ name: "billing", model: new Model(new OpenAI(connection(setup)), "gpt-4o"), tools });
  const runner = new agents.Runner({ tracingDisabled: true });
  const result = await runner.run(agent, setup.prompt, { stream: true, maxTurns: 1000, signal: setup.signal });
  for await (const event of result) void event;
  await result.completed;
  return result.finalOutput;
};

export const AGENTS: Record<string, (setup: Setup) => Promise<unknown>> = {
  "ai-chat": withAi("chat"),
  "ai-responses": withAi("responses"),
  "ai-anthropic": withAi("anthropic"),
  "ai-gemini": withAi("gemini"),
  "ai-plain": async (setup) => (await ai.generateText(aiSettings(setup))).text,
  "run-tools": withRunTools(false),
  "run-tools-zod": withRunTools(true),
  "agents-chat": withAgents("chat"),
  "agents-responses": withAgents("responses"),
};
