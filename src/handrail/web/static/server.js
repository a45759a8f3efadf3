// Sends requests to the server, and updates the page from its responses.

// The token arrives in the address. It moves to storage, so that a copied link holds no secret.
const address = new URL(location);
if (address.searchParams.has("token")) {
  localStorage.setItem("token", address.searchParams.get("token"));
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

const NO_ANSWER = "Handrail is not answering. If you started it again, open the new address that it printed.";

export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

/** Return the response, or null if the server is gone or rejects the token. */
export async function request(url, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}`, ...options.headers };
  const response = await fetch(url, { ...options, headers }).catch(() => null);
  const reached = response && response.status !== 401;
  if (!options.signal?.aborted) document.getElementById("offline").hidden = Boolean(reached);
  return reached ? response : null;
}

/** Post `fields` and return the answer. On an error, show it in `form` and return null. */
export async function post(url, fields, form) {
  const error = form.querySelector(".error");
  error.textContent = "";
  const response = await request(url, { method: "POST", body: JSON.stringify(fields) });
  const answer = (await response?.json().catch(() => null)) ?? { error: NO_ANSWER };
  if (!answer.error) return answer;
  error.textContent = answer.error;
  error.scrollIntoView({ block: "nearest" });
  return null;
}

export function follow({ location: next }) {
  if (next) location.assign(next);
  else if (next === "") location.reload();
}

/** Fetch this page again, and change only what differs in its live parts. */
const latest = new Map(); // by path, the request whose answer counts
export async function refresh(url = location.href) {
  const [mine, path] = [Symbol(), new URL(url, location).pathname];
  latest.set(path, mine);
  const response = await request(url, { headers: { Accept: "text/html" } });
  const html = await response?.text();
  if (!html || mine !== latest.get(path)) return;
  const fresh = new DOMParser().parseFromString(html, "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const twin = fresh.getElementById(part.id);
    if (twin) morph(part, twin);
  }
}

/** Update `old` to match `fresh`, keeping focus, selection, scrolling and what the user has folded. */
export function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.matches(".nested")) return; // its entries arrive on their own
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" && old.foldedByUser) continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const named = new Map();
  for (const child of [...old.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) named.set(child.id, child);
    else child.remove();
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? named.get(child.id) : next?.id ? null : next;
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? child, next);
    if (match) morph(match, child);
  }
  while (next) {
    const extra = next;
    next = next.nextSibling;
    extra.remove();
  }
}

addEventListener("click", ({ target }) => {
  const details = target.closest("summary")?.parentElement;
  if (details) details.foldedByUser = true;
});
