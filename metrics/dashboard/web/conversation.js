// One conversation: a bar for each turn, what its context is made of, and its misses.

import { barChart } from "./charts.js";
import { card, el, legend, set } from "./dom.js";
import { clock, dollars, moment, percent, plural, tokens } from "./format.js";
import { change, figures, fix, notes } from "./parts.js";

/** A short conversation's bars are as narrow as if it had this many turns. */
const minColumns = 24;

/** @type {[keyof Makeup, string][]} */
const ingredients = [
  ["tools", "Tools"], ["system", "System"], ["user", "User"], ["assistant", "Assistant"],
  ["reasoning", "Reasoning"], ["results", "Tool results"], ["media", "Images and files"],
];

/**
 * @param {Detail} detail
 * @param {Map<string, Advice>} advice
 */
export function conversationPage(detail, advice) {
  const all = detail.sums.requests + detail.sums.renewals;
  const number = (/** @type {number} */ index) => all - detail.turns.length + index + 1;
  const title = (/** @type {Miss} */ miss) => advice.get(miss.cause)?.title ?? miss.cause;
  return el("div.stack",
    el("div.intro",
      set(el("a", "← All conversations"), { href: "#" }),
      el("h1", detail.title || `Conversation ${detail.id}`),
      el("p.dim", detail.agent, detail.subagent && el("span.tag", "subagent"),
        ` · ${detail.model} · ${moment(detail.first)} to ${clock(detail.last)} · `, el("code", detail.id))),
    figures(detail.sums),
    notes(detail.sums),
    turnsCard(detail.turns, number, title),
    detail.context && contextCard(detail.context),
    missesCard(detail.turns, number, title, advice));
}

/**
 * @param {Turn[]} turns
 * @param {(index: number) => number} number
 * @param {(miss: Miss) => string} title
 */
function turnsCard(turns, number, title) {
  const key = legend(["read", "Read"], ["written", "Written"], ["plain", "Plain"], ["missed.round", "Miss"], ["prevented.round", "Prevented miss"]);
  return card("Input tokens by turn", key, barChart({
    name: `Input tokens read, written and plain for ${plural(turns.length, "turn")}`,
    valueLabel: tokens,
    columnLabel: (i) => (turns[i] ? String(number(i)) : ""),
    tip: (i) => {
      const turn = turns[i];
      return turn && [`${turn.renewal ? "Renewal" : "Turn"} ${number(i)}, ${clock(turn.at)}`, turnRows(turn, title)];
    },
  }, Array.from({ length: Math.max(turns.length, minColumns) }, (_, i) => {
    const turn = turns[i];
    if (!turn) return { parts: [] };
    const faint = turn.renewal ? " faint" : "";
    return {
      parts: [[`read${faint}`, turn.cache_read ?? 0], [`written${faint}`, turn.cache_write ?? 0], [`plain${faint}`, turn.input ?? 0]],
      dot: turn.miss ? "missed" : turn.prevented && "prevented",
    };
  })));
}

/**
 * @param {Turn} turn
 * @param {(miss: Miss) => string} title
 */
function turnRows(turn, title) {
  const count = (value = 0, known = true) => (known ? value.toLocaleString("en-US") : "unknown");
  const [known, reported] = [Boolean(turn.cache_known), Boolean(turn.cache_known || turn.input)];
  /** @type {TipRow[]} */
  const rows = [
    ["Read", count(turn.cache_read, known), "read"],
    ["Written", count(turn.cache_write, known), "written"],
    ["Plain", count(turn.input, reported), "plain"],
    ["Output", count(turn.output, reported)],
    ["Spent", dollars(turn.priced ? (turn.cost_usd ?? 0) : null)],
    ["Direct", dollars(turn.priced ? (turn.direct_cost_usd ?? 0) : null)],
  ];
  if (turn.miss) rows.push(["Miss", title(turn.miss)]);
  if (turn.prevented) rows.push(["Prevented", title(turn.prevented)]);
  if (turn.hidden_rounds) rows.push(["Hidden rounds", String(turn.hidden_rounds)]);
  if (turn.epoch) rows.push(["New epoch", turn.epoch]);
  if (turn.status >= 300 || turn.interrupted) rows.push(["Ended", turn.interrupted ? "interrupted" : `status ${turn.status}`]);
  return rows;
}

/** @param {NonNullable<Detail["context"]>} context */
function contextCard({ client, sent, deferred_tools: deferred }) {
  const size = (/** @type {Makeup} */ makeup) => Object.values(makeup).reduce((sum, part) => sum + part, 0);
  const bar = (/** @type {string} */ label, /** @type {Makeup} */ makeup) => [
    el("span.dim", label),
    el("div.makeup", ...ingredients.filter(([key]) => makeup[key] > 0).map(([key, name]) => {
      const part = set(el(`i.${key}`), { title: `${name}: ${tokens(makeup[key])} tokens` });
      part.style.width = `${(100 * makeup[key]) / Math.max(size(client), size(sent))}%`;
      return part;
    })),
    el("b.number", tokens(size(makeup))),
  ];
  const changed = ingredients.some(([key]) => client[key] !== sent[key]);
  return card("What the context is made of",
    el("span.dim", `newest turn, in estimated tokens${deferred ? ` · ${plural(deferred, "tool")} deferred` : ""}`),
    el("div.makeups", ...(changed ? bar("From the client", client) : []), ...bar("Sent upstream", sent)),
    el("div.ingredients", ...ingredients.filter(([key]) => sent[key] > 0).map(([key, name]) =>
      el("div", el("span.dim", el(`i.swatch.${key}`), name), el("b", tokens(sent[key]), el("small", percent(sent[key] / size(sent))))))));
}

/**
 * Lists the misses, the newest first. A run of like ones is one item.
 * @param {Turn[]} turns
 * @param {(index: number) => number} number
 * @param {(miss: Miss) => string} title
 * @param {Map<string, Advice>} advice
 */
function missesCard(turns, number, title, advice) {
  /** @type {{from: number, to: number, prevented: boolean, miss: Miss}[]} */
  const runs = [];
  turns.forEach((turn, i) => {
    const miss = turn.miss ?? turn.prevented;
    if (!miss) return;
    const [last, prevented] = [runs[0], !turn.miss];
    if (last?.to === i - 1 && last.prevented === prevented && last.miss.cause === miss.cause && last.miss.where === miss.where) {
      last.to = i;
      last.miss = { ...miss, tokens: last.miss.tokens + miss.tokens, usd: miss.usd === null ? null : (last.miss.usd ?? 0) + miss.usd };
    } else {
      runs.unshift({ from: i, to: i, prevented, miss });
    }
  });
  return card("Misses", null, runs.length === 0 && el("p.empty", "None."), el("ul.causes", ...runs.map(({ from, to, prevented, miss }) => el("li",
    el("div.cause",
      el("span.turn", from === to ? `Turn ${number(from)}` : `Turns ${number(from)}–${number(to)}`),
      el("b", title(miss), prevented && el("span.tag.good", "prevented")),
      el("span.dim", miss.where && `${miss.where} · `, `${tokens(miss.tokens)} tokens`),
      el(prevented ? "b.price.good" : "b.price", dollars(miss.usd))),
    change(miss),
    !prevented && fix(advice.get(miss.cause))))));
}
