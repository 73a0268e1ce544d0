import { get } from "./api.js";
import { byId, empty, h, render } from "./dom.js";
import * as format from "./format.js";
import { notice } from "./summary.js";

const LIMIT = 50;
const [form, choice, input, answer] = ["lookup", "lookup-state", "lookup-key", "answer"].map(byId);
let offered;
let latest;

// offer lists the states that can be looked up.
export function offer(states) {
  if (JSON.stringify(states) === JSON.stringify(offered)) return;
  offered = states;
  form.hidden = states.length === 0;
  render(choice, states.map(({ operator, name }) => h("option", `${operator} / ${name}`)));
  render(answer, states.length === 0
    ? empty("Only state that is declared with ", h("code", "state.Queryable"), " can be looked up.")
    : empty("Enter a string key as it is, and any other as JSON. With no key, the first ones are listed."));
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { operator, name } = offered[choice.selectedIndex];
  const asked = (latest = { operator, state: name, limit: LIMIT, ...(input.value !== "" && { key: input.value }) });
  render(answer, empty("Looking…"));
  const view = await get("query", asked).then(entries).catch((error) =>
    error.status === 404 ? empty("Not found: this key has no committed value.") : notice("bad", "The lookup failed.", error.message));
  if (asked === latest) render(answer, view);
});

function entries(text) {
  // A number keeps its digits, which those above 2^53 would otherwise lose.
  if (!JSON.rawJSON) return h("pre", text);
  const { entries, next } = JSON.parse(text, (_, value, { source }) => (typeof value === "number" ? JSON.rawJSON(source) : value));
  if (!entries?.length) return empty("There are no entries.");
  return [
    h("pre", entries.map(({ key, value }) => [h("b", h("bdi", key)), value !== undefined && `  ${JSON.stringify(value, null, 2)}`, "\n"])),
    next !== undefined && h("p.soft", `These are the first ${format.exact(entries.length)}.`),
  ];
}
