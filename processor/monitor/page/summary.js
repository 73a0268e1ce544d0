import { sparkline } from "./charts.js";
import { h } from "./dom.js";
import * as format from "./format.js";

export const pill = (tone, word) => h("span.pill", { class: tone }, word);
export const notice = (tone, lead, ...rest) => h("p.notice", { class: tone }, h("b", lead), " ", rest);

// health is the state of the whole app in a word, the worst first.
export function health({ running, stopped, error, instances, unowned }) {
  const some = (test) => instances.some(({ groups }) => groups.some(test));
  if (stopped) return pill("bad", "Stopped");
  if (!running) return pill("warn", "Starting");
  if (error) return pill("bad", "Kafka not reached");
  if (instances.some(({ error, address }) => error && address)) return pill("bad", "Instance not reached");
  if (some(({ role }) => role === "restoring")) return pill("warn", "Restoring");
  if (unowned.length > 0 || some(({ role }) => role === "warming") || instances.some(({ leaving }) => leaving)) return pill("warn", "Rebalancing");
  if (some(({ behind }) => behind)) return pill("warn", "Behind");
  return pill("good", "Running");
}

export function notices({ running, stopped, error, instances }) {
  if (stopped) return notice("bad", "This instance has stopped.", h("code", "Run"), " has returned. Other instances may still be running.");
  if (!running) return notice("warn", "This instance is starting.", "The figures appear once it has reached Kafka.");
  const silent = instances.filter(({ error }) => error);
  const unlisted = silent.filter(({ address }) => !address).length;
  return [
    error && notice("bad", "The list of instances may be incomplete.", error),
    silent.length > 0 && notice("warn", `The figures leave out ${silent.length} of ${format.plural(instances.length, "instance")}.`,
      unlisted > 0 ? ["Set ", h("code", "Config.Address"), " on each, so that they can ask each other."] : "The cause is listed under Key groups."),
  ];
}

export function size({ running, instances, keyGroups, now }) {
  const parts = running ? [format.plural(instances.length, "instance"), format.plural(keyGroups, "key group")] : [];
  return [...parts, format.clock(now.time)].join("  ·  ");
}

const TILES = [
  ["input", "Records in", format.rate, "Committed records from the input topics"],
  ["output", "Records out", format.rate, "Committed records to the output topics"],
  ["lag", "Lag", format.count, "Offsets of the inputs and shuffles that active key groups have yet to commit"],
  ["delay", "Watermark delay", format.duration, "How far the least watermark is behind the clock"],
  ["bytes", "State", format.bytes, "Estimated size on disk, without standby copies"],
  ["hits", "Cache hits", format.percent, "Reads of state that did not have to ask the local store"],
];

export function tiles({ now, history }) {
  return TILES.map(([figure, name, spell, title]) =>
    h("div.tile", { title, id: `total-${figure}` }, h("span.soft", name), h("b", spell(now[figure])), sparkline(history, figure)));
}

export function counts({ now, troubles }) {
  const count = (name, figure, attributes = {}) => h("div", attributes, h("dt.soft.cut", name), h("dd", figure));
  return [
    count("commits", format.rate(now.commits)),
    count("median", format.duration(now.median)),
    count("99th percentile", format.duration(now.tail), { class: "double" }),
    troubles.map(({ name, count: n, rising }) => count(name, format.count(n), { class: rising && "warn", title: "Since the instances started" })),
  ];
}
