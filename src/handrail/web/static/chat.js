// The Chat page: places the entries that the server renders, and handles the message box.

import { attachImages } from "./images.js";
import { attachMenu } from "./menu.js";
import { follow, morph, pause, post, refresh, request } from "./server.js";

const byId = (id) => document.getElementById(id);
const [main, scroller, composer] = ["main", "scroller", "composer"].map(byId);
const { text, approvals, images } = composer.elements;
const address = main.dataset.address;
const title = document.title;
const [draft, note] = [`draft ${address}`, `note ${address}`];
const isOpen = () => ["idle", "working", "asking"].includes(main.dataset.state);
const texts = (selector) => [...document.querySelectorAll(selector)].map((each) => each.textContent);
const giveBack = (typed) => setText([text.value, typed].filter(Boolean).join("\n"));
let [view, revision, question] = ["", 0, null];

function show(changes) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;
  const isNewView = changes.view !== view; // it was closed or resumed
  const unsent = isNewView ? texts(".prompt:has(+ .receipt)") : [];
  if (isNewView) byId("entries").replaceChildren();
  ({ view, revision } = changes);
  for (const { id, parent, html } of changes.entries) {
    const template = document.createElement("template");
    template.innerHTML = html;
    const [old, fresh] = [byId(`entry-${id}`), template.content.firstElementChild];
    if (old) morph(old, fresh);
    else (parent === null ? byId("entries") : byId(`nested-${parent}`)).append(fresh);
  }
  for (const name of ["model", "sandbox", "usage"]) {
    if (byId(name).textContent !== changes[name]) byId(name).textContent = changes[name];
  }
  if (changes.approvals && changes.approvals !== approvals.value) approvals.value = changes.approvals;
  const before = question;
  question = document.querySelector(".approval");
  setState(changes.state);
  // While a question is being read, only the reader's own message moves the page.
  const isOwn = changes.entries.some(({ id }) => byId(`entry-${id}`).matches(".pending, :has(> .command)"));
  if (atEnd && (isOwn || !question || question !== before)) scroller.scrollTop = scroller.scrollHeight;
  unsent.filter((each) => !texts(".prompt").includes(each)).forEach(giveBack);
  placeNote();
  if (question && question !== before) reveal(question);
}

function setState(state) {
  if (state === main.dataset.state) return;
  main.dataset.state = state;
  document.title = state === "asking" ? `Approve? · ${title}` : title;
  if (state !== "offline") refresh();
}

function reveal(element) {
  for (let fold = element; (fold = fold.parentElement.closest("details")); ) fold.open = true;
  element.scrollIntoView({ block: "nearest" });
}

/** Put back what was typed beside Reject: there, or in the message box if its question is gone. */
function placeNote() {
  const [id, typed] = JSON.parse(sessionStorage.getItem(note)) ?? [];
  if (!typed) return;
  if (id === question?.id) return void (question.elements.reason.value ||= typed);
  sessionStorage.removeItem(note);
  giveBack(typed);
}

// A hidden tab does not long-poll: a browser allows one host only a few connections.
async function listen() {
  let waiting, failure;
  document.addEventListener("visibilitychange", () => waiting.abort());
  for (;;) {
    waiting = new AbortController();
    const wait = isOpen() && !document.hidden ? "&wait" : "";
    const response = await request(`${address}/changes?view=${view}&after=${revision}${wait}`, { signal: waiting.signal });
    const changes = await response?.json().catch(() => null);
    if (changes?.entries) show(changes);
    else if (!waiting.signal.aborted) setState("offline");
    if (changes?.error || failure) composer.querySelector(".error").textContent = failure = changes?.error ?? "";
    await pause(document.hidden ? 1500 : isOpen() ? 40 : 700);
  }
}

function setText(value) {
  text.value = value;
  text.dispatchEvent(new Event("input"));
}

attachMenu(text, byId("menu"), main.dataset.id);
attachImages(composer, byId("tray"), byId("picker"));
byId("attach").addEventListener("click", () => byId("picker").click());
text.addEventListener("input", () => {
  sessionStorage.setItem(draft, text.value);
  text.style.height = "auto";
  text.style.height = `${text.scrollHeight}px`;
});
setText(sessionStorage.getItem(draft) ?? "");
text.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.defaultPrevented) return;
  event.preventDefault();
  composer.requestSubmit();
});
composer.addEventListener("submit", (event) => {
  if (text.value.trim() || images.value) return;
  event.preventDefault();
  event.stopPropagation();
});
composer.addEventListener("posted", ({ detail: sent }) => {
  setText(text.value.replace(sent.text, "")); // keeps what was typed in the meantime
  scroller.scrollTop = scroller.scrollHeight;
});
approvals.addEventListener("change", () => {
  if (isOpen()) post(`${address}/approvals`, { approvals: approvals.value }, composer);
});
scroller.addEventListener("input", ({ target }) => {
  if (target.form === question) sessionStorage.setItem(note, JSON.stringify([question.id, target.value]));
});
scroller.addEventListener("submit", ({ target }) => target === question && sessionStorage.removeItem(note));
main.addEventListener("click", async (event) => {
  const button = event.target.closest("button");
  // The second half of a double click would land on whichever button has taken the first's place.
  if (button && event.detail > 1) return event.preventDefault();
  if (!button?.dataset.action) return;
  follow((await post(`${address}/${button.dataset.action}`, { approvals: approvals.value }, composer)) ?? {});
});
setInterval(() => document.hidden || refresh(), 5000); // the list of conversations
if (main.dataset.id) listen();
