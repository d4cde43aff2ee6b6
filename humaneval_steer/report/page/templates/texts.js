"use strict";
// Two conditions of one prompt, side by side.

const MOST_TEXTS_SHOWN = 120;
const LONGEST_OPTION = 110;

function startBrowser(browser) {
  const { prompts, conditions, texts, start } = embedded(browser);
  const [promptMenu, ...menus] = browser.querySelectorAll("select");
  const [first, second, every] = browser.querySelectorAll(".texts");
  const note = (text) => Object.assign(element("p", text), { className: "footnote" });

  prompts.forEach((prompt, index) => {
    const name = prompt === null ? "No prompt" : prompt.slice(0, LONGEST_OPTION) + (prompt[LONGEST_OPTION] ? "…" : "");
    promptMenu.append(new Option(`${index + 1}. ${name}`, index));
  });
  promptMenu.parentElement.hidden = prompts.length === 1;
  menus.forEach((menu, side) => {
    conditions.forEach(({ name, group }, index) => {
      if (group && group !== conditions[index - 1]?.group) menu.append(Object.assign(element("optgroup"), { label: group }));
      (group ? menu.lastChild : menu).append(new Option(name, index));
    });
    menu.value = start[side];
  });
  const promptsWith = (wanted) => new Set(texts.filter(({ condition }) => condition === wanted).map(({ prompt }) => prompt));
  const others = promptsWith(start[1]);
  promptMenu.value = [...promptsWith(start[0])].find((prompt) => others.has(prompt)) ?? 0;

  function fill(list, own) {
    const cards = own.slice(0, MOST_TEXTS_SHOWN).map((each) => {
      const { name } = conditions[each.condition];
      const samples = own.filter(({ condition }) => condition === each.condition);
      const heading = samples.length > 1 ? `${name}: text ${samples.indexOf(each) + 1} of ${samples.length}` : name;
      return element("article", element("h4", heading), element("p", each.text), element("small", each.remark));
    });
    list.replaceChildren(...cards);
    if (!own.length) list.append(note("This condition has no text for this prompt."));
    if (own.length > cards.length) list.append(note(`These are the first ${cards.length} of ${own.length} texts.`));
  }
  function show() {
    const chosen = Number(promptMenu.value);
    const own = texts.filter(({ prompt }) => prompt === chosen);
    Object.assign(browser.querySelector("blockquote"), { textContent: prompts[chosen], hidden: prompts[chosen] === null });
    [first, second].forEach((list, side) => fill(list, own.filter(({ condition }) => condition === Number(menus[side].value))));
    fill(every, own);
  }
  browser.addEventListener("change", show);
  show();
}

document.querySelectorAll(".browser").forEach(startBrowser);
