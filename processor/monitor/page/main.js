import { get } from "./api.js";
import { commitChart } from "./charts.js";
import { byId, render } from "./dom.js";
import * as format from "./format.js";
import { graph } from "./graph.js";
import { groups } from "./groups.js";
import { hotKeys, states } from "./lists.js";
import { offer } from "./lookup.js";
import { Model } from "./model.js";
import { counts, health, notice, notices, pill, size, tiles } from "./summary.js";

const PAUSE = 1_000;
const PAUSE_AFTER_FAILURE = 3_000;

const main = document.querySelector("main");
const model = new Model();
let view;
let failure;

function draw() {
  main.hidden = !view;
  main.classList.toggle("stale", Boolean(failure));
  render(byId("health"), failure ? pill("bad", "Unreachable") : health(view));
  render(byId("notices"), !failure ? notices(view) : notice("bad", "This instance cannot be reached.",
    view && `The figures are those of ${format.clock(view.now.time)}. `, `Trying again (${failure.message}).`));
  if (!view) return;
  document.title = `${view.app} · Caddis`;
  const panels = {
    app: ({ app }) => app, summary: size, tiles, graph, groups, counts, states, hot: hotKeys,
    commits: ({ history }, width) => commitChart(history, width),
  };
  const widths = Object.keys(panels).map((id) => byId(id).clientWidth);
  Object.entries(panels).forEach(([id, panel], i) => render(byId(id), panel(view, widths[i])));
  offer(view.queryable);
}

const next = (target, event) => new Promise((resolve) => target.addEventListener(event, resolve, { once: true }));

addEventListener("resize", () => view && draw());

for (;;) {
  while (document.hidden) await next(document, "visibilitychange");
  try {
    view = model.update(JSON.parse(await get("instances")));
    failure = undefined;
  } catch (error) {
    failure = error;
  }
  draw();
  await new Promise((resolve) => setTimeout(resolve, failure ? PAUSE_AFTER_FAILURE : PAUSE));
}
