import { empty, h } from "./dom.js";
import * as format from "./format.js";

// Points that are further apart than this, in milliseconds, are not joined: the tab was hidden or the app away.
const GAP = 10_000;

// runs splits the history into unbroken runs of points at which a figure is known.
function runs(history, figure) {
  const all = [];
  history.forEach((point, i) => {
    if (!Number.isFinite(point[figure])) return;
    const previous = history[i - 1];
    if (!previous || all.at(-1)?.at(-1) !== previous || point.time - previous.time > GAP) all.push([]);
    all.at(-1).push(point);
  });
  return all;
}

function series(history, figure, x, y) {
  return runs(history, figure).map((run) => {
    const line = `M${run.map((point) => `${x(point.time).toFixed(1)},${y(point[figure]).toFixed(1)}`).join("L")}h0`;
    return [h("path.area", { d: `${line}V${y(0)}H${x(run[0].time).toFixed(1)}Z` }), h("path.line", { d: line })];
  });
}

// timeScale shows what history there is, and at least ten seconds.
function timeScale(history, left, right) {
  const end = history.at(-1).time;
  const span = Math.max(end - history[0].time, 10_000);
  return { span, end, x: (time) => right - ((end - time) / span) * (right - left) };
}

const highest = (history, figure) => Math.max(0, ...history.map((point) => point[figure] || 0));

// since leaves out the points before a figure was first known.
const since = (history, figure) => history.slice(history.findIndex((point) => Number.isFinite(point[figure])));

export function sparkline(all, figure) {
  const history = since(all, figure);
  const top = highest(history, figure) * 1.15 || 1;
  return h("svg.spark", { viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": true },
    series(history, figure, timeScale(history, 0, 100).x, (value) => 28 - (value / top) * 27));
}

export function commitChart(all, width) {
  const history = since(all, "commits");
  const most = highest(history, "tail");
  if (!history.some(({ commits }) => commits >= 0)) return empty("Waiting for figures…");
  if (most === 0) return empty("No commit since this page was opened. An idle app makes none.");
  const [height, left, right, top, bottom] = [176, 48, width - 2, 8, 154];
  const magnitude = 10 ** Math.floor(Math.log10(most / 4));
  const step = magnitude * [1, 2, 2.5, 5, 10].find((n) => n * magnitude * 4 >= most * 0.999);
  const steps = Math.ceil(most / step);
  const { span, end, x } = timeScale(history, left, right);
  const y = (seconds) => bottom - (seconds / (steps * step)) * (bottom - top);
  const now = history.at(-1);
  const label = `Commit time: median ${format.duration(now.median)}, 99th percentile ${format.duration(now.tail)}`;
  return h("svg.chart", { width, height, role: "img", "aria-label": label },
    Array.from({ length: steps + 1 }, (_, i) => [
      h("line", { x1: left, x2: right, y1: y(i * step), y2: y(i * step) }),
      h("text", { x: left - 8, y: y(i * step) + 4, "text-anchor": "end" }, i === 0 ? "0" : format.duration(i * step)),
    ]),
    ["start", "middle", "end"].map((anchor, i) => {
      const time = end - span + (i * span) / 2;
      return h("text", { x: x(time), y: height - 4, "text-anchor": anchor }, format.clock(time));
    }),
    ["tail", "median"].map((figure) => h("g", { class: figure }, series(history, figure, x, y))));
}
