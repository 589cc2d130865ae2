// The way from a page to one session's routes.

const SERVER = new URL("../", import.meta.url);
const PATIENCE_MS = 8000;
const explained = new Set();

export function sessionOf(token) {
  try {
    const bytes = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)))).session;
  } catch {
    return null;
  }
}

export function rootOf(server) {
  return server ? new URL(server.replace(/\/?$/, "/"), document.baseURI) : SERVER;
}

/** Never throws. There is no `status` if the server was not reached. `waitS` is how long it may hold the request. */
export async function ask({ token, session, server, waitS = 0, cutter = new AbortController() }, path, sent) {
  const own = encodeURIComponent(session ?? sessionOf(token) ?? "unknown");
  const timer = setTimeout(() => cutter.abort(), waitS * 1000 + PATIENCE_MS);
  try {
    const response = await fetch(new URL(`api/v1/sessions/${own}/${path}`, rootOf(server)), {
      method: sent ? "POST" : "GET",
      headers: { authorization: `Bearer ${token}`, ...(sent && { "content-type": "application/json" }) },
      body: sent && JSON.stringify(sent),
      keepalive: Boolean(sent),
      signal: cutter.signal,
    });
    explained.add(rootOf(server).href); // this page may call it, so a later failure is an outage
    return { ok: response.ok, status: response.status, body: await response.json().catch(() => null) };
  } catch {
    if (!cutter.signal.aborted) explainRefusal(server).catch(() => {});
    return { ok: false };
  } finally {
    clearTimeout(timer);
  }
}

/** To a script, a refused origin looks like an outage. A request whose answer it may not read tells them apart. */
async function explainRefusal(server) {
  const root = rootOf(server);
  if (root.origin === location.origin || explained.has(root.href)) return;
  await fetch(new URL("notice.js", root), { mode: "no-cors", cache: "no-store", credentials: "omit" });
  if (explained.has(root.href)) return;
  explained.add(root.href);
  console.warn(`Lasthop: ${root} answers, but not to this page. Most likely ${location.origin} is missing from its `
    + "LASTHOP_ALLOWED_ORIGINS, or its own name from LASTHOP_ALLOWED_HOSTS.");
}
