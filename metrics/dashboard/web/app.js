// Chooses the page from the address, and polls for its data.

import { conversationPage } from "./conversation.js";
import { byID, el, set } from "./dom.js";
import { overviewPage } from "./overview.js";

const ranges = ["1h", "6h", "24h", "7d", "30d"];
const pollMilliseconds = 2000;

/** @type {Map<string, Advice>} */
const advice = new Map();
/** The period, or empty until one is chosen. */
let range = sessionStorage.getItem("range") ?? "";
/** The data on show. The page is rebuilt only when it changes, so that a selection survives a poll. */
let shown = "";
/** Counts refreshes, so that a slow answer cannot replace a newer one. */
let latest = 0;
let timer = 0;

class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path */
async function get(path) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/${path}`, { headers: token ? { Authorization: `Bearer ${encodeURIComponent(token)}` } : {} });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

/** Returns the shortest period that holds all of the last day's requests, or of the last month's if it had none. */
async function fittingRange() {
  /** @type {Overview[]} */
  const all = await Promise.all(ranges.map((name) => get(`overview?range=${name}`)));
  const counts = all.map((overview) => overview.total.requests);
  return ranges[counts.indexOf(counts[ranges.indexOf("24h")] || (counts.at(-1) ?? 0))] ?? "24h";
}

/** @returns {Promise<[key: string, build: () => HTMLElement]>} */
async function load() {
  if (advice.size === 0) for (const each of await get("advice")) advice.set(each.cause, each);
  const id = new URLSearchParams(location.hash.slice(1)).get("conversation");
  if (id) {
    const detail = await get(`conversations/${encodeURIComponent(id)}`);
    return [JSON.stringify(detail), () => conversationPage(detail, advice)];
  }
  range ||= await fittingRange();
  const overview = await get(`overview?range=${range}`);
  return [JSON.stringify(overview), () => overviewPage(overview, advice)];
}

function tokenForm() {
  const input = set(document.createElement("input"), { type: "password", "aria-label": "Token", autocomplete: "current-password" });
  const user = set(el("input"), { hidden: "", autocomplete: "username", value: "thermos" });
  const form = el("form", user, input, el("button", "Open"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", input.value.trim());
    shown = "";
    void refresh();
  });
  return el("section.card.notice", el("h1", sessionStorage.getItem("token") ? "That token is wrong" : "This dashboard needs its token"),
    el("p", "It quotes prompts, so from another machine it opens only with the value of ", el("code", "--dashboard-token"), "."), form);
}

function goneNotice() {
  return el("section.card.notice", el("h1", "No such conversation"),
    el("p", "It has expired or been forgotten. ", set(el("a", "See all conversations"), { href: "#" })));
}

/**
 * @param {string} key
 * @param {() => HTMLElement} build
 */
function show(key, build) {
  if (key === shown) return;
  shown = key;
  const page = byID("page");
  const focused = page.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  page.replaceChildren(build());
  byID("tip").hidden = true;
  if (focused) [...page.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

/**
 * @param {string} state
 * @param {string} text
 */
function showStatus(state, text) {
  const status = byID("status");
  status.className = state;
  if (status.textContent !== text) status.textContent = text;
  byID("ranges").hidden = !range || state === "locked" || location.hash.includes("conversation=");
  for (const button of byID("ranges").children) set(button, { "aria-pressed": String(button.textContent === range) });
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++latest;
  /** @type {[string, () => HTMLElement] | undefined} */
  let page;
  let [state, text] = ["live", "Live"];
  try {
    page = await load();
  } catch (error) {
    if (!(error instanceof Refusal)) [state, text] = ["down", "thermos is not answering"];
    else if (error.status === 401) [page, state, text] = [["locked", tokenForm], "locked", "Locked"];
    else if (error.status === 404) page = ["gone", goneNotice];
    else [state, text] = ["down", error.message];
  }
  if (mine !== latest) return;
  if (!document.hidden && state !== "locked") timer = setTimeout(refresh, pollMilliseconds);
  showStatus(state, text);
  if (page) show(...page);
}

/** Takes a token from the address's fragment, which no server or log sees, and out of the browser's history. */
function navigate() {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (token) {
    sessionStorage.setItem("token", decodeURIComponent(token));
    history.replaceState(null, "", location.pathname);
  }
  scrollTo(0, 0);
  void refresh();
}

for (const name of ranges) {
  byID("ranges").appendChild(el("button", name)).addEventListener("click", () => {
    sessionStorage.setItem("range", (range = name));
    void refresh();
  });
}
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => void refresh());
navigate();
