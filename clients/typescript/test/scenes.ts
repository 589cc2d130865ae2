// The client's other ways of use, each as a function that opens its own run.
import { createMCPClient } from "@ai-sdk/mcp";
import { createOpenAI } from "@ai-sdk/openai";
import * as ai from "ai";
import * as lasthop from "lasthop";
import { aiSettings, Bill, quietly, type Setup } from "./agents.js";

export type Scene = (setup: Setup, options: lasthop.RunOptions, given: never) => Promise<unknown>;

const ACME = { vendor: "Acme", amount: 1250 };
const plainBill = (setup: Setup) => lasthop.tool("create_bill", setup.options, setup.createBill);

async function partsIn(response: Response): Promise<unknown[]> {
  const lines = (await response.text()).split("\n").filter((line) => line.startsWith("data: {"));
  return lines.map((line) => JSON.parse(line.slice(6)) as unknown);
}

export const SCENES: Record<string, Scene> = {
  "outside a run": (setup) => plainBill(setup)(ACME),

  "text stream": async (setup, options) => {
    const texts = await lasthop.stream(
      "billing",
      options,
      () => ai.streamText({ ...aiSettings(setup), ...quietly }).textStream,
    );
    let text = "";
    for await (const piece of texts) text += piece;
    return text;
  },

  "stream in run()": async (setup, options) =>
    (await lasthop.run("billing", options, () => ai.streamText(aiSettings(setup)))).text,

  "use chat": async (setup, _, body: lasthop.ChatRequest & { messages: ai.UIMessage[] }) => {
    const messages = await ai.convertToModelMessages(body.messages);
    const answer = () =>
      ai.streamText({ ...aiSettings(setup, "responses"), ...quietly, prompt: messages }).toUIMessageStreamResponse();
    return partsIn(await lasthop.stream("billing", lasthop.chat(body), answer));
  },

  "reader leaves during a write": async (setup, options) => {
    const [began, mayEnd] = [new AbortController(), new AbortController()];
    const when = ({ signal }: AbortController) => new Promise((resolve) => signal.addEventListener("abort", resolve));
    const createBill = async (bill: typeof ACME) => (began.abort(), await when(mayEnd), setup.createBill(bill));
    const response = await lasthop.stream("billing", options, () =>
      ai.streamText({ ...aiSettings({ ...setup, createBill }), ...quietly }).toUIMessageStreamResponse(),
    );
    const reading = response.body?.pipeTo(new WritableStream(), { signal: began.signal }).catch(() => {});
    await when(began);
    setTimeout(() => mayEnd.abort(), 100);
    await reading;
  },

  mcp: async (setup, options, url: string) => {
    const client = await createMCPClient({ transport: { type: "http", url } });
    try {
      return await lasthop.run("billing", options, async () => {
        const tools = lasthop.tools(await client.tools(), { "*": { effect: "write" }, "find_*": { effect: "read" } });
        return (await ai.generateText({ ...aiSettings(setup), tools: tools as ai.ToolSet })).text;
      });
    } finally {
      await client.close();
    }
  },

  subagent: (setup, options, second: boolean) => {
    const createBill = plainBill(setup);
    const delegate = lasthop.tool("delegate", { effect: "read" }, (task: typeof ACME) =>
      lasthop.run("clerk", {}, () => createBill(task)),
    );
    return lasthop.run("billing", options, async () => {
      await delegate(ACME);
      if (!second) throw new RangeError("Out of paper.");
      return createBill({ vendor: "Birch", amount: 480 });
    });
  },

  "odd values": (_, options) => {
    const circular: Record<string, unknown> = {};
    circular.self = circular;
    const results: unknown[] = [new Date(0), undefined, 2n ** 70n, "😀".slice(0, 1), circular];
    const write = lasthop.tool(
      "write",
      { effect: "write" },
      (args: { ids: Set<number> }) => results[[...args.ids][0] ?? 0],
    );
    return lasthop.run("billing", options, async () => {
      const given = await Promise.all(results.map((_, id) => write({ ids: new Set([id]) })));
      return given.map((each, id) => each === results[id]);
    });
  },

  "twenty at once": (setup, options) => {
    const settings = aiSettings(setup);
    const one = (task: number) =>
      lasthop.run("billing", { ...options, task }, () => ai.generateText({ ...settings, prompt: `Task ${task}` }));
    return Promise.all(Array.from({ length: 20 }, async (_, task) => (await one(task)).text));
  },

  hidden: (setup, options, fault: "no key" | "bad prompt" | "bad step" | "timeout") => {
    const faults = {
      "no key": { model: createOpenAI({ fetch: lasthop.fetch, baseURL: `${setup.provider}/v1` })("gpt-4o") },
      "bad prompt": { prompt: [] },
      "bad step": { prepareStep: ({ stepNumber }: { stepNumber: number }) => void (stepNumber && JSON.parse("{")) },
      timeout: { timeout: 300 },
    };
    return lasthop.run("billing", options, () =>
      ai.streamText({ ...aiSettings(setup), ...quietly, ...faults[fault] }).textStream.pipeTo(new WritableStream()),
    );
  },

  "abort after the answer": (setup, options) =>
    lasthop.run("billing", options, async () => {
      const aborter = new AbortController();
      const text = await ai.streamText({ ...aiSettings(setup), abortSignal: aborter.signal }).text;
      await ai.generateObject({ model: aiSettings(setup).model, prompt: "A title?", schema: Bill }).catch(() => {});
      aborter.abort();
      return text;
    }),

  approval: (setup, options) => {
    const { tools, ...settings } = aiSettings(setup);
    const asking = { create_bill: { ...tools.create_bill, needsApproval: true } };
    return lasthop.run("billing", options, () => ai.streamText({ ...settings, tools: asking }).text);
  },

  "response from run()": (setup, options) =>
    lasthop.run("billing", options, () =>
      ai.streamText({ ...aiSettings(setup), ...quietly }).toUIMessageStreamResponse(),
    ),

  "writes that JSON would confuse": (_, options) => {
    const pay = lasthop.tool("pay", { effect: "write" }, (_: string, amount: number) => amount);
    const upload = lasthop.tool("upload", { effect: "write" }, ({ file }: { file: Blob }) => file.size);
    const send = lasthop.tool("send", { effect: "write" }, () => new Response("", { status: 500 }));
    return lasthop.run("billing", options, async () => [
      await pay("Acme", 10),
      await pay("Acme", 20),
      await upload({ file: new Blob(["a"]) }).catch((error: Error) => error.name),
      (await send({})).status,
    ]);
  },

  "read that times out once": (_, options) => {
    let tries = 0;
    const look = lasthop.tool("look", { effect: "read", retries: 1 }, () => {
      if (++tries === 1) throw new DOMException("Too slow.", "TimeoutError");
      return tries;
    });
    return lasthop.run("billing", options, () => look({}));
  },
};
