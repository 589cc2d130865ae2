import DEFAULTS from "../../notice-texts.js";

export class Texts {
  #table;

  constructor(replacements = {}) {
    for (const key of Object.keys(replacements)) {
      if (!(key in DEFAULTS)) console.warn(`<lasthop-notice> has no text "${key}".`);
    }
    this.#table = { ...DEFAULTS, ...replacements };
  }

  get(key, values = {}) {
    return String(this.#table[key] ?? "").replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole);
  }

  length(seconds) {
    const [unit, size] = seconds < 120 ? ["seconds", 1] : seconds < 7200 ? ["minutes", 60] : ["hours", 3600];
    return this.get(`unit.${unit}`, { count: Math.ceil(seconds / size) });
  }

  /** Why the server did nothing, from the body of its answer. */
  refusal({ code = "failed", decision, by, name } = {}) {
    if (!decision) return this.get(`refused.${code}`) || this.get("refused.failed");
    return this.get("refused.decided", { who: name ?? this.get(`who.${by}`), decision: this.get(`decided.${decision}`) });
  }

  /** One of the notice's own texts, such as its title. */
  of(notice, field) {
    const key = notice.text_keys[field];
    if (!key) return "";
    return this.get(key, {
      label: this.get(`cause.${notice.cause}.label`) || this.get("cause.unknown.label"),
      wait: this.length(notice.retry_in_s ?? 0),
      quiet: this.length(notice.quiet_s ?? 0),
      count: notice.done.length + notice.under_way.length,
    });
  }
}
