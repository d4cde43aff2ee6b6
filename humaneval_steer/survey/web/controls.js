// What pages are built from.
"use strict";

// Strings become text nodes, so nobody's text is ever read as HTML.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// The survey's wording of `name`, with each {placeholder} filled in.
function word(name, values = {}) {
  return SURVEY.wording[name].replace(/\{(\w+)\}/g, (whole, key) => values[key] ?? whole);
}

function button(label, onclick) {
  return element("button", { type: "button", onclick }, label);
}

function form(onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit(Object.fromEntries(new FormData(event.target)));
  };
  return element("form", { onsubmit, autocomplete: "off" }, ...children, element("button", {}, word("next")));
}

// Shortcuts until the page ends, such as { ArrowLeft: () => finish(0) }. A key held down counts once.
function onKeys(actions) {
  document.onkeydown = (event) => {
    const isPlain = !(event.repeat || event.altKey || event.ctrlKey || event.metaKey);
    if (isPlain && Object.hasOwn(actions, event.key)) actions[event.key]();
  };
}

// A form that goes on once `draft` has an answer to each of `questions`, which have `code` and `label`.
// Its controls write to `draft`, and fire "input" events that bubble.
function requiredForm(questions, draft, finish, ...children) {
  const reminder = element("p", { role: "alert" });
  const unset = () => questions.filter(({ code }) => !(code in draft));
  const remind = () => {
    const labels = unset().map(({ label }) => label).join(", ");
    // A label may be a question, which needs no full stop after it.
    reminder.textContent = labels && word("also_set", { scales: labels }).replace(/([.?!])\.$/, "$1");
  };
  const submit = () =>
    unset().length ? remind() : finish(Object.fromEntries(questions.map(({ code }) => [code, draft[code]])));
  return Object.assign(form(submit, ...children, reminder), { oninput: () => reminder.textContent && remind() });
}

// One radio button of the question `code`, which keeps its value in `draft`.
function radio(code, value, draft, ...label) {
  const oninput = () => (draft[code] = value);
  const input = element("input", { type: "radio", name: code, value, checked: draft[code] === value, oninput });
  return element("label", {}, input, element("span", {}, ...label));
}

// Someone's text, shown as it is, under an optional heading.
function passage(text, className, heading) {
  const body = element("div", { className: `prose ${className}`, translate: false, dir: "auto" }, text);
  return heading ? element("div", {}, element("div", { className: "caption" }, heading), body) : body;
}
