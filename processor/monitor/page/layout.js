// layout places a graph in ranks along its flow, and in lanes across it. An edge that skips ranks gets a place in each,
// so that it passes between the nodes there and not behind them.
export function layout(graph, edges) {
  const nodes = rank(graph, edges).map((rank) => newPlace(rank, false));
  const routes = edges.map(({ from, to }) => {
    const route = [nodes[from]];
    for (let rank = nodes[from].rank + 1; rank < nodes[to].rank; rank++) route.push(newPlace(rank, true));
    route.push(nodes[to]);
    for (let i = 1; i < route.length; i++) {
      route[i].before.push(route[i - 1]);
      route[i - 1].after.push(route[i]);
    }
    return route;
  });

  const ranks = [];
  for (const place of new Set([...nodes, ...routes.flat()])) (ranks[place.rank] ??= []).push(place);
  const lanes = Math.max(...ranks.map((rank) => sum(rank.map(breadth))));
  for (let sweep = 0; sweep < 9; sweep++) {
    const forward = sweep % 2 === 0;
    for (const rank of forward ? ranks : ranks.toReversed()) spread(rank, forward ? "before" : "after", lanes);
  }
  return { nodes, routes, ranks: ranks.length, lanes };
}

// A place's lane is where its middle is.
const newPlace = (rank, passing) => ({ rank, passing, lane: 0, before: [], after: [] });
const breadth = (place) => (place.passing ? 0.25 : 1);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const mean = (numbers) => sum(numbers) / numbers.length;

// rank puts each node after all that feed it, and an input just before its first reader. The edges come in topological order.
function rank(graph, edges) {
  const ranks = graph.map(() => 0);
  for (const { from, to } of edges) ranks[to] = Math.max(ranks[to], ranks[from] + 1);
  return graph.map(({ kind, from }, node) => {
    const readers = edges.filter((edge) => edge.from === node).map(({ to }) => ranks[to]);
    if (from.length > 0) return ranks[node];
    if (kind === "output") return Math.max(...ranks); // for dead letters, which any step may write
    return readers.length > 0 ? Math.min(...readers) - 1 : 0;
  });
}

// spread moves a rank's places as near to their neighbours on one side as they can be without touching. One that has no
// edge comes last.
function spread(rank, side, lanes) {
  for (const place of rank) {
    if (place[side].length > 0) place.lane = mean(place[side].map((other) => other.lane));
    else if (place.before.length + place.after.length === 0) place.lane = lanes;
  }
  rank.sort((a, b) => a.lane - b.lane);
  // Each place wishes for a shift from where it is when all are packed. Runs that would overlap move as one, by their mean.
  const shift = (run) => mean(run.map(({ place, packed }) => place.lane - packed));
  const runs = [];
  let taken = 0;
  for (const place of rank) {
    let run = [{ place, packed: taken + breadth(place) / 2 }];
    taken += breadth(place);
    while (runs.length > 0 && shift(runs.at(-1)) > shift(run)) run = [...runs.pop(), ...run];
    runs.push(run);
  }
  for (const run of runs) {
    const by = Math.min(Math.max(shift(run), 0), lanes - taken);
    for (const { place, packed } of run) place.lane = packed + by;
  }
}
