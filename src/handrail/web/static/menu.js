// The `/` menu of skills and commands.

export function attachMenu(field, menu) {
  let options = [...menu.children];
  const shown = () => options.filter((option) => !option.hidden);
  let chosen;

  function choose(option) {
    chosen = option;
    for (const each of options) each.ariaSelected = String(each === option);
    menu.hidden = !option;
    field.setAttribute("aria-activedescendant", option?.id ?? "");
    option?.scrollIntoView({ block: "nearest" });
  }

  function accept(option) {
    field.value = `/${option.dataset.name} `;
    field.dispatchEvent(new Event("input"));
  }

  // MCP servers add their prompts once they have connected, which may be after the page loaded.
  async function refresh() {
    const html = await (await fetch(location.href)).text();
    const latest = new DOMParser().parseFromString(html, "text/html").getElementById(menu.id);
    if (!latest || latest.children.length === options.length) return;
    options = [...latest.children];
    menu.replaceChildren(...options);
    field.dispatchEvent(new Event("input"));
  }

  field.addEventListener("input", (event) => {
    if (event.isTrusted && field.value === "/") refresh().catch(() => {}); // the old menu will do
    const typed = /^\/(\S*)$/.exec(field.value)?.[1].toLowerCase();
    const place = (option) => (typed === undefined ? -1 : option.dataset.name.toLowerCase().indexOf(typed));
    for (const option of options) option.hidden = place(option) < 0;
    choose(shown().find((option) => place(option) === 0) ?? shown()[0]);
  });
  field.addEventListener("blur", () => choose());
  field.addEventListener("keydown", (event) => {
    if (!chosen || event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) choose(shown().at((shown().indexOf(chosen) + step) % shown().length));
    else if (event.key === "Enter" || event.key === "Tab") accept(chosen);
    else if (event.key === "Escape") choose();
    else return;
    event.preventDefault();
  });
  menu.addEventListener("mousedown", (event) => {
    event.preventDefault(); // the field keeps the focus
    const option = event.target.closest("li");
    if (option) accept(option);
  });
}
