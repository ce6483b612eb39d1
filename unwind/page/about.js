// Which recordings the page is of, and what they lack.
import { element, make, watcher } from "./dom.js";
import { amount, baseName, figure, percent, printable } from "./words.js";

/** @typedef {import("./model.js").Profile} Profile */

/** @param {Profile} profile @returns {string} */
function nameOfProfile({ sources }) {
  const others = sources.length > 1 ? ` and ${sources.length - 1} more` : "";
  return sources.length ? printable(baseName(sources[0].name)) + others : "";
}

/** @param {Profile} profile @returns {string[]} Its name, commands, hosts and time, as far as they are known. */
function identify(profile) {
  const { sources, dates: [first, last] } = profile;
  const texts = [sources.map(({ command }) => command), sources.map(({ host }) => host)]
    .map((list) => printable([...new Set(list)].filter(Boolean).join(", ")));
  const time = first ? `${first} to ${last.startsWith(first.slice(0, 11)) ? last.slice(11) : last}` : "";
  return [nameOfProfile(profile), ...texts, time];
}

export class About {
  /** @param {import("./view.js").View} view */
  constructor(view) {
    const { profiles, isDiff } = view.model, names = profiles.map(nameOfProfile).filter(Boolean);
    this.view = view;
    this.changed = watcher();
    document.title = (names.length ? `${names.join(" → ")}: ` : "") + (isDiff ? "Differential flame graph" : "Flame graph");
  }

  /** @param {number} side @returns {{brief: string[], reasons: string[]}} Of the chosen event. */
  shortcomings(side) {
    const { model, event } = this.view, { sources, notes } = model.profiles[side];
    const stopped = model.stops.map(() => 0);
    for (const entry of model.entries) if (entry.side === side && entry.event === event) stopped[entry.stop] += entry.samples;
    const all = stopped.reduce((a, b) => a + b), unfinished = all - stopped[0];
    /** @type {(key: "samples" | "lost" | "lostRecords" | "skipped") => number} */
    const sum = (key) => sources.reduce((count, source) => count + source[key], 0);
    const losses = [
      { count: sum("samples") - model.entries.reduce((count, entry) => count + (entry.side === side ? entry.samples : 0), 0),
        noun: "samples", fate: "left out", why: "the page was made with filters or a weight, or of events that only one side has" },
      { count: sum("lost"), noun: "samples", fate: "lost", why: "the recorder had no room for them; a lower rate avoids that" },
      { count: sum("lostRecords"), noun: "map and process records", fate: "lost", why: "the recorder had no room for them" },
      { count: sum("skipped"), noun: "samples", fate: "skipped", why: "they came faster than the rate limit" },
    ].filter(({ count }) => count > 0).map(({ count, noun, fate, why }) => [`${amount(count, noun)} ${fate}`, why]);
    return {
      brief: [
        unfinished ? `${figure(unfinished, "")} of ${amount(all, "stacks")} unfinished (${percent(unfinished / all)})` : "",
        ...losses.map(([what]) => what), notes.length ? amount(notes.length, "notes") : "",
      ].filter(Boolean),
      reasons: [
        ...model.stops.map(([name, why], stop) => (stop && stopped[stop] ? `${figure(stopped[stop], "")} ${name}: ${why}` : "")),
        ...losses.map((loss) => loss.join(": ")), ...notes.map(printable),
      ].filter(Boolean),
    };
  }

  show() {
    const { model, event } = this.view;
    if (!this.changed(event)) return;
    element("about").replaceChildren(...model.profiles.map((profile, side) => {
      const { brief, reasons } = this.shortcomings(side), facts = identify(profile);
      const amounts = model.runs ? `, mean amounts of ${amount(model.runs[side], "runs")}` : "";
      const prefix = model.isDiff ? `${["Before", "After"][side]}${amounts}: ` : "";
      const summary = make("summary", "", make("b", "", prefix + facts[0]),
        make("span", "facts", facts.slice(1).filter(Boolean).join(" · ")),
        brief.length ? make("span", "warning", brief.join(", ")) : make("span", "", "no stack unfinished or lost"));
      const details = [["Recording", profile.sources.map(({ name }) => printable(baseName(name))).join(", ")],
        ["Command", facts[1]], ["Host", facts[2]], ["Time", facts[3]], ["Lacking", reasons.join("\n")]];
      return make("details", "", summary, make("dl", "", ...details.filter(([, text]) => text)
        .flatMap(([term, text]) => [make("dt", "", term), make("dd", "", text)])));
    }));
  }
}
