// One call of a tool inside a run: it follows the gateway's instructions until it has something to give.
import { randomUUID } from "node:crypto";
import { described, GatewayError, NOT_APPLIED, ToolError } from "./errors.js";
import { asJson } from "./gateway.js";
import type { OpenRun } from "./open-run.js";
import type { Instruction, Outcome } from "./protocol.js";
import { shared, type Place } from "./shared.js";
import type { Call, Declaration, ToolOptions } from "./tool.js";

/** A generator would do its work after its call has ended. */
export async function finalValueOf(body: () => unknown): Promise<unknown> {
  let value = await body();
  if (Object.prototype.toString.call(value) === "[object AsyncGenerator]") {
    for await (const item of value as AsyncIterable<unknown>) value = item;
  }
  return value;
}

/** The type of an error that stands for a returned value, which its caller still gets. */
const AS_RETURNED = "ReturnedValue";

type Ran = { value: unknown } | { error: unknown };

export class GuardedCall {
  readonly #id = randomUUID();
  readonly #run: OpenRun;
  readonly #options: ToolOptions<never>;
  readonly #asked: object;
  #hasRun = false;

  constructor(
    private readonly place: Place,
    private readonly declaration: Declaration,
    private readonly call: Call,
    private readonly effect: "read" | "write",
  ) {
    const { key, summary } = (this.#options = declaration.options);
    const args = call.args as never;
    const isNamed = typeof args === "object" && args !== null && !(Symbol.iterator in args) && !("toJSON" in args);
    const named = {
      ...(isNamed ? args : { input: args }),
      ...(call.more?.length ? { more_arguments: call.more } : {}),
    };
    if (effect === "write" && !key) refuseOpaque(declaration.sent.name, named);
    this.#run = place.run;
    // Copied now, since the body may change its arguments, and the gateway may be asked again.
    this.#asked = JSON.parse(
      asJson({
        id: this.#id,
        tool: declaration.sent.name,
        arguments: named,
        call_id: call.modelCallId,
        key: key?.(args),
        summary: typeof summary === "function" ? summary(args) : undefined,
        effect,
        inside: place.call?.id,
      }),
    ) as object;
  }

  async carryOut(): Promise<unknown> {
    let instruction = await this.#ask();
    let ran: Ran | undefined;
    for (;;) {
      switch (instruction.action) {
        case "run":
          if (this.#run.refusal) throw this.#withdraw(instruction.id, this.#run.refusal);
          this.#hasRun = true;
          ran = await this.#runBody(instruction.id, instruction.idempotency_key);
          instruction = await this.#report(instruction.id, ran);
          break;
        case "reconcile":
          await this.#run.ask(`calls/${instruction.id}`, await this.#reconcile(instruction)).catch((error) => {
            throw this.#withoutGateway(error);
          });
          instruction = { action: "ask_again" };
          break;
        case "ask_again":
          [instruction, ran] = [await this.#ask(), undefined];
          break;
        case "halt": {
          const halt = this.#run.halted(instruction.cause, instruction.message);
          throw instruction.cause === "process_lost" ? this.#withdraw(this.#id, halt) : halt;
        }
        case "serve":
          return given(instruction, ran);
      }
    }
  }

  async #ask(): Promise<Instruction> {
    try {
      await this.#run.declare(this.declaration);
      return await this.#run.ask<Instruction>("calls", this.#asked);
    } catch (error) {
      throw this.#withdraw(this.#id, this.#withoutGateway(error));
    }
  }

  #withoutGateway(error: unknown): Error {
    const message = `Ledger unavailable: ${this.declaration.sent.name} was not run. ${described(error).message}`;
    return this.#run.halted("ledger_unavailable", message, error);
  }

  /** The gateway may have said `run` without being heard. */
  #withdraw(id: string, why: Error): Error {
    if (this.effect === "write" && !(this.#hasRun && id === this.#id))
      this.#run.unsent.set(id, { error: { type: "NotRun", message: why.message, applied: false } });
    return why;
  }

  async #runBody(id: string, idempotencyKey = this.place.call?.idempotencyKey): Promise<Ran> {
    try {
      return {
        value: await shared.place.run({ run: this.#run, call: { id, idempotencyKey } }, finalValueOf, this.call.body),
      };
    } catch (error) {
      return { error };
    }
  }

  /** The call has been made, so its caller gets its outcome whatever becomes of the gateway. */
  async #report(id: string, ran: Ran): Promise<Instruction> {
    const applied = this.#provesNotApplied("error" in ran ? ran.error : ran.value) ? false : undefined;
    let outcome: Outcome = outcomeOf(ran);
    for (;;) {
      try {
        return await this.#run.tell<Instruction>(`calls/${id}`, { ...outcome, applied });
      } catch (error) {
        const isUnsendable = !(error instanceof GatewayError) || error.status === 413 || error.status === 422;
        if (!isUnsendable || "error" in outcome) break;
        outcome = { error: { type: AS_RETURNED, message: described(error).message, applied: true } };
      }
    }
    if (this.effect === "write") this.#run.unsent.set(id, { ...outcome, applied });
    return { action: "serve", result: undefined };
  }

  #provesNotApplied(failure: unknown): boolean {
    try {
      return this.#options.notApplied?.(failure) === true;
    } catch {
      return false;
    }
  }

  async #reconcile(doubt: Extract<Instruction, { action: "reconcile" }>): Promise<Outcome> {
    const { reconcile } =
      doubt.tool === this.declaration.sent.name ? this.#options : (this.#run.tools.get(doubt.tool)?.options ?? {});
    try {
      const found = await reconcile?.({ arguments: doubt.arguments as never, idempotencyKey: doubt.idempotency_key });
      if (found === NOT_APPLIED) return { error: { type: "NotApplied", message: "", applied: false } };
      return JSON.parse(asJson({ result: found ?? null })) as Outcome;
    } catch (error) {
      // Its own `applied` is about the lookup, and says nothing of the write.
      return { error: { ...described(error), applied: undefined } };
    }
  }
}

/** As JSON, any two files or streams are equal, and the second write would be taken for the first. */
function refuseOpaque(tool: string, named: object): void {
  JSON.stringify(named, (name, value: unknown) => {
    if (value instanceof Map || value instanceof Set) return [...(value as Iterable<unknown>)];
    const isInstance =
      typeof value === "object" &&
      value !== null &&
      !Array.isArray(value) &&
      value.constructor &&
      value.constructor !== Object;
    if (isInstance && !ArrayBuffer.isView(value) && !Object.keys(value).length) {
      throw new TypeError(
        `The argument ${name} of ${tool} is not data. Give the tool a key that tells its calls apart.`,
      );
    }
    return typeof value === "bigint" ? null : value;
  });
}

function outcomeOf(ran: Ran): Outcome {
  if ("error" in ran) return { error: described(ran.error) };
  // As JSON it would be empty, and pass for a success.
  const isRefusal = ran.value instanceof Response && !ran.value.ok;
  return isRefusal
    ? { error: { type: AS_RETURNED, message: `HTTP ${(ran.value as Response).status}` } }
    : { result: ran.value ?? null };
}

/** The tool's own value or error where there is one, since JSON has lost their classes. */
function given({ result, error }: Extract<Instruction, { action: "serve" }>, ran?: Ran): unknown {
  if (ran && "error" in ran) throw ran.error;
  if (error && error.type !== AS_RETURNED) {
    throw new ToolError(error.code ?? "failed", error.message ?? "", { applied: error.applied });
  }
  const isReplaced = !error && (result as { status?: unknown } | null | undefined)?.status === "failed";
  return ran && !isReplaced ? ran.value : result;
}
