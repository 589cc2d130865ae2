const chat = `chats/${encodeURIComponent(new URLSearchParams(location.search).get("chat") ?? "demo")}`;
const $ = (selector) => document.querySelector(selector);
const item = (className, textContent, id = "") => Object.assign(document.createElement("li"), { className, textContent, id });
const notice = $("lasthop-notice");

async function load() {
  const { messages, bills, token } = await (await fetch(chat)).json();
  notice.token = token;
  $("#messages").replaceChildren(...messages.flatMap(({ id, question, answer }) => [item("user", question), item("agent", answer, id)]));
  showBills(bills);
  $("#messages").scrollTop = $("#messages").scrollHeight;
}

async function ask(messageId, question) {
  showStop(true);
  try {
    const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(question) };
    const response = await fetch(`${chat}/messages/${messageId}`, request);
    await load();
    notice.refresh();
    const bubble = document.getElementById(messageId);
    for await (const { answer, receipt } of events(response)) {
      bubble.textContent = answer;
      if (receipt) bubble.dataset.lasthopReceipt = receipt; // receipts.js acknowledges it once it is on the screen
    }
    showBills((await (await fetch(chat)).json()).bills);
  } catch {
    // The notice says what became of the run.
  }
  showStop(false);
  notice.refresh();
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function showBills(bills) {
  $("#bills").replaceChildren(...bills.map(({ vendor, amount }) => item("bill", `${vendor}: ${amount}`)));
}

function showStop(isWorking) {
  $("#stop").hidden = !isWorking;
  $("#send").hidden = $("#send").disabled = isWorking;
}

notice.addEventListener("lasthop-retry", ({ detail }) => ask(detail.task, {}));
notice.addEventListener("lasthop-token-refused", load);
$("#stop").addEventListener("click", () => fetch(`${chat}/stop`, { method: "POST" }));
$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  ask(crypto.randomUUID(), { text: event.target.text.value, trouble: $("#trouble").value });
  event.target.text.value = "";
});
load();
