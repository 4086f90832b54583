// Keeps the part of a page that is marked `data-live` current, and shows times in the reader's zone.
// Every page works without this.

const PLAIN = { year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const FORMS = {
  plain: new Intl.DateTimeFormat("en", PLAIN).format,
  zoned: new Intl.DateTimeFormat("en", { ...PLAIN, timeZoneName: "short" }).format,
  relative: fromNow,
};
const relative = new Intl.RelativeTimeFormat("en");
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

function fromNow(date) {
  const seconds = (date - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? UNITS.at(-1);
  return relative.format(Math.round(seconds / length), unit);
}

function localize(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.textContent;
    time.textContent = FORMS[time.dataset.form](new Date(time.dateTime));
  }
}

// Changes only what differs, so that focus, selection and scroll positions stay.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const isSameKind = old.nodeName === fresh.nodeName && old.id === fresh.id && old.nodeType === Node.ELEMENT_NODE;
  if (!isSameKind) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, index) => (index < olds.length ? update(olds[index], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

async function refresh(region) {
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(10000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById(region.id);
  if (!fresh) throw new Error(`the server answered ${response.status}`);
  localize(fresh);
  update(region, fresh);
  document.title = page.title;
}

async function keepLive(region) {
  const stale = document.getElementById("stale");
  for (;;) {
    await new Promise((resume) => setTimeout(resume, region.dataset.live * 1000));
    if (!document.hidden) stale.hidden = await refresh(region).then(() => true, () => false);
  }
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
localize(document);
document.querySelectorAll("[data-live]").forEach(keepLive);
