import { empty, h } from "./dom.js";
import * as format from "./format.js";
import { bars } from "./lists.js";

// With more key groups on an instance, or more instances, cells have no room for words.
const ROOMY_CELLS = 24;
const ROOMY_INSTANCES = 8;
// An instance shows at most so many cells. Those that need attention are kept.
const MOST_CELLS = 1024;
const LAGGARDS = 3; // of each sort

// groups draws a row for each instance, with a cell for each key group that has a role there.
export function groups({ instances, unowned }) {
  if (instances.length === 0) return empty("The instances and their key groups appear here once the app runs.");
  const many = instances.length > ROOMY_INSTANCES;
  const dense = many || unowned.length > ROOMY_CELLS || instances.some(({ groups }) => groups.length > ROOMY_CELLS);
  const orphans = h("div.instance.bad",
    who(h("b", "No owner"), format.plural(unowned.length, "key group")),
    cells(unowned.map((keyGroup) => ({ keyGroup, role: "unowned" })), dense));
  const rows = h("div.instances", { class: many ? "dense many" : dense && "dense" },
    unowned.length > 0 && orphans, instances.map((instance) => row(instance, dense)));
  return [rows, laggards(instances)];
}

const who = (name, about, title) => h("div.who", { title }, h("div.name", h("span.dot"), name), h("div.soft.about.cut", about));

function row(instance, dense) {
  const name = [h("b.cut", instance.name), instance.self && h("span.here", "this")];
  const [tone, about] = condition(instance);
  return h("div.instance", { class: tone },
    who(name, about, instance.about),
    instance.groups.length > 0 ? cells(instance.groups, dense) : h("div.soft", "It has no key group."),
    instance.error && instance.address && h("div.soft.problem", instance.error));
}

function condition({ error, address, leaving, ready, rate, lag }) {
  if (error) return address ? ["bad", "not reached"] : ["", "no address"];
  if (leaving) return ["warn", "handing over"];
  return ready ? ["good", `${rate >= 0 ? `${format.rate(rate)} · ` : ""}lag ${format.count(lag)}`] : ["warn", "catching up"];
}

const catchingUp = ({ role, restored }) => (role === "restoring" || role === "warming") && restored !== undefined;
const urgency = (group) => (catchingUp(group) ? 3 : group.behind ? 2 : group.role === "active" ? 1 : 0);

function cells(groups, dense) {
  const kept = groups.length > MOST_CELLS ? groups.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, MOST_CELLS) : groups;
  const inOrder = kept.toSorted((a, b) => (a.role === "standby") - (b.role === "standby") || a.keyGroup - b.keyGroup);
  return h("div.cells",
    inOrder.map((group) => cell(group, dense)),
    kept.length < groups.length && h("span.soft", `and ${format.exact(groups.length - kept.length)} more`));
}

function cell(group, dense) {
  const style = catchingUp(group) ? { "--done": format.percent(group.restored) } : undefined;
  const note = group.lag === undefined ? group.role : catchingUp(group) ? format.percent(group.restored) : `lag ${format.count(group.lag)}`;
  return h("div.cell", { class: tone(group), style, title: describe(group) }, !dense && [h("b", group.keyGroup), note]);
}

const tone = (group) => (group.behind ? `${group.role} behind` : group.role);

function describe(group) {
  return [
    `Key group ${group.keyGroup}: ${group.role}`,
    group.lag !== undefined && `lag ${format.exact(group.lag)}`,
    catchingUp(group) && progress(group),
    group.watermark && `watermark ${group.watermark}`,
  ].filter(Boolean).join("\n");
}

const progress = ({ restored, restoreLeft }) => format.percent(restored) + (restoreLeft > 0 ? `, ${format.duration(restoreLeft)} left` : "");

// laggards names the key groups that need attention most, which a small cell cannot.
function laggards(instances) {
  const all = instances.flatMap(({ name, groups }) => groups.filter((group) => urgency(group) > 1).map((group) => ({ ...group, name })));
  if (all.length === 0) return null;
  all.sort((a, b) => b.lag - a.lag);
  const worst = [catchingUp, ({ behind }) => behind].flatMap((sort) => all.filter(sort).slice(0, LAGGARDS));
  const mostLag = Math.max(...worst.filter((group) => group.behind).map((group) => group.lag));
  return h("div.laggards",
    h("h3.soft", all.length > worst.length ? `Catching up: the furthest behind of ${format.exact(all.length)}` : "Catching up"),
    bars(worst.map((group) => ({
      name: `Key group ${group.keyGroup}`,
      note: `${group.role} on ${group.name}`,
      tone: tone(group),
      part: group.behind ? group.lag / mostLag : group.restored,
      figure: group.behind ? `lag ${format.count(group.lag)}` : progress(group),
    }))));
}
