/** False if the browser allows no way to copy. `host` takes a helper element for a moment. */
export async function copyText(text, host) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Pages on plain HTTP have no clipboard API.
    const focused = host.getRootNode().activeElement;
    const field = Object.assign(document.createElement("textarea"), { value: text, readOnly: true });
    Object.assign(field.style, { position: "fixed", opacity: 0 });
    host.append(field);
    field.select();
    const isCopied = document.execCommand("copy");
    field.remove();
    focused?.focus();
    return isCopied;
  }
}
