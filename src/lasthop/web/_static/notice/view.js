// What the element shows, from its state. Buttons only name their action; the element carries it out.
import { h } from "./dom.js";
import { lists } from "./lists.js";
import { moment } from "./times.js";

export const LIVE_STATES = ["queued", "running", "slow"];
const LONGEST_REQUEST = 80;

export function view({ texts, shown, position, count, live, isFinished, trouble, ...rest }) {
  const line = (tone, title, detail) =>
    h("div", { class: "line", part: "line", "data-tone": tone }, icon(), h("span", {}, h("b", {}, title), detail && ` ${detail}`));
  return [
    shown && card(shown, { texts, position, count, ...rest }),
    !shown && rest.message && line("unsure", "", rest.message),
    live && !trouble && line(live.state, texts.of(live, "title"), texts.of(live, "explanation")),
    isFinished && !trouble && line("finished", texts.get("title.finished")),
    trouble && line("offline", "", texts.get(trouble === "unreachable" && shown ? "status.outdated" : `status.${trouble}`)),
  ];
}

function icon() {
  return h("span", { class: "icon", "aria-hidden": "true" });
}

function card(notice, { texts, position, count, isOpen, isConfirming, isBusy, mayDecide, message, showsReport, root, request, denying }) {
  const button = (action, key, attributes = {}, values = {}) => {
    const named = { type: "button", part: "button", "data-action": action, "data-key": action + key };
    return h("button", { ...named, "aria-disabled": isBusy && "true", ...attributes }, texts.get(key, values));
  };

  const mayRetry = notice.retry_gate !== "closed";
  const isAdvised = ["retry", "wait", "check"].includes(notice.advice);
  const next = texts.of(notice, "next_step");
  const said = [texts.of(notice, "explanation"), notice.pause_reason, texts.of(notice, "answer")].filter(Boolean).join(" ");
  const isUnsure = notice.state === "finished" && (notice.answer || notice.in_doubt.length || notice.unproven.length);
  const isRisky = notice.retry_gate === "confirm";
  const buttons = isConfirming
    ? h("div", { class: "confirm", role: "group", "aria-labelledby": "question" },
        h("b", { id: "question" }, texts.get("ask.retry")), button("confirm", "button.retry_anyway"), button("cancel", "button.cancel"))
    : h("div", { class: "buttons" },
        mayRetry && isAdvised && button("retry", "button.retry", { "data-primary": notice.advice === "retry" && !isRisky && notice.state !== "cancelled" }),
        button("details", "button.details", { "aria-expanded": String(isOpen), "aria-controls": isOpen && "details" }),
        notice.state !== "overdue" && button("dismiss", "button.dismiss"),
        count > 1 && button("next", "button.next", {}, { position, count }));

  return h("section", { class: "banner", part: "banner", "data-tone": isUnsure ? "unsure" : notice.state, "data-key": notice.run_id, "aria-label": texts.get("card.name") },
    icon(),
    h("div", { class: "body" },
      notice.asked_at && h("p", { class: "request", part: "request" }, named(request, texts), " ", moment(notice.asked_at)),
      h("p", { class: "title", part: "title" }, texts.of(notice, "title")),
      h("p", { class: "text" }, [said, texts.of(notice, "changes")].filter(Boolean).join(" "), " ", next && h("b", {}, next)),
      lists(notice, { texts, button, isOpen, mayDecide, denying }),
      notice.retry_effect && notice.advice !== "decide" && h("p", { class: "effect", "data-risky": isRisky }, texts.of(notice, "retry_effect")),
      buttons,
      message && h("p", { class: "message" }, message),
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

function named(request, texts) {
  if (!request) return texts.get("card.request");
  const letters = [...request];
  return texts.get("card.request_named", { request: letters.length > LONGEST_REQUEST ? `${letters.slice(0, LONGEST_REQUEST).join("")}…` : request });
}

function timeline(notice, texts) {
  const steps = notice.timeline.map((event) =>
    h("li", { "data-status": event.status ?? event.kind },
      moment(event.at, { withDay: false }),
      h("span", {}, texts.get(`event.${event.kind}`, event), event.status && h("i", {}, ` ${texts.get(`outcome.${event.status}`)}`))));
  return h("ol", { "aria-label": texts.get("card.timeline") }, steps);
}

function ids(notice, texts) {
  const known = { run: notice.run_id, task: notice.task, correlation: notice.correlation_id, provider_request: notice.provider_request_id };
  const rows = Object.entries(known).flatMap(([name, id]) => (id ? [[texts.get(`card.${name}`), id]] : []));
  return h("dl", {}, [...rows, ...Object.entries(notice.tags)].flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, String(value))]));
}
