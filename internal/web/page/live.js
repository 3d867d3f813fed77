"use strict";
// Keeps a page up to date, and sends its decisions. The server renders all HTML; this writes only text.

const { root, page, run, cursor } = document.body.dataset;
const runPath = (id) => `${root}v1/runs/${encodeURIComponent(id)}`;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function showOffline(why) {
  const banner = document.getElementById("offline");
  banner.textContent = why;
  banner.hidden = !why;
}

// Updating

// What the server last sent for each node. One that is sent again stays, with whatever was typed into it.
const sources = new WeakMap();
for (const node of document.querySelectorAll("[data-part] > *")) sources.set(node, node.outerHTML);

// An item goes only once the pointer has been still, or another's button could slide under a click.
let pointedAt = 0;
for (const type of ["pointermove", "pointerdown"]) addEventListener(type, () => (pointedAt = Date.now()));

async function retire(item) {
  if (item.classList.contains("leaving")) return;
  item.classList.add("leaving");
  sources.delete(item);
  const verdict = item.querySelector(".verdict");
  if (!item.dataset.sending && !verdict.textContent) verdict.textContent = "This no longer waits.";
  settle(item);
  do await pause(verdict.classList.contains("refused") ? 10000 : 1500);
  while (item.dataset.sending || Date.now() - pointedAt < 1500);
  if (item.contains(document.activeElement)) item.nextElementSibling?.focus();
  item.remove();
}

function settle(item) {
  if (item.contains(document.activeElement)) item.focus();
  item.classList.add("settled");
  item.querySelector("form")?.setAttribute("inert", "");
}

function merge(part, fresh) {
  const unclaimed = Map.groupBy(part.children, (node) => sources.get(node));
  let last = null;
  for (const node of [...fresh.children]) {
    const kept = unclaimed.get(node.outerHTML)?.shift();
    if (!kept) {
      sources.set(node, node.outerHTML);
      // A new item goes last, for the same reason.
      if (node.matches(".item")) part.append(node);
      else if (last) last.after(node);
      else part.prepend(node);
    }
    last = kept ?? node;
  }
  for (const node of [...unclaimed.values()].flat()) {
    if (node.matches(".item")) retire(node);
    else node.remove();
  }
}

let version = "";

async function refresh() {
  let reply, html;
  try {
    reply = await fetch(location.href, { headers: { "If-None-Match": version }, signal: AbortSignal.timeout(30000) });
    html = await reply.text();
  } catch {
    return showOffline("The worker does not answer, so this page may be out of date. Trying again.");
  }
  if (reply.status === 401) return showOffline("You have been signed out. Reload the page.");
  if (!reply.ok && reply.status !== 304) return showOffline(`The worker answers ${reply.status}, so this page may be out of date.`);
  showOffline("");
  if (reply.status === 304) return true;
  version = reply.headers.get("ETag") ?? "";
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const atEnd = page === "run" && scrollY > 0 && innerHeight + scrollY >= document.body.scrollHeight - 80;
  document.title = fresh.title;
  for (const part of document.querySelectorAll("[data-part]")) merge(part, fresh.getElementById(part.id));
  localizeTimes();
  if (atEnd) scrollTo(0, document.body.scrollHeight);
  return true;
}

function localizeTimes() {
  for (const time of document.querySelectorAll("time:not([title])")) {
    time.title = time.textContent;
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

let outdated = false;

// A long run's page takes long to render, so it is asked for less often.
async function keepFresh() {
  for (;;) {
    const began = Date.now();
    if ((outdated || page === "inbox") && !(document.hidden && page === "run")) {
      outdated = false;
      if (!(await refresh())) outdated = true;
    }
    await pause(Math.max(page === "inbox" ? 1000 : 200, Math.min(4 * (Date.now() - began), 5000)));
  }
}

function watch(after) {
  const live = document.getElementById("live");
  const events = new EventSource(`${runPath(run)}/events?cursor=${encodeURIComponent(after)}`);
  let source = "";
  events.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    after = event.cursor;
    // What a child does is rendered by the server, and does not interrupt the run's own live text.
    if (event.type === "child") {
      outdated = true;
      return;
    }
    const writes = event.type === "text" || event.type === "tool_output";
    const from = writes ? `${event.data.turn} ${event.data.id}` : "";
    const before = from === source && event.data.offset ? live.textContent : "";
    live.textContent = writes ? (before + event.data.text).slice(-20000) : "";
    live.hidden = !writes;
    source = from;
    outdated ||= !writes;
    if (event.type === "done") events.close();
  };
  // A browser would give up at a proxy's error, so the page connects again by itself.
  events.onerror = () => {
    events.close();
    outdated = true;
    setTimeout(watch, 1000, after);
  };
}

// Deciding

// A field that is unchanged is sent as it came, and no number passes through a float.
function editedArguments(form) {
  const fields = [...form.querySelectorAll(".edit:not([hidden]) textarea")];
  const changed = (field) => field.value !== field.defaultValue.replace(/\r\n?/g, "\n");
  if (!fields.some(changed)) return "";
  const members = fields.map((field) => {
    let json = field.dataset.json;
    if (changed(field)) json = "string" in field.dataset ? JSON.stringify(field.value) : field.value;
    try {
      JSON.parse(json);
    } catch {
      throw new Error(`${field.dataset.name} must be JSON, such as ${field.dataset.json.slice(0, 60)}`);
    }
    return `${JSON.stringify(field.dataset.name)}:${json}`;
  });
  return `{${members.join(",")}}`;
}

function payloadOf(form, item, button) {
  const { id, digest } = item.dataset;
  const payload = { id, by: document.getElementById("name")?.value ?? "", ...Object.fromEntries(new FormData(form)) };
  switch (form.dataset.signal) {
    case "answer":
      return JSON.stringify(payload);
    case "reconcile":
      return JSON.stringify({ ...payload, digest, verdict: button.value, effects_stopped: button.value !== "abandon", sandbox_id: button.dataset.sandbox });
  }
  const approved = button.value === "approve";
  const edit = approved && editedArguments(form);
  const json = JSON.stringify({ ...payload, digest, approved });
  return edit ? `${json.slice(0, -1)},"arguments":${edit}}` : json;
}

async function send(form, item, button) {
  const body = payloadOf(form, item, button);
  let ack;
  try {
    const reply = await fetch(`${runPath(item.dataset.run)}/${form.dataset.signal}`, { method: "POST", body });
    ack = await reply.json();
  } catch {
    throw new Error("The worker did not answer, so this may or may not have been recorded. It is safe to send it again.");
  }
  if (!ack.accepted) throw new Error(`${ack.error.code === "unavailable" ? "Not confirmed" : "Refused"}: ${ack.error.reason}`);
}

addEventListener("submit", async (event) => {
  const form = event.target;
  const item = form.closest(".item");
  if (!item) return;
  event.preventDefault();
  if (item.dataset.sending) return;
  const verdict = item.querySelector(".verdict");
  item.dataset.sending = "yes";
  verdict.className = "verdict";
  verdict.textContent = "Sending…";
  try {
    await send(form, item, event.submitter);
    verdict.textContent = `Recorded: ${event.submitter.textContent}`;
    settle(item);
  } catch (refusal) {
    verdict.className = "verdict refused";
    verdict.textContent = refusal.message;
  }
  delete item.dataset.sending;
  outdated = true;
});

addEventListener("click", ({ target }) => {
  if (!target.matches("[data-edit]")) return;
  const fields = target.form.querySelector(".edit");
  fields.hidden = !fields.hidden;
  target.textContent = fields.hidden ? "Edit" : "Drop the changes";
  target.form.querySelector("[value=approve]").textContent = fields.hidden ? "Approve" : "Approve as edited";
  if (!fields.hidden) fields.querySelector("textarea").focus();
});

const nameField = document.getElementById("name");
if (nameField) {
  nameField.value = localStorage.getItem("name") ?? "";
  nameField.oninput = () => localStorage.setItem("name", nameField.value);
}
localizeTimes();
keepFresh();
if (cursor) watch(cursor);
