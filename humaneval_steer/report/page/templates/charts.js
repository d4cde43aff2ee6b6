"use strict";
// Draws each chart at the width of the text, again when that changes, and for saving.

const SAVED_WIDTH = 760;
const DRAWN = { renderer: "svg", actions: false };
const views = new Map();
const drawnWidths = new Map();

async function draw(figure, width) {
  const drawing = figure.querySelector(".drawing");
  // The margins are estimates, so a chart that comes out too wide is fitted to that much less.
  for (let room = width, tries = 0; tries < 3; tries++) {
    const spec = fitted(chosen(figure).spec, room);
    views.get(figure)?.finalize();
    views.set(figure, (await vegaEmbed(drawing, spec, DRAWN)).view);
    const excess = drawing.querySelector("svg").getAttribute("width") - width;
    if (excess <= 0) break;
    room -= excess + 2;
  }
}

// The figure's specification and caption, with what the reader has picked from its menus.
function chosen(figure) {
  const { spec, caption } = embedded(figure);
  for (const param of spec.params ?? []) param.value = views.get(figure)?.signal(param.name) ?? param.value;
  return { spec, caption };
}

async function captionedSvg(figure) {
  const { spec, caption } = chosen(figure);
  const { $schema, config, datasets, params, ...chart } = fitted(spec, SAVED_WIDTH);
  const whole = { $schema, config, datasets, params, title: caption, vconcat: [chart] };
  const { view, finalize } = await vegaEmbed(element("div"), whole, DRAWN);
  return view.toSVG().finally(finalize);
}

async function drawCharts() {
  const isFolded = (figure) => figure.closest("details") !== null;
  const figures = [...document.querySelectorAll("figure.chart")].sort((a, b) => isFolded(a) - isFolded(b));
  for (const figure of figures) {
    // The browser paints and scrolls between one chart and the next.
    await new Promise((resume) => setTimeout(resume));
    const width = document.querySelector("header").clientWidth || SAVED_WIDTH; // A hidden frame has none.
    if (drawnWidths.get(figure) === width) continue;
    drawnWidths.set(figure, width);
    try {
      await draw(figure, width);
    } catch (error) {
      figure.querySelector(".drawing").textContent = "This chart could not be drawn.";
      console.error(error);
    }
  }
}

let drawings = Promise.resolve();
function redraw() {
  document.body.classList.remove("is-drawn");
  const latest = (drawings = drawings.then(drawCharts));
  latest.then(() => document.body.classList.toggle("is-drawn", latest === drawings));
}
addEventListener("resize", redraw);
redraw();
