// Keeps the parts marked `data-live` current, by asking for this same page with its ETag.

const PAUSE_MS = 2000;
const TIMEOUT_MS = 15000;
const status = document.getElementById("live");
const served = new Map([...document.querySelectorAll("[data-live]")].map((p) => [p.id, p.innerHTML]));
let etag = status.dataset.etag;
let updated = "";

function say(text) {
  if (status.textContent !== text) status.textContent = text;
}

// A reader keeps their place: the focus, and whatever they had unfolded.
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const unfolded = [...part.querySelectorAll("details")].map((details) => details.open);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll("details").forEach((details, n) => (details.open = unfolded[n]));
  if (focused) {
    const twins = [...part.querySelectorAll(focused.localName)];
    twins.find((twin) => twin.href === focused.href)?.focus({ preventScroll: true });
  }
}

// The rows on the screen and where they stand, those nearest its middle first.
function placesInView() {
  const distance = ({ top, bottom }) => Math.max(top - innerHeight / 2, innerHeight / 2 - bottom);
  return [...document.querySelectorAll("[data-place]")]
    .map((row) => [row.dataset.place, row.getBoundingClientRect()])
    .filter(([, box]) => box.bottom > 0 && box.top < innerHeight)
    .sort(([, a], [, b]) => distance(a) - distance(b));
}

function returnTo(places) {
  for (const [place, { top }] of places) {
    const row = document.querySelector(`[data-place="${CSS.escape(place)}"]`);
    if (row) return scrollBy(0, row.getBoundingClientRect().top - top);
  }
}

function show(html) {
  // At the top of the page, news is meant to push the rest down.
  const places = scrollY > 0 ? placesInView() : [];
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const fresh of page.querySelectorAll("[data-live]")) {
    if (served.get(fresh.id) === fresh.innerHTML) continue;
    served.set(fresh.id, fresh.innerHTML);
    replace(document.getElementById(fresh.id), fresh);
    updated = ` · updated at ${new Date().toISOString().slice(11, 19)} UTC`;
  }
  // This line can wrap on a phone, so it changes before the page is put back.
  say(`Live${updated}`);
  returnTo(places);
}

// Resolves to whether it is worth asking again.
async function poll() {
  const response = await fetch(location.href, {
    headers: { "If-None-Match": etag },
    cache: "no-store",
    redirect: "manual",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.type === "opaqueredirect" || response.status === 401) {
    say("Signed out, so this page no longer updates. Reload it to sign in.");
    return false;
  }
  if (response.status === 404) {
    say("This task has been deleted.");
    return false;
  }
  if (response.ok) {
    show(await response.text());
    etag = response.headers.get("ETag");
  } else if (response.status !== 304) {
    throw new Error(`HTTP ${response.status}`);
  }
  say(`Live${updated}`);
  return true;
}

say("Live");
for (let going = true; going; ) {
  await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  if (document.hidden) continue;
  try {
    going = await poll();
  } catch {
    say("The service does not answer; this page may be out of date.");
  }
}
