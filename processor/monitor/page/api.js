const TIMEOUT = 15_000;

// get asks the handler that served the page, and returns the text of its JSON answer.
export async function get(path, parameters = {}) {
  // This leaves out a user and password in the page's address, which fetch would refuse.
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(parameters);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT), redirect: "manual" });
  const text = await response.text();
  if (response.headers.get("Content-Type")?.startsWith("application/json")) {
    if (response.ok) return text;
    throw Object.assign(new Error(JSON.parse(text).error ?? `status ${response.status}`), { status: response.status });
  }
  throw new Error(response.status >= 500 ? `status ${response.status}` : "the answer is not the monitor's; reload the page to sign in again");
}
