// A run between its opening and its end: its lease, its halt, and what the gateway has yet to hear.
import { randomUUID } from "node:crypto";
import { listenToTheAiSdk } from "./ai-sdk.js";
import { chainOf, described, GatewayError, Halt, RunStopped } from "./errors.js";
import { clientToken, gatewayUrl, post, postOnce } from "./gateway.js";
import {
  inSnakeCase,
  type RunEnd,
  type OpenedRun,
  type Outcome,
  type Pulse,
  type RunOptions,
  type Verdict,
} from "./protocol.js";
import type { Run } from "./run.js";
import { shared } from "./shared.js";
import type { Declaration } from "./tool.js";

/** How the latest model request went, as far as its sender can tell. */
export interface LatestRequest {
  status?: number;
  /** It did not reach the gateway, or its reply broke off on the way from there. */
  error?: unknown;
}

export type How = { error: unknown } | { disconnected: true } | Record<string, never>;

const SDK_ERRORS = /^(AI_(APICall|Retry|NoOutputGenerated|StreamProvider)Error|OpenAIError|AnthropicError)$/;

export class OpenRun implements Run {
  verdict?: Verdict;
  halt?: Halt;
  latestRequest?: LatestRequest;
  /** A failure since the latest request began, which an SDK may keep from its caller. */
  hidden?: { error: unknown };
  /** The ids of the AI SDK's calls that hide nothing. */
  readonly callsThatThrow = new Set<string>();
  readonly writes = new Set<Promise<unknown>>();
  /** By call: the outcomes that no gateway has taken. */
  readonly unsent = new Map<string, Outcome>();
  readonly #aborter = new AbortController();
  readonly #said: RunEnd = {};
  readonly #heartbeat: NodeJS.Timeout;
  #isAwaitingApproval = false;
  #declaring: Promise<unknown> = Promise.resolve();
  #ending?: Promise<unknown>;

  private constructor(
    readonly opened: OpenedRun,
    readonly tools: Map<string, Declaration>,
    private readonly told: Map<string, string>,
  ) {
    const everyMs = Math.min((opened.lease_s * 1000) / 4, 2000);
    this.#heartbeat = setInterval(() => void this.#beat(), everyMs).unref();
  }

  static async open(agent: string, options: RunOptions): Promise<OpenRun> {
    listenToTheAiSdk();
    const around = shared.place.getStore()?.run;
    const parent = around?.isOpen && options.task === undefined && options.parent === undefined ? around : undefined;
    const tools = new Map([...shared.tools, ...(around?.tools ?? [])]);
    const { budget, policy } = options;
    const body = {
      ...inSnakeCase({ parent: parent?.id, ...options }),
      budget: budget && inSnakeCase(budget),
      policy: policy && inSnakeCase(policy),
      id: randomUUID(),
      agent,
      tools: [...tools.values()].map((each) => each.sent),
    };
    try {
      const opened = await post<OpenedRun>([parent?.opened.url ?? gatewayUrl()], "/v1/runs", clientToken(), body);
      return new OpenRun(opened, tools, new Map([...tools].map(([name, each]) => [name, JSON.stringify(each.sent)])));
    } catch (error) {
      throw error instanceof GatewayError && error.status === 403 && error.code
        ? new Halt(error.code, error.message)
        : error;
    }
  }

  get id(): string {
    return this.opened.run_id;
  }

  get signal(): AbortSignal {
    return this.#aborter.signal;
  }

  get isOpen(): boolean {
    return this.#ending === undefined;
  }

  finish(): void {
    Object.assign(this.#said, { handled: true, paused: undefined });
    this.#goOn(undefined);
  }

  requestBegins(): LatestRequest {
    return this.#goOn({});
  }

  #goOn<Request extends LatestRequest | undefined>(request: Request): Request {
    [this.latestRequest, this.hidden, this.#isAwaitingApproval] = [request, undefined, false];
    return request;
  }

  awaitsApproval(): void {
    this.#isAwaitingApproval = true;
  }

  pause(reason = ""): void {
    this.#said.paused = reason;
  }

  cancel(by = "user"): void {
    this.#said.cancelled_by ??= by;
    this.halted("cancelled", `Cancelled: The run was told to stop by ${by}.`);
  }

  /** The first halt stands. */
  halted(code: string, message: string, cause?: unknown): Halt {
    this.halt ??= new Halt(code, message, cause === undefined ? undefined : { cause });
    this.#aborter.abort(this.halt);
    return this.halt;
  }

  /** Why no further request or call may begin. */
  get refusal(): Halt | undefined {
    const message = "This run has ended. For a run around a stream, use lasthop.stream().";
    return this.halt ?? (this.isOpen ? undefined : new Halt("cancelled", message));
  }

  ask<Answer>(path: string, body: object): Promise<Answer> {
    return post([this.opened.url], `/v1/runs/${this.id}/${path}`, this.opened.token, body);
  }

  /** For what any gateway takes. */
  tell<Answer>(path: string, body: object): Promise<Answer> {
    return post([...new Set([this.opened.url, gatewayUrl()])], `/v1/runs/${this.id}/${path}`, this.opened.token, body);
  }

  /** Tells the gateway of the tools that were declared since. `latest` wins over another with its name. */
  declare(latest?: Declaration): Promise<unknown> {
    for (const [name, each] of shared.tools) if (!this.tools.has(name)) this.tools.set(name, each);
    if (latest) this.tools.set(latest.sent.name, latest);
    const news = [...this.tools.values()]
      .map((each) => each.sent)
      .filter((sent) => this.told.get(sent.name) !== JSON.stringify(sent));
    for (const sent of news) this.told.set(sent.name, JSON.stringify(sent));
    if (news.length) this.#declaring = this.#declaring.then(() => this.ask("tools", { tools: news }));
    return this.#declaring;
  }

  async #beat(): Promise<void> {
    const { url, token, lease_s } = this.opened;
    const pulse = await postOnce<Pulse>(`${url}/v1/runs/${this.id}/heartbeat`, token, "{}", lease_s * 1000).catch(
      () => null,
    );
    if (pulse?.stop && this.isOpen) this.halted(pulse.cause, pulse.message);
  }

  /** Gives what the run's caller must be thrown, if anything. The first end stands. */
  end(how: How): Promise<unknown> {
    return (this.#ending ??= this.#end(how));
  }

  async #end(how: How): Promise<unknown> {
    const ending = this.#endingFor(how);
    await Promise.allSettled(this.writes); // to cut a write would leave it in doubt
    this.#aborter.abort(this.halt);
    try {
      await Promise.allSettled([...this.unsent].map(([id, outcome]) => this.tell(`calls/${id}`, outcome)));
      this.verdict = await this.tell<Verdict>("end", ending);
    } catch (error) {
      console.warn(
        `lasthop: The end of run ${this.id} is not recorded, so it will read as lost. ${described(error).message}`,
      );
    } finally {
      clearInterval(this.#heartbeat);
    }
    const stopped = this.halt ?? ("error" in how ? undefined : this.#hiddenFailure(ending));
    if (stopped) stopped.verdict = this.verdict;
    return stopped ?? ("error" in how ? how.error : undefined);
  }

  #endingFor(how: How): RunEnd {
    const { halt, latestRequest: request } = this;
    if (halt) return { ...this.#said, error: described(halt) };
    if ("disconnected" in how) return { disconnected: true };
    const broken = request?.error === undefined ? undefined : { error: request.error };
    const failure = "error" in how ? how : (broken ?? this.hidden);
    if (!failure)
      return this.#isAwaitingApproval ? { paused: "A tool call waits for approval.", ...this.#said } : this.#said;
    const { error } = failure;
    const chain = chainOf(error);
    if (chain.some((link) => link.name === "AbortError" || link.constructor.name === "APIUserAbortError")) {
      return { cancelled_by: "application" };
    }
    const isAnErrorEvent = failure === this.hidden && !chain.length;
    const isOfRequest = (link: Error) =>
      link === request?.error ||
      (request?.status !== undefined &&
        request.status >= 400 &&
        (link as { status?: unknown }).status === request.status) ||
      namesOf(link).some((name) => SDK_ERRORS.test(name));
    return {
      error: { ...described(error), of_model: request !== undefined && (isAnErrorEvent || chain.some(isOfRequest)) },
    };
  }

  /** The AI SDK ends quietly after most failures. The gateway has seen them. */
  #hiddenFailure(ending: RunEnd): RunStopped | undefined {
    const { state, cause } = this.verdict ?? {};
    const isUnheard = state === undefined || state === "unknown";
    const hasFailed = isUnheard
      ? ending.error || (this.latestRequest?.status ?? 0) >= 400
      : state === "stopped" || state === "lost";
    const isStopped = hasFailed || (state === "cancelled" && !ending.cancelled_by && !ending.disconnected);
    const code = cause ?? "unknown";
    const message = `The run has stopped: ${code}. See: lasthop why ${this.id}`;
    return isStopped ? new RunStopped(code, message, this.hidden && { cause: this.hidden.error }) : undefined;
  }
}

function namesOf(error: Error): string[] {
  const names = [error.name];
  for (
    let kind = Object.getPrototypeOf(error) as object | null;
    kind;
    kind = Object.getPrototypeOf(kind) as object | null
  ) {
    names.push(kind.constructor.name);
  }
  return names;
}
