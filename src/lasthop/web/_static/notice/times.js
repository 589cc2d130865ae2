import { h } from "./dom.js";

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const CALENDAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function moment(at, { withDay = new Date(at).toDateString() !== new Date().toDateString() } = {}) {
  return h("time", { datetime: at }, (withDay ? CALENDAR : CLOCK).format(new Date(at)));
}
