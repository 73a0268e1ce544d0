// Figures as people read them. One that is not known yet is a dash.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const known = (format) => (n) => (Number.isFinite(n) ? format(n) : "–");
const short = (n) => String(n >= 100 ? Math.round(n) : Number(n.toPrecision(n >= 1 ? 3 : 2)));

export const exact = known((n) => n.toLocaleString("en"));
export const count = known((n) => compact.format(n < 100 ? Math.round(n * 10) / 10 : n));
export const rate = known((n) => `${count(n)}/s`);
export const percent = known((part) => `${Math.floor(part * 1000) / 10}%`);
export const plural = (n, noun) => `${exact(n)} ${noun}${n === 1 ? "" : "s"}`;
// topic shortens that of a shuffle to the shuffle's name.
export const topic = (name, app) => (name.startsWith(`${app}-shuffle-`) ? name.slice(`${app}-shuffle-`.length) : name);
export const clock = (millis) => new Date(millis).toLocaleTimeString("en-GB");

const scaled = (units) =>
  known((n) => {
    const [size, unit] = units.findLast(([size]) => n >= size) ?? units[0];
    return `${short(n / size)} ${unit}`;
  });

export const bytes = scaled(["B", "KiB", "MiB", "GiB", "TiB"].map((unit, i) => [1024 ** i, unit]));
export const duration = scaled([[0.001, "ms"], [1, "s"], [120, "min"], [7200, "h"], [172800, "days"]]);
