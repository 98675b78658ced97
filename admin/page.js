"use strict";

const byId = (id) => document.getElementById(id);
const interval = 2000, patience = 6000;

// A reload after a purge must not purge again.
history.replaceState(null, "", location.href);

// Updating. Nodes are changed in place, which keeps the scroll, the focus and a selection.

function morph(node, next) {
  if (node.isEqualNode(next)) return;
  if (node.nodeName !== next.nodeName) return node.replaceWith(next);
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.nodeValue = next.nodeValue);
  if (node.open) next.open = true;
  for (const { name } of [...node.attributes]) if (!next.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of next.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const old = [...node.childNodes], fresh = [...next.childNodes];
  fresh.forEach((child, i) => (old[i] ? morph(old[i], child) : node.append(child)));
  old.slice(fresh.length).forEach((child) => child.remove());
}

// A finger shows where it is aiming only once it lands.
let touched = false, pointed = null;
addEventListener("pointerdown", (event) => (touched = event.pointerType === "touch"));
addEventListener("pointerover", (event) => (pointed = event.target.closest("li")));

const inUse = (list) => touched || list.scrollTop > 0 || list.matches(":hover") || list.querySelector(":focus-visible, [open]");

// In a list that is in use, figures still change, but each row keeps its place: new
// ones go to the end, and those that have gone are dimmed.
function updateList(list, next, rearrange) {
  const held = !rearrange && inUse(list) && list.querySelector("[data-key]");
  const anchor = held && list.contains(pointed) && pointed, top = anchor && anchor.getBoundingClientRect().top;
  const gone = new Map([...list.children].map((row) => [row.dataset.key, row]));
  const rows = [...next.children].map((fresh) => {
    const row = gone.get(fresh.dataset.key);
    if (!row) return fresh;
    gone.delete(fresh.dataset.key);
    morph(row, fresh);
    return row;
  });
  gone.forEach((row) => (held ? row.classList.add("gone") : row.remove()));
  if (held) {
    list.append(...rows.filter((row) => row.parentNode !== list && row.dataset.key));
    if (anchor) list.scrollTop += anchor.getBoundingClientRect().top - top; // an open row may have grown
  } else {
    let place = list.firstElementChild;
    for (const row of rows) {
      if (row === place) place = row.nextElementSibling;
      else list.insertBefore(row, place);
    }
    if (rearrange) list.scrollTop = 0;
  }
  const inOrder = rows.length === list.children.length && [...list.children].every((row, i) => row === rows[i]);
  list.closest("section").classList.toggle("holding", !inOrder);
}

// Sections whose filter or order has changed wait for an answer that was asked for after that.
const changed = new Set();
let asked = 0, shown = 0;

// load returns the page that the server answered with, once it is on show.
async function load(options) {
  const turn = ++asked, search = location.search;
  const response = await fetch(location.origin + location.pathname + search, { headers: { Accept: "text/html" }, ...options });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.getElementById("table-rows")) throw new Error(`the answer is some other page, with status ${response.status}`);
  if (turn < shown || search !== location.search) return fresh;
  shown = turn;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (part.matches(".rows")) updateList(part, next, changed.delete(part.closest("section")));
    else morph(part, next);
  }
  noteAnswer();
  return fresh;
}

// Saying when the figures are old.

let answered, overdue;

function noteAnswer() {
  answered = new Date();
  clearTimeout(overdue);
  overdue = setTimeout(() => noteSilence("no answer"), patience);
  byId("stalled").hidden = true;
  document.body.classList.remove("stalled");
}

function noteSilence(why) {
  clearTimeout(overdue);
  byId("stalled").textContent = byId("stalled").title = `Not updating since ${answered.toLocaleTimeString()}: ${why}`;
  byId("stalled").hidden = false;
  document.body.classList.add("stalled");
}

const describe = (error) => (error.constructor === Error ? error.message : "the application does not answer");
const refresh = () => load({ signal: AbortSignal.timeout(30000) }).catch((error) => noteSilence(describe(error)));

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, interval);
}
noteAnswer();
setTimeout(keepFresh, interval);
document.addEventListener("visibilitychange", () => document.hidden || refresh());

// Filtering and sorting. The address keeps the choices, for a reload or a link.

let typing;
for (const form of document.querySelectorAll("form.view")) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    const query = new URLSearchParams(location.search);
    query.set(target.name, target.value);
    history.replaceState(null, "", `${location.origin}${location.pathname}?${query}`);
    changed.add(form.closest("section"));
    clearTimeout(typing);
    typing = setTimeout(refresh, 150);
  });
}

// Purging, without leaving the page.

function tell(text, kind) {
  Object.assign(byId("notice"), { textContent: text, className: kind, hidden: false });
}
byId("notice").addEventListener("click", () => (byId("notice").hidden = getSelection().isCollapsed));

for (const form of document.querySelectorAll("form[method=post]")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const body = new URLSearchParams(new FormData(form, event.submitter)), field = byId("name");
    if (form.popover) form.hidePopover();
    tell("Purging…", "");
    try {
      const fresh = await load({ method: "POST", body });
      const notice = fresh.getElementById("notice");
      tell(notice.textContent, notice.className);
      if (field.value === body.get("table")) field.value = fresh.getElementById("name").value;
    } catch (error) {
      tell(`The purge may not have happened: ${describe(error)}.`, "bad");
    }
  });
}
