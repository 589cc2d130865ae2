// Conveniences only: every page works without them.
import { copyText } from "../copy.js";

const LIVE_EVERY_MS = 3000;
const SEND_AGAIN_AFTER_MS = 5000;
const FORMATS = {
  full: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" }),
  axis: new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" }),
};
const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

function ago(date) {
  const seconds = (Date.now() - date) / 1000;
  if (seconds < -60 || seconds > 14 * 86400) return FORMATS.axis.format(date);
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
  return unit ? `${Math.floor(seconds / size)} ${unit} ago` : "just now";
}

function enhance() {
  for (const time of document.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.textContent = FORMATS[time.dataset.style]?.format(date) ?? ago(date);
    time.title = `${FORMATS.full.format(date)} (${time.dateTime})`;
  }
  for (const button of document.querySelectorAll("[data-copy], [data-back]")) button.hidden = false;
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
}

/** The word on the operator's last action stays, and so does the keyboard's place. */
function refresh(main, fresh) {
  const controls = (root) => [...root.querySelectorAll("a, button, summary")];
  const focused = document.activeElement;
  const alike = (root) => controls(root).filter((control) => control.outerHTML === focused.outerHTML);
  const place = alike(main).indexOf(focused);
  fresh.prepend(...main.querySelectorAll(":scope > .flash[role=status]"));
  main.replaceWith(fresh);
  alike(fresh)[place]?.focus({ preventScroll: true });
}

/** A page with something under way follows it, but never under the operator's hands. */
async function followRun() {
  const main = document.querySelector("main");
  if (!main.querySelector("[data-live]")) return;
  const isInUse = () => main.querySelector(":is(input, textarea, select):focus, .menu[open], :popover-open") || !getSelection().isCollapsed;
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!isInUse()) refresh(main, page.querySelector("main"));
    enhance();
  }
  setTimeout(followRun, LIVE_EVERY_MS);
}

document.addEventListener("click", async ({ target }) => {
  closeMenus(target);
  if (target.matches("[data-back]")) history.back();
  if (target.matches("[data-copy]")) {
    target.dataset.name ??= target.textContent;
    target.textContent = (await copyText(target.dataset.copy, document.body)) ? "Copied" : "Could not copy";
    setTimeout(() => (target.textContent = target.dataset.name), 1500);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeMenus(null);
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    document.querySelector(".find input")?.focus();
  }
});

document.addEventListener("change", ({ target }) => target.closest("[data-submit-on-change]")?.requestSubmit());

// The second click of a double click sends nothing.
const sentForms = new Set();
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (sentForms.has(event.target)) event.preventDefault();
  sentForms.add(event.target);
  setTimeout(() => sentForms.delete(event.target), SEND_AGAIN_AFTER_MS);
});
addEventListener("pageshow", () => sentForms.clear());

// Keeps empty fields out of a filter's URL. Its days are the browser's, as the page's times are.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get") return;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const namesADay = /day|-/i.test(`${formData.get("since")} ${formData.get("until")}`);
  if (formData.has("zone")) formData.set("zone", namesADay && zone !== "UTC" ? zone : "");
  const filled = [...formData].filter(([, value]) => value !== "");
  for (const name of new Set(formData.keys())) formData.delete(name);
  for (const [name, value] of filled) formData.append(name, value);
});

enhance();
setInterval(enhance, 30000);
setTimeout(followRun, LIVE_EVERY_MS);
