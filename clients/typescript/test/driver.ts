// Takes one order for each line of its input, and answers with a line. Its writes are lines in a file.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import * as lasthop from "lasthop";
import type { Bill, Setup } from "./agents.js";

interface Order {
  /** One of `AGENTS` or `SCENES`. */
  name: string;
  gateway: lasthop.Settings;
  provider: string;
  books: string;
  run: lasthop.RunOptions;
  prompt?: string;
  tool?: Partial<lasthop.ToolOptions<Bill>>;
  reconciles?: boolean;
  /** The write goes wrong: after it was made, or provably before. */
  fails?: "after" | "before";
  abortsInTheWrite?: boolean;
  /** Says when it has come to this point around the write, and waits for a line. */
  waitsAt?: "asking" | "told to run" | "written" | "reported";
  given?: never;
}

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const tell = (value: unknown) => console.log(JSON.stringify(value));
const billsIn = (books: string) => (existsSync(books) ? readFileSync(books, "utf8").trim().split("\n") : []);

async function reach(point: Order["waitsAt"], order: Order): Promise<void> {
  if (order.waitsAt !== point) return;
  tell(point);
  await lines.next();
}

function setupFor(order: Order): Setup {
  const aborter = new AbortController();
  const createBill = async ({ vendor }: Bill) => {
    await reach("told to run", order);
    if (order.fails === "before") throw new lasthop.ToolError("refused", "The period is closed.", { applied: false });
    appendFileSync(order.books, `${vendor}\n`);
    await reach("written", order);
    if (order.abortsInTheWrite) aborter.abort();
    if (order.fails === "after") throw new Error("The ERP did not answer.");
    return { bill: billsIn(order.books).length, key: lasthop.idempotencyKey().length };
  };
  const reconcile = ({ arguments: { vendor } }: lasthop.DoubtfulCall<Bill>) =>
    billsIn(order.books).includes(vendor) ? { bill: "found" } : lasthop.NOT_APPLIED;
  const options = {
    effect: "write" as const,
    summary: "Draft bill for {vendor}",
    ...(order.reconciles && { reconcile }),
    ...order.tool,
  };
  return {
    provider: order.provider,
    prompt: order.prompt ?? "Bill Acme.",
    options,
    createBill,
    signal: aborter.signal,
  };
}

async function carryOut(order: Order): Promise<unknown> {
  const setup = setupFor(order);
  // It loads no SDK, and so starts quickly enough to be killed often.
  if (order.name === "one write") {
    const createBill = lasthop.tool("create_bill", setup.options, setup.createBill);
    return lasthop.run("billing", order.run, async () => {
      await reach("asking", order);
      const result = await createBill({ vendor: "Acme", amount: 1250 });
      await reach("reported", order);
      return result;
    });
  }
  const [{ AGENTS }, { SCENES }] = await Promise.all([import("./agents.js"), import("./scenes.js")]);
  const agent = AGENTS[order.name];
  return agent
    ? lasthop.run("billing", order.run, () => agent(setup))
    : SCENES[order.name]?.(setup, order.run, order.given as never);
}

for (let line = await lines.next(); !line.done; line = await lines.next()) {
  const order = JSON.parse(line.value) as Order;
  lasthop.init(order.gateway);
  try {
    tell({ result: await carryOut(order) });
  } catch (error) {
    const { name, message, code } = error as Error & { code?: string };
    tell({ error: name, message, code });
  }
}
