// A notice's actions, and the buttons with which the user decides on them.
import { h } from "./dom.js";
import { moment } from "./times.js";

const MAX_LISTED = 5;

/** `denying` is the id and version of the action whose "No, it did not" waits to be confirmed. */
export function lists(notice, { texts, button, isOpen, mayDecide, denying }) {
  const group = (action, ...buttons) => h("span", { class: "answers", role: "group", "aria-label": action.summary }, choices(action, buttons));
  const choices = ({ id, version }, buttons) =>
    buttons.filter(Boolean).map(([name, key]) => button(name, `button.${key}`, { "data-effect": id, "data-version": version }));
  const didIt = (action) => mayDecide && (denying === `${action.id} ${action.version}`
    ? h("span", { class: "confirm", role: "group", "aria-labelledby": "sure" },
        h("b", { id: "sure" }, texts.get("ask.not_happened")), choices(action, [["no", "confirm_not_happened"], ["keep", "cancel"]]))
    : group(action, ["yes", "happened"], ["deny", "not_happened"]));
  const mayIt = (action) => mayDecide && group(action, notice.task && ["yes", "allow"], ["no", "decline"]);
  const undo = (action) => action.revocable_by && group(action, ["take-back", "take_back"]);

  const list = (name, actions, { heading = name, buttons, isTimed } = {}) => {
    const hidden = buttons || isOpen ? 0 : Math.max(0, actions.length - MAX_LISTED);
    const items = actions.slice(0, actions.length - hidden).map((action) =>
      h("li", { "data-key": action.id },
        h("span", {}, action.summary, action.details && ` (${action.details})`, isTimed && [" ", moment(action.at)]), buttons?.(action)));
    return actions.length > 0 && h("div", { class: `list ${name}`, part: "list" },
      h("b", { id: name }, texts.get(`list.${heading}`)),
      h("ul", { "aria-labelledby": name }, items, hidden > 0 && h("li", { class: "more" }, texts.get("list.more", { count: hidden }))));
  };
  const doubts = (name) => list(name, notice[name], { heading: mayDecide ? name : `${name}_no_say`, buttons: didIt, isTimed: true });

  return [
    list("done", notice.done, { heading: notice.state === "finished" ? "did" : "done" }),
    list("under_way", notice.under_way),
    list("unseen", notice.unseen.map((tool) => ({ id: tool, summary: tool }))),
    doubts("in_doubt"),
    doubts("unproven"),
    list("failed", notice.failed),
    list("not_done", notice.not_done.map((action) => ({ ...action, summary: texts.get(`not_done.${action.reason}`, action) }))),
    list("not_seen", notice.not_seen.map((kind) => ({ id: kind, summary: texts.get(`not_seen.${kind}`) }))),
    list("held", notice.held, { buttons: mayIt }),
    ...["allowed", "declined", "not_happened"].map((name) => list(name, notice[name], { buttons: undo })),
  ];
}
