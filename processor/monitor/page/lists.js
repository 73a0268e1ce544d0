import { empty, h } from "./dom.js";
import * as format from "./format.js";

// bars lists names, each with a note, a bar that is filled to a part of its length, and a figure.
export function bars(rows) {
  return h("div.bars", rows.map(({ name, note, tone, part, figure }) => [
    h("span.cut", { title: `${name}\n${note}` }, h("bdi", name), "  ", h("bdi.soft", note)),
    h("span.bar", { class: tone, style: { "--done": format.percent(part || 0) } }),
    h("span.figure", figure),
  ]));
}

export function states({ states }) {
  if (states.length === 0) return empty("This graph keeps no state.");
  const most = Math.max(...states.map(({ bytes }) => bytes));
  return bars(states.map(({ operator, name, bytes }) => ({ name: operator, note: name, part: bytes / most, figure: format.bytes(bytes) })));
}

export function hotKeys({ app, hotKeys, samplesKeys }) {
  if (!samplesKeys) return empty("Keys may be personal data, so they are not counted unless you set ", h("code", "Config.HotKeys"), ".");
  if (hotKeys.length === 0) return empty("No key stands out at present.");
  return bars(hotKeys.map(({ key, topic, rate }) => ({ name: key, note: format.topic(topic, app), part: rate / hotKeys[0].rate, figure: format.rate(rate) })));
}
