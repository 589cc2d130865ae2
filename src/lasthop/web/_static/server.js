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

/** Never throws. There is no `status` if the server was not reached. */
export async function ask({ token, session, server }, path, sent) {
  const own = encodeURIComponent(session ?? sessionOf(token) ?? "unknown");
  try {
    const response = await fetch(new URL(`api/v1/sessions/${own}/${path}`, rootOf(server)), {
      method: sent ? "POST" : "GET",
      headers: { authorization: `Bearer ${token}`, ...(sent && { "content-type": "application/json" }) },
      body: sent && JSON.stringify(sent),
      keepalive: Boolean(sent),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    return { ok: response.ok, status: response.status, body: await response.json().catch(() => null) };
  } catch {
    return { ok: false };
  }
}
