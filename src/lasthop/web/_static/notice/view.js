// What the element shows, from its state. Buttons only name their action; the element carries it out.
import { h } from "./dom.js";

export const LIVE_STATES = ["queued", "running", "slow"];
const MAX_LISTED = 5;
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

export function view({ texts, shown, position, count, live, isFinished, trouble, ...rest }) {
  const line = (tone, title, detail) =>
    h("div", { class: "line", part: "line", "data-tone": tone }, icon(), h("span", {}, h("b", {}, title), detail && ` ${detail}`));
  return [
    shown && card(shown, { texts, position, count, ...rest }),
    live && !trouble && line(live.state, texts.of(live, "title"), texts.of(live, "explanation")),
    isFinished && !trouble && line("finished", texts.get("title.finished")),
    trouble && line("offline", "", texts.get(trouble === "unreachable" && shown ? "status.outdated" : `status.${trouble}`)),
  ];
}

function icon() {
  return h("span", { class: "icon", "aria-hidden": "true" });
}

function card(notice, { texts, position, count, isOpen, isConfirming, isBusy, mayDecide, message, showsReport, root }) {
  const button = (action, key, attributes = {}, values = {}) => {
    const named = { type: "button", part: "button", "data-action": action, "data-key": action + key };
    return h("button", { ...named, "aria-disabled": isBusy && "true", ...attributes }, texts.get(key, values));
  };
  const answers = (yes, no) => (action) =>
    mayDecide && h("span", { class: "answers", role: "group", "aria-label": action.summary },
      yes && button("yes", yes, { "data-effect": action.id }), button("no", no, { "data-effect": action.id }));
  const list = (name, actions, extra) => {
    const hidden = extra || isOpen ? 0 : Math.max(0, actions.length - MAX_LISTED);
    const items = actions.slice(0, actions.length - hidden).map((action) =>
      h("li", { "data-key": action.id }, h("span", {}, action.summary), extra?.(action)));
    return actions.length > 0 && h("div", { class: `list ${name}`, part: "list" },
      h("b", { id: name }, texts.get(`list.${name}`)),
      h("ul", { "aria-labelledby": name }, items, hidden > 0 && h("li", { class: "more" }, texts.get("list.more", { count: hidden }))));
  };

  const mayRetry = notice.retry_gate !== "closed";
  const isAdvised = ["retry", "wait"].includes(notice.advice);
  const next = notice.advice === "decide" && !mayDecide ? texts.get("next.ask_admin") : texts.of(notice, "next_step");
  const isRisky = notice.retry_gate === "confirm";
  const buttons = isConfirming
    ? h("div", { class: "confirm", role: "group", "aria-labelledby": "question" },
        h("b", { id: "question" }, texts.get("ask.retry")), button("confirm", "button.retry_anyway"), button("cancel", "button.cancel"))
    : h("div", { class: "buttons" },
        mayRetry && isAdvised && button("retry", "button.retry", { "data-primary": notice.advice === "retry" && !isRisky && notice.state !== "cancelled" }),
        button("details", "button.details", { "aria-expanded": String(isOpen), "aria-controls": isOpen && "details" }),
        notice.state !== "overdue" && button("dismiss", "button.dismiss"),
        count > 1 && button("next", "button.next", {}, { position, count }));

  return h("section", { class: "banner", part: "banner", "data-tone": notice.state, "data-key": notice.run_id, "aria-label": texts.get("card.name") },
    icon(),
    h("div", { class: "body" },
      h("p", { class: "title", part: "title" }, texts.of(notice, "title")),
      h("p", { class: "text" }, [texts.of(notice, "explanation"), notice.pause_reason].filter(Boolean).join(" "), " ", next && h("b", {}, next)),
      list("done", notice.done),
      list("under_way", notice.under_way),
      list("unseen", notice.unseen.map((tool) => ({ id: tool, summary: tool }))),
      list("in_doubt", notice.in_doubt, answers("button.happened", "button.not_happened")),
      list("unproven", notice.unproven, answers("button.happened", "button.not_happened")),
      list("not_done", notice.not_done.map((action) => ({ ...action, summary: texts.get(`not_done.${action.reason}`, action) }))),
      list("not_seen", notice.not_seen.map((kind) => ({ id: kind, summary: texts.get(`not_seen.${kind}`) }))),
      list("held", notice.held, answers(notice.task && "button.allow", "button.decline")),
      list("allowed", notice.allowed),
      notice.retry_effect && notice.advice !== "decide" && h("p", { class: "effect", "data-risky": isRisky }, texts.of(notice, "retry_effect")),
      buttons,
      message && h("p", { class: "message" }, texts.get(message)),
      isOpen && h("div", { class: "details", part: "details", id: "details" },
        h("div", { class: "buttons" },
          button("copy", "button.copy"),
          mayRetry && !isAdvised && !isConfirming && button("retry", "button.retry_anyway"),
          notice.errors_path && h("a", { href: new URL(notice.errors_path, root), target: "_blank", rel: "noopener" }, texts.get("button.errors"))),
        showsReport && h("textarea", { readonly: "", rows: 6, "aria-label": texts.get("button.copy") }, notice.report),
        timeline(notice, texts),
        notice.provider_message && h("div", { class: "provider" }, h("b", {}, texts.get("card.provider")), h("blockquote", {}, notice.provider_message)),
        ids(notice, texts))));
}

function timeline(notice, texts) {
  const steps = notice.timeline.map((event) =>
    h("li", { "data-status": event.status ?? event.kind },
      h("time", { datetime: event.at }, CLOCK.format(new Date(event.at))),
      h("span", {}, texts.get(`event.${event.kind}`, event), event.status && h("i", {}, ` ${texts.get(`outcome.${event.status}`)}`))));
  return h("ol", { "aria-label": texts.get("card.timeline") }, steps);
}

function ids(notice, texts) {
  const known = { run: notice.run_id, task: notice.task, correlation: notice.correlation_id, provider_request: notice.provider_request_id };
  return h("dl", {}, Object.entries(known).flatMap(([name, id]) => (id ? [h("dt", {}, texts.get(`card.${name}`)), h("dd", {}, id)] : [])));
}
