// The pieces that the overview and a conversation's page share.

import { el } from "./dom.js";
import { dollars, percent, plural, tokens, tone } from "./format.js";

/**
 * @param {string} label
 * @param {HTMLElement} value
 * @param {string} note
 */
function figure(label, value, note) {
  return el("div.card.figure", el("h2", label), value, el("p", note));
}

/**
 * The four headline figures.
 * @param {Sums} sums
 */
export function figures(sums) {
  const { cost_usd: cost, direct_cost_usd: direct, saved_usd: saved } = sums;
  const prompt = sums.input_tokens + (sums.cache_read_tokens ?? 0) + (sums.cache_write_tokens ?? 0);
  const share = saved !== null && direct ? percent(saved / direct) : "";
  return el("div.figures",
    figure("Spent", el("strong", dollars(cost)), plural(sums.requests, "request") + (sums.errors ? `, ${sums.errors} failed` : "")),
    figure("Saved", el(`strong.${tone(saved)}`, dollars(saved), share && el("small", share)),
      direct === null ? "no price to compare by" : `against about ${dollars(direct)} direct`),
    figure("Cache hit rate", el("strong", percent(sums.hit_rate)), `of ${tokens(prompt)} input tokens`),
    figure("Lost to misses", el("strong", dollars(sums.miss_cost_usd)), sums.misses === null ? "the provider reports no cache figures" :
      `${plural(sums.misses, "miss", "misses")}, ${(sums.prevented_misses ?? 0).toLocaleString("en-US")} prevented`));
}

/**
 * What the figures include, leave out and could have been.
 * @param {Sums} sums
 */
export function notes(sums) {
  const wouldHave = (/** @type {number} */ usd) =>
    usd < 0 ? ` would have cost about ${dollars(-usd)} more.` : ` would have saved about ${dollars(usd)}.`;
  const { rewriting_would_save_usd: rewriting, keep_warm_would_save_usd: warm } = sums;
  const all = el("ul.notes",
    rewriting !== null && el("li", "Observing only: ", el("code", "--mode rewrite"), wouldHave(rewriting)),
    warm && el("li", el("code", "--keep-warm"), wouldHave(warm)),
    sums.renewals && el("li", `The spend includes ${dollars(sums.renewal_cost_usd)} for ${plural(sums.renewals, "renewal")} of the cache.`),
    sums.unpriced_requests && el("li.warning", `Not in the spend: ${plural(sums.unpriced_requests, "request")} for a model with no price. Add one under `,
      el("code", "models"), " in the config file."),
    sums.unreported_requests && el("li.warning", `Not in the spend: ${plural(sums.unreported_requests, "request")} that reported no usage.`),
    sums.cache_unknown_tokens && el("li.warning",
      `Not in the hit rate: ${tokens(sums.cache_unknown_tokens)} input tokens that came with no cache figures, priced as uncached.`));
  return all.childElementCount > 0 && all;
}

/**
 * Returns how many words of each list come before the two agree again. Excerpts
 * break off at different words, so their ends cannot be compared.
 * @param {string[]} a
 * @param {string[]} b
 * @returns {[number, number]}
 */
function untilAgreement(a, b) {
  const run = (/** @type {string[]} */ words, /** @type {number} */ from) => words.slice(from, from + 6).join("");
  for (let skipped = 0; skipped < a.length + b.length; skipped++) {
    for (let i = Math.max(0, skipped - b.length); i <= Math.min(skipped, a.length); i++) {
      if (run(a, i) === run(b, skipped - i)) return [i, skipped - i];
    }
  }
  return [a.length, b.length];
}

/**
 * Quotes the two sides of a change, with what differs marked.
 * @param {Miss} miss
 */
export function change({ before = "", after = "" }) {
  if (!before && !after) return null;
  const [a, b] = [before.split(/([\s↵])/), after.split(/([\s↵])/)];
  let start = 0;
  while (start < a.length && a[start] === b[start]) start++;
  const [removed, added] = untilAgreement(a.slice(start), b.slice(start));
  const quote = (/** @type {string[]} */ words) => words.map((word) => (word === "↵" ? el("span.newline", word) : word));
  const side = (/** @type {string} */ tag, /** @type {string[]} */ words, /** @type {number} */ end) =>
    el(tag, el("span", ...quote(words.slice(0, start)), el("mark", ...quote(words.slice(start, end))), ...quote(words.slice(end))));
  return el("div.change", before && side("del", a, start + removed), after && side("ins", b, start + added));
}

/** @param {Advice | undefined} advice */
export function fix(advice) {
  return advice && el("p.fix", advice.fix, advice.setting && " In the config file: ", advice.setting && el("code", advice.setting));
}
