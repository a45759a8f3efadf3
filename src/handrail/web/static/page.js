// Shared by every page: forms, filters kept in the URL, live updates and keyboard shortcuts.

import { follow, pause, post, refresh, request } from "./server.js";

addEventListener("submit", async (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.method === "get") return filter(form);
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const fields = Object.fromEntries(new FormData(form, event.submitter));
  form.ariaBusy = "true";
  const output = form.querySelector("output");
  if (output) output.textContent = form.dataset.busy ?? "";
  const answer = await post(form.getAttribute("action"), fields, form);
  form.ariaBusy = null;
  if (output) output.textContent = answer?.message ?? "";
  if (!answer) return;
  form.dispatchEvent(new CustomEvent("posted", { detail: fields }));
  follow(answer);
});

addEventListener("input", ({ target: { form } }) => {
  if (form?.method !== "get") return;
  clearTimeout(form.typing);
  form.typing = setTimeout(filter, 150, form);
});

function filter(form) {
  const address = new URL(location.pathname, location);
  const fields = [...document.querySelectorAll("form.filters")].flatMap((each) => [...new FormData(each)]);
  address.search = new URLSearchParams(fields.filter(([, value]) => value));
  history.replaceState(null, "", address);
  return refresh((form.dataset.source ?? address.pathname) + address.search);
}

// A view of the log carries the log's stamp. When that is out of date, so is the view.
async function watchLog() {
  for (let view; (view = document.querySelector("[data-stamp]")); ) {
    await pause(Number(view.dataset.pause ?? 1000));
    if (document.hidden) continue;
    const stamp = await (await request("/stamp"))?.text();
    if (stamp && stamp !== view.dataset.stamp) await refresh();
  }
}
watchLog();
for (const part of document.querySelectorAll("[data-load]")) refresh(part.dataset.load);

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.repeat && event.altKey || event.defaultPrevented) return;
  const inField = event.target.matches("input, textarea, select");
  if (inField && event.key === "Escape") return event.target.blur();
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
  let target;
  if (event.altKey) {
    target = shown("[data-alt]").find((each) => each.dataset.alt === event.code);
  } else if (!inField && (event.key === "j" || event.key === "k")) {
    const rows = shown("[data-row]");
    rows[Math.max(rows.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1), 0)]?.focus();
  } else if (!inField) {
    target = shown("[data-key]").find((each) => each.dataset.key === event.key);
  }
  if (!target) return;
  event.preventDefault();
  if (target.matches("input, textarea")) target.focus();
  else target.click();
});
