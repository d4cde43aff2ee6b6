"use strict";
// The contents list, the buttons and printing, and what the other scripts share.

const embedded = (element) => JSON.parse(element.querySelector("script").textContent);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children); // Strings become text nodes, so a text can never become markup.
  return made;
}

function save(name, type, content) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

document.addEventListener("click", async ({ target }) => {
  const figure = target.closest("figure");
  if (target.dataset.save === "svg") {
    save(`${figure.dataset.name}.svg`, "image/svg+xml", await captionedSvg(figure));
  } else if (target.dataset.save === "csv") {
    // Without the byte order mark, Excel does not read the file as UTF-8.
    save(`${figure.dataset.name}.csv`, "text/csv", `\ufeff${embedded(figure)}`);
  } else if ("copy" in target.dataset) {
    getSelection().selectAllChildren(target.nextElementSibling);
    document.execCommand("copy"); // The clipboard API is refused inside a notebook's frame.
  }
});

addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details.is-printed:not([open])");
  const setOpen = (isOpen) => folded.forEach((details) => (details.open = isOpen));
  setOpen(true);
  addEventListener("afterprint", () => setOpen(false), { once: true });
});

function startContents(contents) {
  const links = [...contents.querySelectorAll("a")];
  const hasMargin = matchMedia("(min-width: 1180px)");
  const fold = () => (contents.open = hasMargin.matches);
  const mark = () => {
    const isPassed = (link) => document.querySelector(link.hash).getBoundingClientRect().top < 160;
    const current = links.findLast(isPassed) ?? links[0];
    for (const link of links) link.ariaCurrent = link === current ? "location" : null;
    contents.querySelector("summary span").textContent = current.textContent;
  };
  hasMargin.addEventListener("change", fold);
  links.forEach((link) => link.addEventListener("click", fold));
  addEventListener("scroll", mark, { passive: true });
  fold();
  mark();
}

startContents(document.querySelector("nav details"));
