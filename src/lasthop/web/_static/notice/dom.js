// Builds elements from text only, and updates them in place, so that focus and selection survive each poll.

export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Gives `parent` these children. A node is kept if its place, name and `data-key` are the same. */
export function update(parent, children) {
  const wanted = children.filter(Boolean);
  wanted.forEach((next, place) => {
    const kept = [...parent.childNodes].slice(place).find((node) => isSame(node, next));
    if (!kept) return parent.insertBefore(next, parent.childNodes[place] ?? null);
    while (parent.childNodes[place] !== kept) parent.childNodes[place].remove();
    if (kept.nodeType === Node.TEXT_NODE) return kept.data === next.data || (kept.data = next.data);
    for (const name of new Set([...kept.getAttributeNames(), ...next.getAttributeNames()])) {
      if (!next.hasAttribute(name)) kept.removeAttribute(name);
      else if (kept.getAttribute(name) !== next.getAttribute(name)) kept.setAttribute(name, next.getAttribute(name));
    }
    update(kept, [...next.childNodes]);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function isSame(node, next) {
  return node.nodeName === next.nodeName && node.className === next.className && node.dataset?.key === next.dataset?.key;
}
