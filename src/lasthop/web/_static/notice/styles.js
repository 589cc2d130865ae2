// A constructed sheet, which a page's content security policy allows where it forbids inline styles.
export const styles = new CSSStyleSheet();

styles.replaceSync(`
:host {
  display: block;
  font: var(--lasthop-font, 14px/1.45 system-ui, sans-serif);
  overflow-wrap: anywhere;
  text-align: start;
}
:host([hidden]), [hidden] { display: none; }
:host([theme="light"]) .frame { color-scheme: light; }
:host([theme="dark"]) .frame { color-scheme: dark; }
.frame {
  color-scheme: light dark;
  --text: var(--lasthop-text, light-dark(#1b1c22, #e8e9ee));
  --dim: var(--lasthop-muted, light-dark(#5b5f72, #a4a8b8));
  --surface: var(--lasthop-background, light-dark(#ffffff, #1c1d24));
  --border: var(--lasthop-border, light-dark(#d5d7df, #3a3d49));
  --accent: var(--lasthop-accent, #4f5bd5);
  --bad: var(--lasthop-error, light-dark(#c62f3a, #ff7b81));
  --warn: var(--lasthop-warning, light-dark(#8f5400, #f0b24e));
  --good: var(--lasthop-success, light-dark(#187a48, #4cc38a));
  --radius: var(--lasthop-radius, 10px);
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 6px;
  color: var(--text);
  outline: none;
}
* { box-sizing: border-box; margin: 0; padding: 0; }
b { font-weight: 600; }
ul, ol { list-style: none; }
.announcer { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); white-space: nowrap; }

.banner, .line { --tone: var(--dim); display: flex; gap: 10px; background: var(--surface); border: 1px solid var(--border); border-radius: var(--radius); }
.banner { padding: 12px 14px; max-height: var(--lasthop-max-height, 70vh); overflow-y: auto; }
.line { padding: 7px 14px; color: var(--dim); }
.line b { color: var(--text); font-weight: 500; }
[data-tone="stopped"], [data-tone="lost"] { --tone: var(--bad); border-color: color-mix(in srgb, var(--bad) 45%, var(--border)); }
[data-tone="paused"], [data-tone="slow"], [data-tone="overdue"], [data-tone="unsure"] { --tone: var(--warn); }
[data-tone="finished"] { --tone: var(--good); }
[data-tone="offline"] { border-style: dashed; }

.icon { flex: none; width: 18px; height: 18px; margin-top: 1px; border-radius: 50%; background: var(--tone); color: var(--surface); font: 700 12px/18px system-ui, sans-serif; text-align: center; }
.icon::before { content: "!"; }
[data-tone="cancelled"] > .icon::before { content: ""; display: block; width: 6px; height: 6px; margin: 6px; background: var(--surface); }
[data-tone="paused"] > .icon::before { content: ""; display: block; width: 6px; height: 8px; margin: 5px 6px; box-sizing: border-box; border-inline: 2px solid var(--surface); }
[data-tone="finished"] > .icon::before { content: "✓"; }
:is([data-tone="offline"], [data-tone="unsure"]) > .icon::before { content: "?"; }
:is([data-tone="queued"], [data-tone="running"], [data-tone="slow"]) > .icon { background: none; border: 2px solid var(--border); border-top-color: var(--tone); animation: turn 1s linear infinite; }
:is([data-tone="queued"], [data-tone="running"], [data-tone="slow"]) > .icon::before { content: none; }
@keyframes turn { to { rotate: 1turn; } }
@media (prefers-reduced-motion: reduce) { .icon { animation: none !important; } }

.body { flex: 1; min-width: 0; height: fit-content; display: grid; grid-template-columns: minmax(0, 1fr); gap: 8px; }
.title { font-weight: 650; margin-bottom: -6px; }
.request { margin-bottom: -6px; color: var(--dim); font-size: 0.88em; }
.text b { font-weight: 550; }
.list > b, .provider > b { color: var(--dim); font-size: 0.88em; }
.list li { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 10px; padding-inline-start: 18px; }
.list li > :first-child::before { display: inline-block; width: 18px; margin-inline-start: -18px; font-weight: 700; color: var(--dim); content: "•" / ""; }
.done li > :first-child::before { content: "✓" / ""; color: var(--good); }
.in_doubt, .unproven, .held, .not_done { display: grid; gap: 4px; padding: 8px 10px; border-radius: calc(var(--radius) * 0.7); background: color-mix(in srgb, var(--warn) 11%, transparent); }
:is(.in_doubt, .unproven, .held, .not_done) > b { color: var(--warn); font-size: 1em; }
:is(.in_doubt, .unproven, .held, .allowed, .declined, .not_happened) ul { display: grid; gap: 6px; }
:is(.in_doubt, .unproven, .held, .allowed, .declined, .not_happened) li { justify-content: space-between; }
:is(.declined, .not_happened, .failed) li > :first-child::before { content: "✗" / ""; }
.list time { white-space: nowrap; font-size: 0.88em; }
.more, .effect { color: var(--dim); }
.effect[data-risky], .confirm b { color: var(--warn); font-weight: 550; }
.message { font-weight: 550; }

.buttons, .confirm, .answers { display: flex; flex-wrap: wrap; align-items: center; gap: 6px; }
.confirm b { width: 100%; }
button { min-height: 32px; padding: 4px 12px; font: inherit; font-weight: 500; color: var(--text); background: var(--surface); border: 1px solid var(--border); border-radius: calc(var(--radius) * 0.7); cursor: pointer; }
button:hover { border-color: var(--dim); }
button[data-primary] { color: var(--lasthop-on-accent, #fff); background: var(--accent); border-color: var(--accent); }
button[aria-disabled] { opacity: 0.6; cursor: progress; }
button[data-action="next"] { margin-inline-start: auto; }
a { padding: 4px 6px; color: inherit; }
:is(button, a, textarea):focus-visible { outline: 2px solid var(--text); outline-offset: 2px; }
@media (pointer: coarse) { button { min-height: 44px; } }

.details { display: grid; grid-template-columns: minmax(0, 1fr); gap: 10px; margin-top: 2px; padding-top: 10px; border-top: 1px solid var(--border); font-size: 0.93em; }
ol li { display: flex; gap: 12px; padding: 1px 0; }
time { flex: none; color: var(--dim); font-variant-numeric: tabular-nums; }
i { color: var(--dim); font-style: normal; }
[data-status="failed"] i, [data-status="stopped"] span { color: var(--bad); }
blockquote { margin-top: 2px; padding-inline-start: 10px; border-inline-start: 2px solid var(--border); }
dl { display: grid; grid-template-columns: auto minmax(0, 1fr); gap: 1px 12px; color: var(--dim); overflow-wrap: normal; }
dd, textarea { font: 0.92em/1.6 ui-monospace, Menlo, Consolas, monospace; overflow-wrap: anywhere; }
`);
