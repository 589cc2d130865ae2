// The page shows what the server has saved, and loads it again whenever a run changes. A stream only adds a draft.
const chat = `chats/${encodeURIComponent(new URLSearchParams(location.search).get("chat") ?? "demo")}`;
const $ = (selector) => document.querySelector(selector);
const item = (className, textContent) => Object.assign(document.createElement("li"), { className, textContent });
const notice = $("lasthop-notice");

const streams = new Map(); // by message id
let messages = [];
let notices = [];
let unsent = null; // it stays in the box until the server has it
let [loads, loaded] = [0, 0]; // replies may come out of order

async function load() {
  const mine = ++loads;
  $("#bills").ariaBusy = "true";
  const saved = await fetch(chat).then((response) => response.ok && response.json()).catch(() => null);
  if (!saved) return void setTimeout(() => mine === loads && load(), 2000);
  if (mine < loaded) return;
  [loaded, messages] = [mine, saved.messages];
  $("#bills").ariaBusy = String(mine < loads);
  notice.token ||= saved.token;
  notice.requests = Object.fromEntries(messages.map(({ id, question }) => [id, question]));
  $("#bills").replaceChildren(...saved.bills.map(({ vendor, amount }) => item("bill", `${vendor}: ${amount}`)));
  if (messages.some(({ id }) => id === unsent?.id)) {
    if ($("form").text.value === unsent.text) $("form").text.value = "";
    unsent = null;
    $("#problem").textContent = "";
  }
  show();
  // receipts.js acknowledges each once its answer is on the screen.
  for (const { id, receipt } of saved.receipts) document.getElementById(id).dataset.lasthopReceipt = receipt;
}

function show() {
  for (const { id, question, answer } of messages) {
    if (!document.getElementById(id)) {
      $("#messages").append(item("user", question), Object.assign(item("agent"), { id }));
      $("#messages").scrollTop = $("#messages").scrollHeight;
    }
    const bubble = document.getElementById(id);
    const text = answer ?? (isStreaming(id) ? streams.get(id).draft : "");
    bubble.classList.toggle("draft", answer === null);
    if (bubble.textContent !== text) {
      bubble.textContent = text;
      bubble.scrollIntoView({ block: "nearest" });
    }
  }
  const isWorking = [...streams.keys()].some(isStreaming) || notices.some(isLive);
  $("#stop").hidden = !isWorking;
  $("#send").hidden = $("#send").disabled = isWorking;
  if (!isWorking) $("#stop").textContent = "Stop";
}

const isLive = ({ state }) => state === "running" || state === "slow";

/** A connection may hang long after its run has ended. */
function isStreaming(id) {
  const hasStopped = notices.some((each) => each.task === id && !isLive(each) && each.run_id !== streams.get(id)?.retries);
  return streams.has(id) && !hasStopped && !messages.some((each) => each.id === id && each.answer !== null);
}

async function ask(id, question, retries) {
  const stream = { draft: "", retries };
  streams.set(id, stream);
  show();
  const response = await post(`messages/${id}`, question);
  load();
  notice.refresh();
  try {
    for await (const { answer } of response ? events(response) : []) {
      stream.draft = answer;
      show();
    }
  } catch {
    // The notice says what became of the run.
  }
  await load();
  if (streams.get(id) === stream) streams.delete(id);
  show();
  notice.refresh();
}

async function post(path, body) {
  $("#problem").textContent = "";
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`${chat}/${path}`, request).catch(() => null);
  if (response?.ok) return response;
  $("#problem").textContent = "That could not be sent: the server did not answer. Try again.";
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

notice.addEventListener("lasthop-change", ({ detail }) => {
  notices = detail.state === "unreachable" ? detail.notices.filter((each) => !isLive(each)) : detail.notices;
  show();
  load();
});
notice.addEventListener("lasthop-retry", ({ detail }) => ask(detail.task, {}, detail.runId));
notice.addEventListener("lasthop-token-refused", () => {
  notice.token = "";
  load();
});
$("#show-finished").addEventListener("change", ({ target }) => notice.toggleAttribute("show-finished", target.checked));
$("#stop").addEventListener("click", async () => {
  if ((await post("stop")) && !$("#stop").hidden) $("#stop").textContent = "Stopping…"; // a write under way ends first
});
$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = event.target.text.value;
  // The same id again, in case the first try did arrive.
  if (unsent?.text !== text) unsent = { id: crypto.randomUUID(), text };
  ask(unsent.id, { text, trouble: $("#trouble").value });
});
load();
