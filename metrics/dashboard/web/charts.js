// Draws charts. Shapes stretch with the page inside an SVG, and labels are HTML so that they do not.

import { byID, el, set, svg } from "./dom.js";

/** The height of every chart in its own units. Each column is one unit wide. */
const height = 100;

/**
 * @typedef {object} Frame
 * @property {string} name what the chart shows, for a screen reader
 * @property {number} columns
 * @property {number} top the highest value
 * @property {(value: number) => string} valueLabel
 * @property {(column: number) => string} columnLabel
 * @property {(column: number) => [title: string, rows: TipRow[]] | undefined} tip
 */

/**
 * Returns round values from zero that reach top.
 * @param {number} top
 */
function ticks(top) {
  const rough = (top || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((factor) => factor * power >= rough) ?? 10);
  return Array.from({ length: Math.ceil((top || 1) / step) + 1 }, (_, i) => i * step);
}

/**
 * @param {Frame} frame
 * @param {(y: (value: number) => number) => SVGElement[]} draw
 */
function chart(frame, draw) {
  const values = ticks(frame.top);
  const top = Math.max(...values);
  const y = (/** @type {number} */ value) => height * (1 - value / top);
  const grid = values.map((value) => svg("line", { class: "grid", x1: 0, x2: frame.columns, y1: y(value), y2: y(value) }));
  const cursor = svg("rect", { class: "cursor", x: 0, y: 0, width: 0, height });
  const picture = svg("svg", { viewBox: `0 0 ${frame.columns} ${height}`, preserveAspectRatio: "none" }, ...grid, cursor, ...draw(y));
  follow(picture, cursor, frame);

  const across = el("div.across");
  const every = Math.ceil(frame.columns / 6);
  for (let column = Math.floor(every / 2); column < frame.columns; column += every) {
    const label = across.appendChild(el("span", frame.columnLabel(column)));
    label.style.left = `${(100 * (column + 0.5)) / frame.columns}%`;
  }
  const up = el("div.up", ...values.map((value) => el("span", frame.valueLabel(value))));
  return set(el("div.chart", up, el("div.plot", picture), across), { role: "img", "aria-label": frame.name });
}

/**
 * Shows a tooltip for the column under the pointer.
 * @param {SVGElement} picture
 * @param {SVGElement} cursor
 * @param {Frame} frame
 */
function follow(picture, cursor, frame) {
  const tip = byID("tip");
  const hide = () => {
    tip.hidden = true;
    set(cursor, { width: 0 });
  };
  picture.addEventListener("pointerleave", hide);
  picture.addEventListener("pointermove", (event) => {
    const box = picture.getBoundingClientRect();
    const column = Math.floor(((event.clientX - box.left) / box.width) * frame.columns);
    const content = frame.tip(column);
    if (!content) return hide();
    const [title, rows] = content;
    tip.replaceChildren(el("b", title), ...rows.map(([label, value, colour]) =>
      el("div", el("span", colour && el(`i.swatch.${colour}`), label), el("span", value))));
    tip.hidden = false;
    set(cursor, { x: column, width: 1 });
    const fits = event.clientX + 16 + tip.offsetWidth < document.documentElement.clientWidth;
    tip.style.left = `${Math.max(0, fits ? event.clientX + 16 : event.clientX - 16 - tip.offsetWidth)}px`;
    tip.style.top = `${Math.max(0, Math.min(event.clientY + 12, innerHeight - tip.offsetHeight - 8))}px`;
  });
}

/**
 * Two running totals, with the gap between them shaded.
 * @param {Omit<Frame, "top" | "columns">} frame
 * @param {number[]} spent
 * @param {number[]} direct
 */
export function gapChart(frame, spent, direct) {
  return chart({ ...frame, columns: spent.length, top: Math.max(...spent, ...direct) }, (y) => {
    const path = (/** @type {number[]} */ values) => [`0,${y(0)}`, ...values.map((value, i) => `${i + 1},${y(value)}`)];
    const lower = spent.map((value, i) => Math.min(value, direct[i] ?? 0));
    const gap = (/** @type {number[]} */ upper) => [...path(upper), ...path(lower).reverse()].join(" ");
    return [
      svg("polygon", { class: "area spent", points: [...path(lower), `${spent.length},${y(0)}`].join(" ") }),
      svg("polygon", { class: "area read", points: gap(direct) }),
      svg("polygon", { class: "area missed", points: gap(spent) }),
      svg("polyline", { class: "line direct", points: path(direct).join(" ") }),
      svg("polyline", { class: "line spent", points: path(spent).join(" ") }),
    ];
  });
}

/**
 * A stack for each column, from the bottom up, with an optional dot above it.
 * @param {Omit<Frame, "top" | "columns"> & {top?: number}} frame
 * @param {{parts: [colour: string, value: number][], dot?: string}[]} stacks
 */
export function barChart(frame, stacks) {
  const tallest = Math.max(0, ...stacks.map(({ parts }) => parts.reduce((sum, [, value]) => sum + value, 0)));
  return chart({ ...frame, columns: stacks.length, top: frame.top ?? tallest * 1.06 }, (y) => stacks.flatMap(({ parts, dot }, column) => {
    let base = 0;
    const shapes = parts.map(([colour, value]) => {
      base += value;
      return svg("rect", { class: colour, x: column + 0.12, width: 0.76, y: y(base), height: y(0) - y(value) });
    });
    // A line of no length with round ends stays a circle however the chart is stretched.
    if (dot) shapes.push(svg("path", { class: `dot ${dot}`, d: `M${column + 0.5} ${y(base) - 3.5}h0` }));
    return shapes;
  }));
}
