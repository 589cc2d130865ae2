const chat = `chats/${encodeURIComponent(new URLSearchParams(location.search).get("chat") ?? "demo")}`;
const $ = (selector) => document.querySelector(selector);
const item = (className, textContent, id = "") => Object.assign(document.createElement("li"), { className, textContent, id });
const notice = $("lasthop-notice");

async function load() {
  const { messages, bills, token } = await (await fetch(chat)).json();
  notice.token = token;
  $("#messages").replaceChildren(...messages.flatMap(({ id, question, answer }) => [item("user", question), item("agent", answer, id)]));
  $("#bills").replaceChildren(...bills.map(({ vendor, amount }) => item("bill", `${vendor}: ${amount}`)));
  $("#messages").scrollTop = $("#messages").scrollHeight;
}

async function ask(messageId, question) {
  showStop(true);
  try {
    const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(question) };
    const response = await fetch(`${chat}/messages/${messageId}`, request);
    await load();
    notice.refresh();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let piece; !(piece = await reader.read()).done; ) document.getElementById(messageId).append(piece.value);
    await load();
  } catch {
    // The notice says what became of the run.
  }
  showStop(false);
  notice.refresh();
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
