import { useChat } from "@ai-sdk/react";
import type { UIMessage } from "ai";
import type {} from "lasthop/react";
import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";

const id = (localStorage.chat ??= crypto.randomUUID()) as string;
const earlier = JSON.parse(localStorage.getItem("messages") ?? "[]") as UIMessage[];
const fetched = async <Answer,>(path: string) => (await (await fetch(path)).json()) as Answer;
const notice = await fetched<{ server: string; token: string }>(`/api/notice/${id}`);
void import(`${notice.server}/notice.js`);

function Chat() {
  const { messages, sendMessage, regenerate, status } = useChat({ id, messages: earlier });
  const [isLimited, setIsLimited] = useState(!earlier.length);
  const [bills, setBills] = useState<string[]>([]);
  useEffect(() => localStorage.setItem("messages", JSON.stringify(messages)), [messages]);
  // The user may be asked whether a bill was drafted, so the list follows every change of the run.
  const loadBills = () => void fetched<string[]>("/api/bills").then(setBills, () => {});
  const textOf = ({ parts }: UIMessage) => parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const requests = JSON.stringify(Object.fromEntries(messages.map((message) => [message.id, textOf(message)])));
  useEffect(loadBills, [status]);

  function send(form: FormData) {
    void sendMessage({ text: form.get("text") as string }, { body: { trouble: isLimited ? "rate-limit" : undefined } });
    setIsLimited(false);
  }

  function retry({ detail }: { detail: { task: string | null } }) {
    const asked = messages.find((message) => detail.task?.startsWith(`${message.id}:`));
    void regenerate({ messageId: asked?.id });
  }

  return (
    <>
      <main>
        <h1>Billing assistant</h1>
        <ol>
          {messages.map((message) => (
            <li key={message.id} className={message.role}>
              {textOf(message)}
            </li>
          ))}
        </ol>
        <lasthop-notice token={notice.token} requests={requests} onlasthop-retry={retry} onlasthop-change={loadBills} />
        <form action={send}>
          <input name="text" aria-label="Message" defaultValue="Bill Acme 1250 and Birch 480." required />
          <button disabled={status === "submitted" || status === "streaming"}>Send</button>
        </form>
      </main>
      <aside>
        <label>
          <input type="checkbox" checked={isLimited} onChange={(event) => setIsLimited(event.target.checked)} /> Rate
          limit after the writes
        </label>
        <h2>The billing system</h2>
        <ul>
          {bills.map((bill, position) => (
            <li key={position} className="bill">
              {bill}
            </li>
          ))}
        </ul>
      </aside>
    </>
  );
}

createRoot(document.querySelector("#chat")!).render(<Chat />);
