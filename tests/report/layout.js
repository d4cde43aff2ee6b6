// What a reader would find wrong with the page as it is drawn, as a list of complaints.
() => {
  const faults = [];
  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.push("the page scrolls sideways");
  if (!document.querySelector("nav").checkVisibility()) faults.push("no contents");

  for (const figure of document.querySelectorAll("figure.chart")) {
    const complain = (fault) => faults.push(`${figure.id}: ${fault}`);
    const svg = figure.querySelector("svg");
    if (!svg?.querySelector(".role-mark > *")) {
      complain("not drawn");
      continue;
    }
    const frame = svg.getBoundingClientRect();
    const zoom = frame.width / svg.viewBox.baseVal.width;
    const isSeen = (text) => text.textContent && text.getAttribute("opacity") !== "0" && text.getAttribute("fill") !== "transparent";
    const points = [...svg.querySelectorAll(".mark-symbol.role-mark path")].map((point) => point.getBoundingClientRect());
    const boxes = [];
    for (const text of [...svg.querySelectorAll("text")].filter(isSeen)) {
      const words = text.textContent;
      const box = text.getBoundingClientRect();
      if (parseFloat(text.getAttribute("font-size")) * zoom < 10) complain(`under 10 px: ${words}`);
      if (/…|undefined/.test(words)) complain(`cut short: ${words}`);
      const sticksOut = Math.max(frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom);
      if (sticksOut > 1) complain(`clipped: ${words}`);
      const overlap = (other, from, to) => Math.min(box[to], other[to]) - Math.max(box[from], other[from]);
      const under = boxes.find((other) => overlap(other.box, "left", "right") > 1 && overlap(other.box, "top", "bottom") > 1.5);
      if (under) complain(`${words} overlaps ${under.words}`);
      if (text.closest(".role-axis-label") && points.some((point) => overlap(point, "left", "right") > 1 && overlap(point, "top", "bottom") > 1.5))
        complain(`a point covers ${words}`);
      boxes.push({ box, words });
    }
  }

  for (const scroll of document.querySelectorAll(".scroll")) {
    if (scroll.scrollWidth <= scroll.clientWidth) continue;
    const figure = scroll.closest("figure");
    if (!figure.querySelector(".cue").checkVisibility() || scroll.tabIndex !== 0) faults.push(`${figure.id}: cut without a cue`);
    if (scroll.querySelector(".label").offsetWidth > 0.55 * scroll.clientWidth) faults.push(`${figure.id}: the labels leave no room`);
  }
  return faults;
}
