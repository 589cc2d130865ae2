// Acknowledges blocks. An element with a `data-lasthop-receipt` attribute needs no further code.
import { ask } from "./server.js";

const ATTRIBUTE = "data-lasthop-receipt";
const MEDIA = "img, svg > *, canvas, video, iframe";
const RETRY_AFTER_MS = [0, 1000, 3000, 10000, 30000, 60000];
const LOOK_EVERY_MS = 150;
const DETACHED_FOR_AT_MOST_MS = 10 * 60 * 1000;

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const sent = new Map();

/** The client has this revision. Resolves to whether the server took that. */
export function received(receipt, options = {}) {
  return acknowledge(receipt, "received", options);
}

/** Waits until `element` is really shown, with content, in a visible tab; and only then acknowledges. */
export async function rendered(receipt, element, options = {}) {
  const hadReceipt = element.getAttribute(ATTRIBUTE) === receipt;
  // An element that now holds a later revision proves nothing of this one.
  const isOver = () => options.signal?.aborted || (hadReceipt && element.getAttribute(ATTRIBUTE) !== receipt);
  for (let attachedAt = Date.now(); !isOver() && Date.now() - attachedAt < DETACHED_FOR_AT_MOST_MS; ) {
    if (element.isConnected) attachedAt = Date.now();
    if (await isShown(element)) {
      // The second callback comes after the frame that holds the element was painted.
      await new Promise((painted) => requestAnimationFrame(() => requestAnimationFrame(painted)));
      if ((await isShown(element)) && !isOver()) return acknowledge(receipt, "rendered", options);
    }
    await sleep(LOOK_EVERY_MS);
  }
  return false;
}

async function isShown(element) {
  if (document.hidden || !element.isConnected) return false;
  const visible = [...withContent(element)].filter((part) => part.checkVisibility({ opacityProperty: true, visibilityProperty: true }));
  if (!visible.length) return false;
  // Only an observer knows what the ancestors clip. The margin admits what is above or below the window.
  const entries = await new Promise((measured) => {
    const observer = new IntersectionObserver((all) => (observer.disconnect(), measured(all)), { rootMargin: "1000000px 0px" });
    visible.forEach((part) => observer.observe(part));
  });
  return entries.some(({ intersectionRect }) => intersectionRect.width > 0 && intersectionRect.height > 0);
}

/** The boxes within `element` that hold text or a picture themselves. */
function* withContent(element) {
  const nodes = [...(element.shadowRoot?.childNodes ?? []), ...element.childNodes];
  if (element.matches(MEDIA) || nodes.some((node) => node instanceof Text && node.data.trim())) {
    let box = element;
    while (box.parentElement && getComputedStyle(box).display === "contents") box = box.parentElement;
    yield box;
  }
  for (const node of nodes) if (node instanceof Element) yield* withContent(node);
}

function acknowledge(receipt, status, options) {
  const key = `${receipt} ${status} ${options.upTo}`;
  if (!sent.has(key)) {
    const delivery = deliver({ receipt, status, up_to: options.upTo }, options).then((isTaken) => {
      if (!isTaken) sent.delete(key); // so that a later call tries again
      return isTaken;
    });
    sent.set(key, delivery);
  }
  return sent.get(key);
}

async function deliver(word, options) {
  for (const wait of RETRY_AFTER_MS) {
    await sleep(wait);
    // Read each time, since the page may set or renew it meanwhile.
    const holder = document.querySelector("lasthop-notice[token], [data-lasthop-token]");
    const token = options.token ?? holder?.getAttribute("token") ?? holder?.dataset.lasthopToken;
    if (!token && wait) console.warn("Lasthop: a receipt needs a viewer token, in <lasthop-notice token> or data-lasthop-token.");
    const { ok, status } = token ? await ask({ token, server: options.server }, "receipts", word) : {};
    if (ok || status === 403 || status === 422) return Boolean(ok);
  }
  return false;
}

const watched = new WeakMap();

function watch(element) {
  const receipt = element.getAttribute(ATTRIBUTE);
  if (!receipt || watched.get(element) === receipt) return;
  watched.set(element, receipt);
  received(receipt);
  rendered(receipt, element);
}

function watchWithin(node) {
  if (node instanceof Element) [node, ...node.querySelectorAll(`[${ATTRIBUTE}]`)].forEach(watch);
}

new MutationObserver((changes) => {
  for (const { type, target, addedNodes } of changes) type === "attributes" ? watch(target) : addedNodes.forEach(watchWithin);
}).observe(document, { subtree: true, childList: true, attributeFilter: [ATTRIBUTE] });
watchWithin(document.documentElement);
