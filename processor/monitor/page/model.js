// A Model turns the counters of successive answers from "instances" into rates, and remembers their history.

const WINDOW = 4_000; // milliseconds over which a rate is taken
const STALE = 20_000; // after which an answer is too old to compare with
const HISTORY = 600_000;
// An active key group is behind when its lag is more than a few offsets, and more than it handles in so many seconds.
const BEHIND_OFFSETS = 100;
const BEHIND_SECONDS = 5;

const sum = (things, figure) => things.reduce((total, thing) => total + figure(thing), 0);
const nodeId = ({ kind, name }) => `${kind} ${name}`;

export class Model {
  #samples = new Map(); // by instance, the oldest first
  #history = [];

  update(answer) {
    const time = Date.parse(answer.time);
    const { id: ownId, status: self } = answer.instances.find((instance) => instance.self);
    const members = answer.instances.filter(({ id }) => id);
    const statuses = members.map(({ status }) => status).filter(Boolean);
    const rates = this.#rates(members);
    const measured = [...rates.values()];
    const total = (counter) => (measured.length > 0 ? sum(measured, (rate) => rate.get(counter) ?? 0) : NaN);

    const instances = names(members).map((name, i) => describe(members[i], name, rates.get(members[i].id)));
    instances.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    const groups = instances.flatMap(({ groups }) => groups);
    const owned = new Set(groups.filter(({ role }) => role === "active" || role === "restoring").map(({ keyGroup }) => keyGroup));
    const watermarks = groups.filter(({ watermark }) => watermark).map(({ watermark }) => Date.parse(watermark));
    const states = sizes(self, statuses);
    const commits = (self.commits.buckets ?? []).map(({ up_to_ns }) => ({ upTo: up_to_ns / 1e9, count: total(up_to_ns) }));

    const running = ownId !== "";
    const point = {
      time, input: total("input"), output: total("output"), commits: total("commits"),
      lag: running ? sum(instances, ({ lag }) => lag) : NaN,
      delay: watermarks.length > 0 ? Math.max(time - watermarks.reduce((a, b) => Math.min(a, b)), 0) / 1000 : NaN,
      bytes: running ? sum(states, ({ bytes }) => bytes) : NaN,
      hits: total("cache_hits") / (total("cache_hits") + total("cache_misses")),
      median: quantile(0.5, commits, total("commits")), tail: quantile(0.99, commits, total("commits")),
    };
    if (!(this.#history.at(-1)?.time >= time)) this.#history = [...this.#history.filter((old) => time - old.time < HISTORY), point];

    const records = statuses.map(counters);
    return {
      app: self.app, running, stopped: self.phase === "stopped", error: answer.error, keyGroups: self.total_key_groups, instances, states,
      now: point, history: this.#history, queryable: answer.queryable,
      unowned: answer.error ? [] : Array.from({ length: self.total_key_groups }, (_, i) => i).filter((i) => !owned.has(i)),
      nodes: self.nodes.map((node) => ({ ...node, rate: total(nodeId(node)), records: sum(records, (of) => of.get(nodeId(node)) ?? 0) })),
      troubles: ["rollbacks", "retries", "late_records", "dead_letters"].map((name) => ({
        name: name.replace("_", " "), count: sum(statuses, (status) => status[name]), rising: total(name) > 0,
      })),
      samplesKeys: [self, ...statuses].some(({ hot_keys }) => hot_keys),
      hotKeys: hottest(statuses),
    };
  }

  // rates compares each instance with its own past, so that one that comes, goes or restarts makes no spike.
  #rates(members) {
    const [rates, samples] = [new Map(), new Map()];
    for (const { id, status } of members) {
      if (!status) continue;
      const time = Date.parse(status.time);
      const now = { time, counters: counters(status) };
      const continued = (old) => [...old.counters].every(([name, count]) => now.counters.get(name) >= count);
      const past = (this.#samples.get(id) ?? []).filter((old) => old.time < time && time - old.time < STALE && continued(old));
      while (past.length > 1 && time - past[1].time >= WINDOW) past.shift();
      samples.set(id, [...past, now]);
      if (past.length === 0) continue;
      const seconds = (time - past[0].time) / 1000;
      rates.set(id, new Map([...now.counters].map(([name, count]) => [name, (count - (past[0].counters.get(name) ?? count)) / seconds])));
    }
    this.#samples = samples;
    return rates;
  }
}

// counters go by name and not by index, since instances run different graphs during a deploy.
function counters(status) {
  return new Map([
    ...["rollbacks", "retries", "late_records", "dead_letters", "cache_hits", "cache_misses"].map((name) => [name, status[name]]),
    ...["input", "output", "shuffle"].map((kind) => [kind, sum(status.nodes, (node) => (node.kind === kind ? node.records : 0))]),
    ...status.nodes.map((node) => [nodeId(node), node.records]),
    ["commits", status.commits.count],
    ...(status.commits.buckets ?? []).map(({ up_to_ns, count }) => [up_to_ns, count]),
  ]);
}

// quantile interpolates within cumulative buckets.
function quantile(q, buckets, count) {
  if (!(count > 0)) return NaN;
  let below = { upTo: 0, count: 0 };
  for (const bucket of buckets) {
    if (bucket.count >= q * count) return below.upTo + ((bucket.upTo - below.upTo) * (q * count - below.count)) / (bucket.count - below.count);
    below = bucket;
  }
  return below.upTo;
}

// names gives each instance the most telling name that no other has.
function names(members) {
  const choices = members.map(({ id, host, address }) => {
    const url = URL.canParse(address) ? new URL(address) : {};
    return [url.hostname, url.host, host?.replace(/^\//, ""), id.slice(0, 8)];
  });
  const unique = (name, sort) => name && choices.filter((other) => other[sort] === name).length === 1;
  return choices.map((own, i) => own.find(unique) ?? members[i].id);
}

function describe(member, name, rates) {
  const { id, host, rack, address, self, leaving, error, status } = member;
  const roles = new Map(["standby", "warming", "active"].flatMap((role) => (member[role] ?? []).map((keyGroup) => [keyGroup, role])));
  const assigned = [...roles].map(([keyGroup, role]) => ({ keyGroup, role }));
  const groups = !status ? assigned : (status.key_groups ?? []).map(({ key_group, restore_left_ns, ...rest }) => (
    { ...rest, keyGroup: key_group, restoreLeft: restore_left_ns / 1e9 }));
  const active = groups.filter(({ role }) => role === "active");
  const pace = (rates?.get("input") + rates?.get("shuffle")) / active.length;
  for (const group of active) group.behind = group.lag > Math.max(BEHIND_OFFSETS, BEHIND_SECONDS * pace);
  return {
    name, about: [id, host, rack, address].filter(Boolean).join("\n"),
    self, leaving: leaving || status?.phase === "stopping", address, error, groups, ready: status?.ready, rate: rates?.get("input"), lag: sum(active, ({ lag }) => lag ?? 0),
  };
}

// merge adds up a figure over the things that have the same identity, and sorts them by it.
function merge(things, identity, figure) {
  const merged = new Map();
  for (const thing of things) {
    const id = JSON.stringify(identity(thing));
    merged.set(id, { ...thing, [figure]: thing[figure] + (merged.get(id)?.[figure] ?? 0) });
  }
  return [...merged.values()].sort((a, b) => b[figure] - a[figure]);
}

const sizes = (self, statuses) =>
  merge((statuses.length > 0 ? statuses : [self]).flatMap(({ states }) => states ?? []), ({ operator, name }) => [operator, name], "bytes");

const hottest = (statuses) => merge(statuses.flatMap(({ hot_keys }) => hot_keys ?? []), ({ topic, key }) => [topic, key], "rate").slice(0, 8);
