// <lasthop-notice token="…">. All that it shows comes from the server, so a reload changes nothing.
import { copyText } from "../copy.js";
import { ask, rootOf, sessionOf } from "../server.js";
import { h, update } from "./dom.js";
import { withSeat } from "./seats.js";
import { styles } from "./styles.js";
import { Texts } from "./texts.js";
import { LIVE_STATES, view } from "./view.js";

// From one question to the next. The time for which the server held the first counts.
const POLL_MS = { changed: 300, active: 1000, idle: 2000, unreachable: 3000, hidden: 30000 };
const WAIT_S = { usual: 28, longest: 55 }; // proxies end a silent request after 30 s or more
const DOUBLE_CLICK_MS = 500;
const FINISHED_SHOWN_MS = 2000;
const RECEIPT_DUE_MS = 2500;

class LasthopNotice extends HTMLElement {
  static observedAttributes = ["token", "session", "server", "texts", "requests", "show-finished", "no-receipts"];

  #frame = h("div", { class: "frame", tabindex: "-1" });
  #announcer = h("div", { class: "announcer", role: "status" });
  #texts = new Texts();
  #replacements = {};
  #requests = {};
  #session = { state: null, may_decide: false, notices: [] };
  #trouble = null;
  #card = {}; // what the user has done to the card of one run
  #isBusy = false;
  #finishedUntil = 0;
  #receiptDueAt = 0;
  #announced = "";
  #told = "";
  #polls = 0;
  #misses = 0;
  #timer;
  #cutter;
  #wake = () => this.refresh();

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [styles];
    root.append(this.#frame, this.#announcer);
    this.#frame.addEventListener("click", ({ target, detail }) => this.#act(target.closest("[data-action]")?.dataset, detail > 0));
  }

  connectedCallback() {
    // A page may have set these before this script had loaded.
    for (const name of ["texts", "requests", "token"].filter((name) => Object.hasOwn(this, name))) {
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
    document.addEventListener("visibilitychange", this.#wake);
    addEventListener("online", this.#wake);
    addEventListener("offline", this.#wake);
    this.refresh();
  }

  disconnectedCallback() {
    document.removeEventListener("visibilitychange", this.#wake);
    removeEventListener("online", this.#wake);
    removeEventListener("offline", this.#wake);
    clearTimeout(this.#timer);
    this.#cutter?.abort();
    this.#polls += 1;
  }

  attributeChangedCallback(name, before, value) {
    if (name === "texts" || name === "requests") {
      this[name] = value;
    } else if (before !== value && this.#polls) {
      if (name === "token" ? sessionOf(before) !== sessionOf(value) : ["session", "server"].includes(name)) {
        this.#session = { state: null, may_decide: false, notices: [] };
        this.#render();
      }
      this.refresh();
    }
  }

  get token() { return this.getAttribute("token"); }
  set token(value) { this.setAttribute("token", value ?? ""); }

  get texts() { return this.#replacements; }
  set texts(replacements) {
    this.#replacements = asObject(replacements);
    this.#texts = new Texts(this.#replacements);
    this.#render();
  }

  /** What the user asked for, by task. Lasthop does not take it from the prompt, which may hold internals. */
  get requests() { return this.#requests; }
  set requests(byTask) {
    this.#requests = asObject(byTask);
    this.#render();
  }

  /** The notice on show, or null. */
  get notice() { return this.#shown() ?? this.#live() ?? null; }

  /** Asks the server now, as after you have started a run. */
  refresh() {
    return this.#poll("");
  }

  /** With the tag of what is on show as `seen`, the server answers once that has changed. */
  async #poll(seen) {
    clearTimeout(this.#timer);
    this.#cutter?.abort();
    const [poll, cutter, askedAt] = [++this.#polls, (this.#cutter = new AbortController()), performance.now()];
    if (!this.isConnected || !this.token) return;
    const wanted = seen && !document.hidden ? this.#waitS() : 0;
    const path = `notices?seen=${seen}${this.hasAttribute("show-finished") ? "&finished=true" : ""}`;
    const askFor = (waitS) => this.#ask(`${path}${waitS ? `&wait=${waitS}` : ""}`, undefined, { waitS, cutter });
    const { status, body, isSeated } = await (wanted
      ? withSeat(async (isSeated) => ({ isSeated, ...(await askFor(isSeated ? wanted : 0)) }))
      : askFor(0));
    if (poll !== this.#polls) return;
    if (body?.notices) {
      this.#take(body);
    } else if (status === 401 || status === 403) {
      if (this.#trouble !== "signed_out") this.#emit("lasthop-token-refused", { status });
      this.#trouble = "signed_out";
    } else if (status !== 204 && ++this.#misses > 1) {
      this.#trouble = "unreachable";
    }
    this.#render();
    if (poll !== this.#polls) return; // a listener has set another token
    // After a miss it asks afresh, so a proxy that cuts long requests is not taken for an outage.
    const tag = (!this.#trouble && !this.#misses && this.#session.tag) || "";
    const usual = this.notice || this.#misses ? "active" : "idle";
    const isNews = tag && body && (isSeated || !seen);
    const pace = document.hidden ? "hidden" : this.#trouble ? "unreachable" : isNews ? "changed" : usual;
    this.#timer = setTimeout(() => this.#poll(tag), POLL_MS[pace] - (tag ? performance.now() - askedAt : 0));
  }

  #take(session) {
    const after = (ms) => (setTimeout(() => this.#render(), ms + 50), Date.now() + ms);
    const [before, { finished }] = [this.#session, session];
    if (finished && this.hasAttribute("no-receipts")) {
      Object.assign(finished, { answer: null, text_keys: { ...finished.text_keys, answer: null } });
    }
    if (finished?.answer && !(before.finished?.answer && before.run_id === session.run_id)) this.#receiptDueAt = after(RECEIPT_DUE_MS);
    const wasUnderWay = this.#live() || (before.finished?.answer && !finished && Date.now() < this.#receiptDueAt);
    if (wasUnderWay && !session.notices.length && session.state === "finished") this.#finishedUntil = after(FINISHED_SHOWN_MS);
    if (!this.#shown() && before.tag !== session.tag) this.#card.message = null;
    [this.#session, this.#trouble, this.#misses] = [session, null, 0];
  }

  #waitS() {
    const given = Number.parseFloat(this.getAttribute("wait"));
    return given >= 0 ? Math.min(given, WAIT_S.longest) : WAIT_S.usual;
  }

  #ask(path, sent, options) {
    return ask({ token: this.token, session: this.getAttribute("session"), server: this.getAttribute("server"), ...options }, path, sent);
  }

  #waiting() {
    const { finished, notices } = this.#session;
    // A receipt follows its answer by a moment, and its lack is no news until then.
    const hasNews = finished?.answer ? Date.now() >= this.#receiptDueAt : finished?.not_done.length || this.hasAttribute("show-finished");
    const waiting = notices.filter((notice) => !LIVE_STATES.includes(notice.state));
    if (finished && hasNews) waiting.splice(waiting[0]?.state === "overdue" ? 1 : 0, 0, finished);
    return waiting;
  }
  #live() { return this.#session.notices.find((notice) => LIVE_STATES.includes(notice.state)); }
  #shown() {
    const waiting = this.#waiting();
    const isChosen = (notice) => notice.run_id === this.#card.runId && this.#card.newest === waiting[0].run_id;
    return waiting.find(isChosen) ?? waiting[0];
  }

  async #act({ action, effect, version } = {}, isByPointer) {
    const notice = this.#shown();
    if (!action || !notice || this.#isBusy) return;
    const card = Object.assign(this.#card, { message: null });
    const about = { effect_id: effect, version: Number(version) };
    if (!["details", "copy"].includes(action)) card.denying = action === "deny" ? `${effect} ${version}` : null;
    if (action === "details") card.isOpen = !card.isOpen;
    if (action === "cancel") card.confirming = null;
    if (action === "next") this.#select(this.#waiting().at((this.#waiting().indexOf(notice) + 1) % this.#waiting().length));
    if (action === "dismiss") await this.#send("dismiss", { run_id: notice.run_id });
    if (action === "yes" || action === "no") await this.#send("answer", { ...about, yes: action === "yes" });
    if (action === "take-back") await this.#send("take-back", about);
    if (action === "retry" && notice.retry_gate === "confirm") card.confirming = notice.version;
    else if (action === "retry" || action === "confirm") await this.#retry(notice, card);
    if (action === "copy") {
      card.showsReport = !(await copyText(notice.report, this.#frame));
      card.message = (texts) => texts.get(card.showsReport ? "status.not_copied" : "status.copied");
    }
    // Other buttons now stand under the pointer, and the second half of a double click must not press one.
    if (isByPointer && !["details", "copy"].includes(action)) {
      this.#isBusy = true;
      setTimeout(() => ((this.#isBusy = false), this.#render()), DOUBLE_CLICK_MS);
    }
    this.#render();
    const next = { deny: "keep", keep: "deny", cancel: "retry", next: "next" }[action] ?? (card.confirming && "cancel");
    [...this.#frame.querySelectorAll("button")].find(({ dataset }) => dataset.action === next && dataset.effect === effect)?.focus();
    if (action === "copy") this.#frame.querySelector("textarea")?.select();
  }

  /** Every Retry button ends here, and only the server's answer raises the event. */
  async #retry(notice, card) {
    const confirmed = card.confirming ?? null;
    card.confirming = null;
    const answer = await this.#send("retry", { run_id: notice.run_id, confirmed }, ({ run_id: runId, agent, session, task, is_queued: isQueued }) =>
      isQueued || this.#emit("lasthop-retry", { runId, agent, session, task }));
    if (answer?.code === "needs_confirmation") Object.assign(card, { confirming: this.#shown()?.version, message: null });
  }

  async #send(action, sent, onSuccess) {
    this.#isBusy = true;
    this.#render();
    const { ok, body } = await this.#ask(`notice/${action}`, sent);
    if (ok) onSuccess?.(body);
    await this.refresh();
    // Only now, since the card may have gone with whatever came in between.
    if (!ok) this.#card.message = (texts) => texts.refusal(body ?? {});
    this.#isBusy = false;
    return body;
  }

  #select(notice) {
    this.#card = { runId: notice?.run_id, newest: this.#waiting()[0]?.run_id, isOpen: false };
  }

  #render() {
    const [shown, live, waiting] = [this.#shown(), this.#live(), this.#waiting()];
    if (shown?.run_id !== this.#card.runId) this.#select(shown);
    const isFinished = !shown && !live && !this.#session.finished?.answer && Date.now() < this.#finishedUntil;
    const message = this.#card.message?.(this.#texts);
    const hadFocus = this.#frame.contains(this.shadowRoot.activeElement);
    update(this.#frame, view({
      ...this.#card, shown, live, isFinished, message,
      request: shown && requestOf(shown, waiting, this.#requests),
      texts: this.#texts,
      position: waiting.indexOf(shown) + 1,
      count: waiting.length,
      trouble: this.#trouble,
      isConfirming: Boolean(shown?.retry_gate === "confirm" && this.#card.confirming),
      isBusy: this.#isBusy,
      mayDecide: this.#session.may_decide,
      root: rootOf(this.getAttribute("server")),
    }));
    if (hadFocus && !this.shadowRoot.activeElement) this.#frame.focus({ preventScroll: true });
    this.#announce(shown, live, isFinished, message);
    if (this.#polls) this.#tellPage();
  }

  /** Of any change to any run, since each may have changed what the page should show. */
  #tellPage() {
    const { notices, finished, run_id: latest } = this.#session;
    const state = this.#trouble ?? this.notice?.state ?? (this.#session.state === "finished" ? "finished" : "none");
    const all = [...(finished ? [finished] : []), ...notices];
    const news = JSON.stringify([state, latest, all.map((each) => [each.run_id, each.state, each.version, each.text_keys.answer])]);
    if (news === this.#told) return;
    this.#told = news;
    this.setAttribute("state", state);
    this.#emit("lasthop-change", { state, notice: this.notice, notices });
  }

  /** Speaks when something has changed, and not for every second of a countdown. */
  #announce(shown, live, isFinished, message) {
    const moment = [this.#trouble, shown?.run_id, shown?.state, shown?.advice, live?.state, isFinished, message].join();
    if (moment === this.#announced) return;
    this.#announced = moment;
    const lines = message && shown ? [".message"] : this.#trouble ? [".line"] : [".title", ".text", ".line"];
    this.#announcer.textContent = lines.map((line) => this.#frame.querySelector(line)?.textContent.trim()).filter(Boolean).join(". ").replaceAll(".. ", ". ");
  }

  #emit(name, detail) {
    this.dispatchEvent(new CustomEvent(name, { detail, bubbles: true, composed: true }));
  }
}

function asObject(given) {
  return (typeof given === "string" ? JSON.parse(given || "{}") : given) ?? {};
}

/** Without the page's words, the task's id sets apart two that were asked for in the same second. */
function requestOf({ task, asked_at: at }, notices, requests) {
  const key = [task, task?.split(":")[0]].find((each) => Object.hasOwn(requests, each));
  if (key) return String(requests[key] ?? "");
  return notices.filter((other) => other.asked_at?.slice(0, 19) === at?.slice(0, 19)).length > 1 ? task : null;
}

if (!customElements.get("lasthop-notice")) customElements.define("lasthop-notice", LasthopNotice);
