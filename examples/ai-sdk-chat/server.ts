// A chat that drafts bills. Everything about Lasthop is on the lines that name it.
import { createOpenAI } from "@ai-sdk/openai";
import { serve } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { convertToModelMessages, stepCountIs, streamText, tool, type UIMessage } from "ai";
import { Hono } from "hono";
import * as lasthop from "lasthop";
import { z } from "zod";

const openai = createOpenAI({ fetch: lasthop.fetch });
const bills: string[] = [];

const tools = lasthop.tools(
  {
    create_bill: tool({
      description: "Drafts a bill.",
      inputSchema: z.object({ vendor: z.string(), amount: z.number() }),
      execute: ({ vendor, amount }) => ({ bill: bills.push(`${vendor}: ${amount}`) }),
    }),
  },
  { create_bill: { effect: "write", summary: "Draft bill for {vendor} ({amount})" } },
);

const app = new Hono();

// A real application checks here, and below, that the chat is the caller's.
app.post("/api/chat", async (context) => {
  const body = await context.req.json<{ id: string; messages: UIMessage[]; trouble?: string }>();
  const messages = await convertToModelMessages(body.messages, { ignoreIncompleteToolCalls: true });
  const headers = { "x-trouble": body.trouble }; // for the pretend model
  return lasthop.stream("billing", lasthop.chat(body), () =>
    streamText({
      model: openai.chat("gpt-4.1-mini"),
      messages,
      tools,
      headers,
      stopWhen: stepCountIs(8),
      maxRetries: 0,
      onError: () => {},
    }).toUIMessageStreamResponse(),
  );
});

app.get("/api/notice/:chat", async (context) =>
  context.json({ server: process.env.NOTICE_SERVER, token: await lasthop.viewerToken(context.req.param("chat")) }),
);
app.get("/api/bills", (context) => context.json(bills));
app.get("/healthz", (context) => context.text("ok"));
app.get("/", serveStatic({ path: `${import.meta.dirname}/../index.html` }));
app.get("/page.js", serveStatic({ path: `${import.meta.dirname}/page.js` }));

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT) });
