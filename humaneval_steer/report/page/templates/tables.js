"use strict";
// A table that is wider than the page says so, takes the keyboard, and veils a column that an edge cuts.

function markCut(scroll) {
  const isCut = scroll.scrollWidth > scroll.clientWidth;
  scroll.closest("figure").classList.toggle("is-cut", isCut);
  if (!isCut) return scroll.removeAttribute("tabindex");
  scroll.tabIndex = 0;
  const { left, right } = scroll.getBoundingClientRect();
  const held = scroll.querySelector("thead .label").getBoundingClientRect().right;
  const columns = [...scroll.querySelectorAll("thead th:not(.label, .prose)")].map((head) => head.getBoundingClientRect());
  const across = (edge) => columns.find((box) => box.left < edge - 4 && edge + 4 < box.right);
  const hasMore = scroll.scrollLeft + scroll.clientWidth < scroll.scrollWidth - 1;
  // A column that could never be seen whole stays bare.
  const veil = (box, width) => (box && box.width < right - held ? width(box) : 4);
  const style = scroll.parentElement.style;
  style.setProperty("--held", `${held - left}px`);
  style.setProperty("--veil-left", `${scroll.scrollLeft ? veil(across(held), (box) => box.right - held) : 0}px`);
  style.setProperty("--veil-right", `${hasMore ? veil(across(right), (box) => right - box.left) : 0}px`);
}

// This also fires for each table at the start, and when a folded one is opened.
const tableSizes = new ResizeObserver((changes) => changes.forEach(({ target }) => markCut(target)));
for (const scroll of document.querySelectorAll(".scroll")) {
  tableSizes.observe(scroll);
  scroll.addEventListener("scroll", () => markCut(scroll), { passive: true });
}
