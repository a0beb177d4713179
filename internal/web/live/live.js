"use strict";
// The page is fetched again and patched in place, so that scrolling and focus stay.
const everyMillis = 3000, patienceMillis = 8000;

// A block of the page that holds some of the selection stays whole, since a part of it would be false beside a newer one.
function held(node) {
  const selection = getSelection();
  if (!node.matches?.("main > *") || selection.isCollapsed || !selection.containsNode(node, true)) return false;
  node.dataset.paused = "";
  return true;
}

function patch(old, fresh) {
  if (held(old)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) {
    if (!old.isEqualNode(fresh)) old.replaceWith(fresh);
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const olds = [...old.childNodes], freshes = [...fresh.childNodes];
  freshes.forEach((child, i) => olds[i] ? patch(olds[i], child) : old.append(child));
  for (const child of olds.slice(freshes.length)) if (!held(child)) child.remove();
}

async function refresh() {
  let answered = false;
  try {
    const response = await fetch(location.href, {signal: AbortSignal.timeout(patienceMillis)});
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    patch(document.querySelector("main"), fresh.querySelector("main"));
    document.title = fresh.title;
    answered = true;
  } catch {
    // The banner says so.
  }
  document.getElementById("stale").hidden = answered;
  document.body.classList.toggle("stale", !answered);
  setTimeout(refresh, everyMillis);
}
setTimeout(refresh, everyMillis);
