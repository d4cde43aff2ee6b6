"use strict";
// Lays a Vega-Lite specification out for a given width. Text keeps its size: panels go fewer across, labels and
// legends wrap, long labels move above their rows, and a matrix continues below. No chart is known by name.

const NARROWEST_PANEL = 130; // As in charts/parts.py, which places labels for it.
const PADDING = 12; // Vega's, on both sides together.
const AXIS = 46; // An axis of numbers, with its title.
const LINE = 13;
const LABEL = { size: 11 };
const TITLE = { size: 11.5 };
const LEGEND = { size: 12 };
const HEADER = { size: 12.5, weight: 600 };

const ruler = document.createElement("canvas").getContext("2d");
const most = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const chunks = (items, n) => Array.from({ length: Math.ceil(items.length / n) }, (_, i) => items.slice(i * n, i * n + n));
const units = (chart) => chart.layer?.flatMap(units) ?? [chart];
// Layers share their axes and legends, so each layer's definition of one must change alike.
const channels = (chart, ...names) => units(chart).flatMap((unit) => names.flatMap((name) => unit.encoding?.[name] ?? []));
const named = (chart, name) => channels(chart, name).filter(({ type }) => type === "nominal" || type === "ordinal");
const restyle = (definitions, guide, style) =>
  definitions.forEach((each) => each[guide] !== null && (each[guide] = { ...each[guide], ...style }));

function fitted(spec, room) {
  const isNarrow = room < 600;
  const share = isNarrow ? 0.38 : 0.48; // The most that names beside their rows may take.
  const wrapped = new Map();

  function measure(text, { size, weight = 400 }) {
    ruler.font = `${weight} ${size}px ${spec.config.font}`;
    return ruler.measureText(text).width;
  }
  const widest = (texts, font) => most(texts.map((text) => measure(String(text), font)));

  // Lines break between the two sides of a contrast, or else at spaces, inside names, and at last anywhere.
  function wrap(text, width, font, breaks = [/(?= − | against )/, /(?<= )/, /(?<=[-_/])/, /(?:)/u]) {
    if (measure(text.trim(), font) <= width || !breaks.length) return [text];
    const lines = [];
    for (const piece of text.split(breaks[0])) {
      if (lines.length && measure((lines.at(-1) + piece).trim(), font) <= width) lines.push(lines.pop() + piece);
      else lines.push(...wrap(piece, width, font, breaks.slice(1)));
    }
    return lines;
  }
  const linesOf = (text, width, font) => wrap(String(text), width, font).map((line) => line.trim());

  // Users' names reach Vega as the value of a parameter, never inside an expression.
  function labels(values, width, font) {
    const lines = values.map((value) => linesOf(value, width, font));
    const key = JSON.stringify({ values, lines }); // Vega-Lite merges two legends only if they are alike.
    if (!wrapped.has(key)) wrapped.set(key, wrapped.size);
    const own = `wrapped[${wrapped.get(key)}]`;
    const labelExpr = `${own}.lines[indexof(${own}.values, datum.value)]`;
    return { labelExpr, depth: most(lines.map((each) => each.length)), widths: lines.map((each) => widest(each, font)) };
  }
  // Vega hangs further lines below the first. This lifts a label by a share of them.
  const lifted = ({ labelExpr }, share, more = 0) => ({
    labelExpr,
    labelLineHeight: LINE,
    encoding: { labels: { dy: { value: { signal: `${-more} - ${share * LINE} * (length(${labelExpr}) - 1)` } } } },
  });

  const valuesOf = ({ field, scale }, rows) =>
    scale?.domain ?? [...new Set(rows.map((row) => row[field]))].filter((value) => value !== null);
  const hasTitle = (definition) => (definition.axis?.title ?? definition.title ?? null) !== null;

  function fitTitles(cell, name, length) {
    for (const { axis } of channels(cell, name)) if (axis?.title) axis.title = linesOf(axis.title, length, TITLE);
  }

  // A legend starts over the plot's left edge, so `width` is what lies to the right of that.
  function fitLegends(cell, width) {
    for (const definition of named(cell, "color").concat(named(cell, "shape"), named(cell, "strokeDash"))) {
      const symbol = 34;
      const { labelExpr, widths } = labels(definition.scale.domain, width - symbol, LEGEND);
      const column = (n, i) => most(widths.filter((_, place) => place % n === i)) + symbol - 6;
      const total = (n) => widths.slice(0, n).reduce((sum, _, i) => sum + column(n, i), 0);
      let columns = widths.length;
      while (columns > 1 && total(columns) > width) columns--;
      restyle([definition], "legend", { labelExpr, columns, gridAlign: "each" });
    }
  }

  // Names down the side within `margin`, or else above their rows if given a `width`. Returns what they take.
  function fitRows(cell, rows, margin, width) {
    const definitions = named(cell, "y");
    const values = valuesOf(definitions[0], rows);
    const band = cell.height.step ?? cell.height / values.length;
    const beside = labels(values, margin, LABEL);
    if (!width || beside.depth <= (isNarrow ? 1 : 4)) {
      restyle(definitions, "axis", lifted(beside, 0.5));
      cell.height = values.length * Math.max(band, beside.depth > 1 ? beside.depth * LINE + 7 : 0);
      return most(beside.widths) + 10 + 22 * hasTitle(definitions[0]);
    }
    const above = labels(values, (cell.width = width), LABEL);
    const [marks, words] = [Math.max(band - 6, 12), above.depth * LINE + 10];
    const style = { labelAlign: "left", labelBaseline: "bottom", labelPadding: 0 };
    restyle(definitions, "axis", { ...style, ...lifted(above, 1, marks / 2 + 2) });
    const paddingInner = words / (marks + words);
    restyle(definitions, "scale", { type: "band", paddingInner, paddingOuter: paddingInner / 2, align: 1 });
    cell.height = values.length * (marks + words);
    // A reference line skips the words, where it would turn a minus into a plus.
    for (const { mark, encoding } of units(cell)) if (mark.type === "rule" && !encoding.y) mark.strokeDash = [0, words - 2, marks + 2, 0];
    return 0;
  }

  // Panels, or a lone plot. Returns how many go across.
  function fitPanels(cell, rows, columns, spacing) {
    const notes = units(cell).filter(({ mark }) => mark.x === "width");
    const right = most(notes.map(({ encoding }) => widest(valuesOf(encoding.text, rows), LABEL) + 12));
    const isSquare = cell.width === cell.height;
    const own = cell.resolve?.scale?.y === "independent" ? 2 * AXIS - 16 : 0;
    const hasAxis = channels(cell, "y").every(({ axis }) => axis !== null);
    const width = room - PADDING - right;
    const left = named(cell, "y").length ? fitRows(cell, rows, width * share, width) : hasAxis && !own ? AXIS : 0;
    const widthAt = (n) => Math.floor((width - left - spacing * (n - 1)) / n - own);
    while (columns > 1 && widthAt(columns) < Math.max(NARROWEST_PANEL, cell.width * (isSquare ? 0.92 : 0.6))) columns--;
    cell.width = Math.min(widthAt(columns), Math.max(cell.width, 360));
    if (isSquare) cell.height = cell.width;
    fitTitles(cell, "x", cell.width + 10);
    fitLegends(cell, room - PADDING - (own ? AXIS : left));
    return columns;
  }

  function fitFacet(chart, rows) {
    const panels = valuesOf(chart.facet, rows);
    const columns = fitPanels(chart.spec, rows, chart.columns, chart.spacing.column);
    // In a long stack, one axis at the foot is too far from the first panels.
    const isStack = columns < chart.columns || named(chart.spec, "y").length;
    if (isStack) chart.resolve = { ...chart.resolve, axis: { x: "independent" } };
    chart.facet.header.labelExpr = labels(panels, chart.spec.width, HEADER).labelExpr;
    chart.columns = columns;
  }

  // Rows of panels from several sources take turns, so that each `place` stays in one column.
  function fitTurns(chart) {
    const rowsOf = (strip) => spec.datasets[strip.data.name];
    const turnOf = (strip) => rowsOf(strip)[0].turn;
    const wholes = [...new Set(chart.vconcat.map(turnOf))].map((turn) => {
      const strips = chart.vconcat.filter((strip) => turnOf(strip) === turn);
      const rows = strips.flatMap(rowsOf);
      fitFacet(strips[0], rows);
      strips[0].facet.sort.field = "place";
      return { strip: strips[0], rows };
    });
    const places = valuesOf({ field: "place" }, wholes[0].rows);
    chart.vconcat = chunks(places, wholes.length > 1 ? wholes[0].strip.columns : places.length)
      .flatMap((own) => wholes.map(({ strip, rows }) => ({ ...strip, data: { values: rows.filter(({ place }) => own.includes(place)) } })))
      .filter(({ data }) => data.values.length);
  }

  function fitMatrix(chart, rows) {
    const definitions = named(chart, "x");
    const { field, type } = definitions[0];
    const values = valuesOf(definitions[0], rows);
    if (type === "ordinal") values.sort((a, b) => a - b);
    const keys = channels(chart, "color", "fill").filter(({ type, legend }) => type === "quantitative" && legend !== null);
    if (isNarrow) restyle(keys, "legend", { orient: "bottom", gradientLength: 140, gradientThickness: 10 });
    const width = room - PADDING - 70 * keys.some(({ legend }) => legend?.orient === "right");
    const narrowest = Math.min(chart.width.step, units(chart).some(({ mark }) => mark.type === "text") ? 36 : 15);
    const spare = width - narrowest * values.length - 35;
    const plot = width - fitRows(chart, rows, Math.min(width * share, Math.max(spare, isNarrow ? width : 180)));
    const blocks = Math.ceil(values.length / Math.max(Math.floor(plot / narrowest), 1));
    const columns = Math.ceil(values.length / blocks);
    const step = Math.min(chart.width.step, Math.floor(plot / columns));
    const isOnTop = definitions[0].axis.orient === "top";
    const level = labels(values, step - 2, LABEL);
    const isLevel = level.depth <= 3 && widest(values.flatMap((value) => String(value).split(" ")), LABEL) <= step - 2;
    let upright = labels(values, 130, LABEL);
    for (let length = 160; upright.depth > 1 && upright.depth * LINE > step; length += 30) upright = labels(values, length, LABEL);
    const style = isLevel
      ? { labelAngle: 0, ...lifted(level, Number(isOnTop)) }
      : { labelAngle: -90, labelAlign: isOnTop ? "left" : "right", labelBaseline: "middle", ...lifted(upright, 0.5) };
    restyle(definitions, "axis", style);
    chart.width = { step };
    if (blocks === 1) return;
    chart.vconcat = chunks(values, columns).map((oneOf) => {
      const block = structuredClone({ layer: chart.layer, width: chart.width, height: chart.height });
      restyle(named(block, "x"), "scale", { domain: oneOf });
      restyle(named(block, "y"), "scale", { domain: definitions[0].scale?.domain });
      return { ...block, transform: [{ filter: { field, oneOf } }] };
    });
    for (const key of ["layer", "width", "height"]) delete chart[key];
  }

  spec.config.legend.layout = { top: { direction: "vertical" } }; // Several legends stand one under another.
  const rows = spec.datasets[spec.data?.name];
  if (spec.vconcat) fitTurns(spec);
  else if (spec.facet) fitFacet(spec, rows);
  else if (spec.concat) spec.columns = most(spec.concat.map((cell) => fitPanels(cell, rows, spec.columns, AXIS + 20)));
  else if (named(spec, "x").length) fitMatrix(spec, rows);
  else fitPanels(spec, rows, 1, 0);
  return { ...spec, params: [...(spec.params ?? []), { name: "wrapped", value: [...wrapped.keys()].map((key) => JSON.parse(key)) }] };
}
