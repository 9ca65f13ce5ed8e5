"use strict";
const POLL_MS = 500;
const INBOX_POLL_MS = 3000;
const notice = document.getElementById("notice");
const main = () => document.getElementById("main");
let sending = false;

function showLocalTimes() {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  for (const time of document.querySelectorAll("time")) time.textContent = format.format(new Date(time.dateTime));
}

function link(text, href) {
  return Object.assign(document.createElement("a"), { textContent: text, href });
}

function tell(text, ...more) {
  if (notice.dataset.text !== text) notice.replaceChildren(text, ...more);
  notice.dataset.text = text;
}

// A refused form stays as it was typed.
document.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (sending) return;
  const form = event.target;
  const problem = form.querySelector("[role=alert]");
  const body = new URLSearchParams(new FormData(form, event.submitter));
  sending = true;
  form.ariaBusy = "true";
  problem.replaceChildren();
  try {
    const response = await fetch(form.action, { method: "POST", body });
    if (response.ok) return location.assign(form.dataset.then);
    problem.append(await response.text());
    if (response.status === 409) problem.append(" ", link("See the thread as it is now", form.dataset.then));
  } catch {
    problem.append("The review server does not answer. Is it still running?");
  }
  problem.scrollIntoView({ block: "nearest" });
  sending = false;
  form.ariaBusy = "false";
});

// In a field of one line, Enter would press the form's first button, and decide by accident.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
});

async function redraw() {
  const response = await fetch(location.href);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("main");
  if (!fresh) throw new Error(response.statusText);
  const old = main();
  const focused = document.activeElement.closest("details[id]")?.id;
  const hadFocus = old.contains(document.activeElement);
  const folds = [...old.querySelectorAll("details[id]")].map((details) => [details.id, details.open]);
  old.replaceWith(fresh);
  for (const [id, open] of folds) document.getElementById(id)?.toggleAttribute("open", open);
  if (hadFocus) (document.getElementById(focused)?.querySelector("summary") ?? fresh).focus({ preventScroll: true });
  showLocalTimes();
}

// A decision on screen is never swapped for another, which could then be approved unread.
async function watch() {
  const { watch: address, version } = main().dataset;
  if (!address) return;
  const began = performance.now();
  try {
    if (!document.hidden && !sending) {
      const response = await fetch(address);
      if (response.status === 403) return tell("The review server has restarted. Open the address that it printed.");
      if (response.status >= 500) throw new Error(response.statusText);
      const changed = (await response.text()) !== version;
      const deciding = main().querySelector(".asked");
      if (changed && deciding) tell("This page is out of date. ", link("Reload", location.href.split("#")[0]));
      else tell("");
      if (changed && !deciding) await redraw();
    }
  } catch {
    tell("The review server does not answer.");
  }
  // A heavy page is fetched less often, to leave the processor to the run.
  const pause = address.includes("?") ? POLL_MS : INBOX_POLL_MS;
  setTimeout(watch, Math.max(pause, 3 * (performance.now() - began)));
}

addEventListener("pageshow", (event) => event.persisted && location.reload());
showLocalTimes();
setTimeout(watch, POLL_MS);
