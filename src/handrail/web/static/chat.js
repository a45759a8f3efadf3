// The Chat page: places the entries that the server renders, and handles the message box.

import { attachMenu } from "./menu.js";
import { follow, morph, pause, post, refresh, request } from "./server.js";

const byId = (id) => document.getElementById(id);
const [main, scroller, composer] = ["main", "scroller", "composer"].map(byId);
const { text, approvals } = composer.elements;
const address = main.dataset.address;
const title = document.title;
const draft = `draft ${address}`;
const isOpen = () => ["idle", "working", "asking"].includes(main.dataset.state);

function show({ entries, state, usage }) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
  for (const { id, parent, html } of entries) {
    const template = document.createElement("template");
    template.innerHTML = html;
    const [old, fresh] = [byId(`entry-${id}`), template.content.firstElementChild];
    if (old) morph(old, fresh);
    else (parent === null ? byId("entries") : byId(`nested-${parent}`)).append(fresh);
  }
  const before = main.dataset.state;
  main.dataset.state = state;
  byId("usage").textContent = usage;
  document.title = state === "asking" ? `Approve? · ${title}` : title;
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
  if (state === "asking" && entries.length) reveal(document.querySelector(".approval"));
  if (state !== before) refresh();
}

function reveal(element) {
  for (let fold = element; (fold = fold?.parentElement.closest("details")); ) fold.open = true;
  element?.scrollIntoView({ block: "nearest" });
}

// A hidden tab does not long-poll: a browser allows one host only a few connections.
async function listen() {
  let waiting;
  document.addEventListener("visibilitychange", () => waiting.abort());
  for (let revision = 0; main.dataset.state !== "saved"; await pause(document.hidden ? 1500 : 40)) {
    waiting = new AbortController();
    const url = `${address}/changes?after=${revision}${document.hidden ? "" : "&wait"}`;
    const response = await request(url, { signal: waiting.signal });
    const changes = response?.ok && (await response.json().catch(() => null));
    if (!changes) await pause(1000);
    else if (changes.state === "saved" && revision) show({ ...changes, entries: [] }); // just closed
    else if (changes.revision < revision) return location.reload(); // closed and resumed elsewhere
    else {
      show(changes);
      revision = changes.revision;
    }
  }
}

function fitHeight() {
  text.style.height = "auto";
  text.style.height = `${text.scrollHeight}px`;
}

attachMenu(text, byId("menu"));
text.value = sessionStorage.getItem(draft) ?? "";
fitHeight();
text.addEventListener("input", () => {
  sessionStorage.setItem(draft, text.value);
  fitHeight();
});
text.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.defaultPrevented) return;
  event.preventDefault();
  if (text.value.trim()) composer.requestSubmit();
});
composer.addEventListener("posted", ({ detail: sent }) => {
  text.value = text.value.replace(sent.text, ""); // keeps what was typed in the meantime
  text.dispatchEvent(new Event("input"));
  scroller.scrollTop = scroller.scrollHeight;
  if (main.dataset.state === "saved") location.reload(); // it is open now
});
approvals.addEventListener("change", () => {
  if (isOpen()) post(`${address}/approvals`, { approvals: approvals.value }, composer);
});
for (const button of composer.querySelectorAll("[data-action]")) {
  button.addEventListener("click", async () => follow((await post(`${address}/${button.dataset.action}`, {}, composer)) ?? {}));
}
// The second half of a double click could land on the next call's button.
scroller.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest(".approval button")) event.preventDefault();
});
setInterval(() => document.hidden || refresh(), 5000); // the list of conversations
if (main.dataset.state !== "new") listen();
