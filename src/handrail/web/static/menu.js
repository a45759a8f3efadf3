// The menu of the message box: commands after `/`, and paths after `@`.

import { request } from "./server.js";

const element = (tag, textContent = "", className = "") =>
  Object.assign(document.createElement(tag), { textContent, className });

async function ask(what, fields) {
  const response = await request(`/complete/${what}`, { method: "POST", body: JSON.stringify(fields) });
  return response?.ok ? response.json() : null;
}

export function attachMenu(field, menu, conversation) {
  let commands = JSON.parse(menu.dataset.commands);
  let [options, chosen, loading] = [[], 0, false];

  /** Return the word before the cursor, if it begins a command or a path. */
  const typed = () => /^\/\S*$|(?<!\S)@(?:"[^"\n]*|[^\s"]*)$/.exec(field.value.slice(0, field.selectionStart))?.[0];

  function show(found, index = 0) {
    [options, chosen] = [found, Math.max(index, 0)];
    const items = options.map(({ text, hint, description }, at) => {
      const item = Object.assign(element("li"), { id: `option-${at}`, role: "option", ariaSelected: at === chosen });
      item.append(element("code", text), " ", element("code", hint, "muted"), " ", element("span", description));
      return item;
    });
    menu.replaceChildren(...items);
    menu.hidden = !items.length;
    field.setAttribute("aria-activedescendant", items[chosen]?.id ?? "");
    items[chosen]?.scrollIntoView({ block: "nearest" });
  }

  function showCommands(word, keep) {
    const place = ({ text }) => text.toLowerCase().indexOf(word.slice(1).toLowerCase(), 1);
    const rank = (command) => (command.text === word ? 0 : Math.min(place(command), 2));
    const found = commands.filter((each) => place(each) > 0).sort((a, b) => rank(a) - rank(b));
    show(found, found.findIndex(({ text }) => text === keep));
  }

  // MCP servers add their prompts once they have connected.
  async function loadCommands() {
    loading = true;
    commands = (await ask("commands", { conversation })) ?? commands;
    loading = false;
    if (typed()?.[0] === "/" && field.matches(":focus")) showCommands(typed(), options[chosen]?.text);
  }

  function accept({ text }) {
    const isFolder = /\/"?$/.test(text); // it stays open, for what is in it
    const end = field.selectionStart;
    field.setRangeText(isFolder ? text.replace(/"$/, "") : `${text} `, end - (typed()?.length ?? 0), end, "end");
    field.dispatchEvent(new Event("input"));
  }

  field.addEventListener("input", async () => {
    const word = typed();
    if (word?.[0] === "/") {
      if (!loading && (word === "/" || menu.hidden)) loadCommands();
      return showCommands(word);
    }
    show(options.filter(({ text }) => word && text.startsWith(word)));
    const paths = word && (await ask("paths", { typed: word.slice(1) }));
    if (paths && word === typed() && field.matches(":focus")) show(paths);
  });
  field.addEventListener("blur", () => show([]));
  field.addEventListener("keydown", (event) => {
    if (!options.length || event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!typed() || (event.key === "Enter" && options[chosen].text === typed())) return show([]);
    if (step) show(options, (chosen + step + options.length) % options.length);
    else if (event.key === "Enter" || event.key === "Tab") accept(options[chosen]);
    else if (event.key === "Escape") show([]);
    else return;
    event.preventDefault();
  });
  menu.addEventListener("mousedown", (event) => {
    event.preventDefault(); // the field keeps the focus
    const option = options[[...menu.children].indexOf(event.target.closest("li"))];
    if (option) accept(option);
  });
}
