// The way from a page to one session's routes.

const SERVER = new URL("../", import.meta.url);
const PATIENCE_MS = 8000;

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
    return { ok: response.ok, status: response.status, body: await response.json().catch(() => null) };
  } catch {
    return { ok: false };
  } finally {
    clearTimeout(timer);
  }
}
