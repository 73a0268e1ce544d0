import { h } from "./dom.js";
import * as format from "./format.js";
import { layout } from "./layout.js";

const HEIGHT = 66;
const MARGIN = 2;

// graph draws the nodes with their rates: left to right, or top to bottom where there is little width.
export function graph({ app, nodes }, room) {
  const edges = nodes.flatMap((node, to) => node.from.map((from) => ({ from, to })));
  const plan = layout(nodes, edges);
  const down = room < 640;
  const width = down ? clamp(room / plan.lanes - 14, 100, 200) : clamp(room / plan.ranks - 36, 132, 200);
  const [length, breadth] = down ? [HEIGHT, width] : [width, HEIGHT];
  const gap = down ? 30 : clamp((room - 2 * MARGIN - plan.ranks * width) / Math.max(plan.ranks - 1, 1), 30, 130);
  const point = (along, across) => (down ? [across, along] : [along, across]);
  const along = (place) => MARGIN + place.rank * (length + gap);
  const across = (place) => MARGIN + (place.lane - 0.5) * (breadth + 14);

  const edge = (route, i) => {
    const middle = (place) => across(place) + breadth / 2;
    let path = `M${point(along(route[0]) + length, middle(route[0]))}`;
    route.slice(1).forEach((place, previous) => {
      const [at, bend] = [along(place) - (place.passing ? 0 : 6), along(place) - gap / 2 - 3];
      path += `C${point(bend, middle(route[previous]))} ${point(bend, middle(place))} ${point(at, middle(place))}`;
      if (place.passing) path += `L${point(at + length, middle(place))}`;
    });
    const [tip, line] = [along(route.at(-1)), middle(route.at(-1))];
    const idle = nodes[edges[i].from].rate === 0 || nodes[edges[i].to].rate === 0;
    return h("g.edge", { class: idle && "idle" },
      h("path", { d: path }),
      h("polygon", { points: [point(tip, line), point(tip - 7, line - 4), point(tip - 7, line + 4)].join(" ") }));
  };

  const box = (node, i) => {
    const [x, y] = point(along(plan.nodes[i]), across(plan.nodes[i]));
    const title = node.kind === "broadcast" ? node.name : `${node.name}\n${format.plural(node.records, "record")} since the instances started`;
    return h("div.node", { class: node.kind, title, style: { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${HEIGHT}px` } },
      h("span.kind", node.kind), h("b.cut", format.topic(node.name, app)), h("span.rate", node.kind === "broadcast" ? "on every instance" : format.rate(node.rate)));
  };

  const [w, height] = point(plan.ranks * (length + gap) - gap + 2 * MARGIN, plan.lanes * (breadth + 14) - 14 + 2 * MARGIN);
  return h("div.drawing", { style: { width: `${Math.floor(w)}px` } },
    h("svg", { width: Math.floor(w), height, "aria-hidden": true }, plan.routes.map(edge)), nodes.map(box));
}

const clamp = (n, least, most) => Math.min(Math.max(n, least), most);
