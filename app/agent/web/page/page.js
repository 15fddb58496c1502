// Names and errors are other people's text. They enter the page as text nodes only, and the server's
// Content-Security-Policy makes any use of innerHTML fail.
"use strict";

const REFRESH_MS = 2000;
const PATIENCE_MS = 5000;
const MINUTE = 60, HOUR = 3600, DAY = 86400;
const TONES = {failing: "bad", working: "busy", waiting: "busy", idle: "good", paused: "quiet", stopped: "quiet"};
const URGENCY = ["failing", "working", "waiting", "stopped", "paused", "idle"];

let agent = null;  // The last answers.
let sources = [];
let problems = [];
const rows = new Map();  // By name. A row lasts, so that it stays open and keeps the focus.

const byId = id => document.getElementById(id);
const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

// Leaves what is unchanged in place, so that a UNID or an error can be selected and copied.
function update(parent, children) {
  const wanted = children.filter(Boolean);
  wanted.forEach((child, index) => {
    const present = parent.children[index];
    if (!present) parent.append(child);
    else if (!present.isEqualNode(child)) present.replaceWith(child);
  });
  while (parent.children.length > wanted.length) parent.lastChild.remove();
}

function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Words

const whole = new Intl.NumberFormat("en", {maximumFractionDigits: 0});
const compact = new Intl.NumberFormat("en", {notation: "compact", maximumFractionDigits: 1});
const number = value => value == null ? "–" : whole.format(value);
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const secondsSince = time => (Date.parse(agent.time) - Date.parse(time)) / 1000;
const utc = time => time ? `${time.slice(0, 10)} ${time.slice(11, 19)} UTC` : "–";

function duration(seconds) {
  if (seconds < 2 * MINUTE) return `${Math.round(seconds)} s`;
  if (seconds < 2 * HOUR) return `${Math.floor(seconds / MINUTE)} min`;
  if (seconds < 2 * DAY) return `${Math.floor(seconds / HOUR)} h`;
  return `${number(Math.floor(seconds / DAY))} days`;
}

function ago(time) {
  if (!time) return "never";
  return secondsSince(time) < 5 ? "just now" : `${duration(secondsSince(time))} ago`;
}

// What needs attention

const failing = part => part.state === "failing";
const mostUrgent = parts => Math.min(...parts.map(part => URGENCY.indexOf(part.state)));
const deadLetters = source => sum(source.targets, target => target.dead_letters);
// A process that only applies knows nothing of the source itself.
const partsOf = source => source.location ? [source, ...source.targets] : source.targets;

// As in the alert: a source that is being read is in no danger, however short its purge interval.
function stubsInDanger(source) {
  return Boolean(source.stubs_purged_at) && secondsSince(source.stubs_purged_at) > -7 * DAY &&
      secondsSince(source.last_success) > HOUR;
}

function rank(source) {
  const urgency = mostUrgent(partsOf(source));
  return urgency > 0 && (stubsInDanger(source) || deadLetters(source)) ? 0.5 : urgency;
}

function verdict() {
  const targets = sources.flatMap(source => source.targets);
  const some = (amount, noun, rest = "") => amount > 0 && count(amount, noun) + rest;
  const faults = [
    !agent.healthy && "The scheduler is stuck",
    some(sources.filter(failing).length, "source", " failing"),
    some(targets.filter(failing).length, "target", " failing"),
  ].filter(Boolean);
  const warnings = [
    some(sources.filter(stubsInDanger).length, "source", " at risk of a stub purge"),
    some(sum(sources, deadLetters), "dead letter"),
    some(problems.length, "configuration problem"),
  ].filter(Boolean);
  if (faults.length || warnings.length) return [faults.length ? "bad" : "warning", [...faults, ...warnings].join(", ")];
  if (sources.every(source => source.state === "paused")) return ["warning", "No source is being followed"];
  return ["good", "All is well"];
}

function showHeadline(tone, text) {
  byId("summary").className = tone;
  setText("headline", text);
  document.title = `${text} · notestream`;
}

function showSummary() {
  showHeadline(...verdict());
  const states = URGENCY.map(state => [state, sources.filter(source => URGENCY[mostUrgent(partsOf(source))] === state)])
      .filter(([, some]) => some.length).map(([state, some]) => `${number(some.length)} ${state}`);
  setText("totals", [
    count(sources.length, "source") + (states.length ? `: ${states.join(", ")}` : ""),
    count(sum(sources, source => source.documents), "document"),
  ].join(" · "));
  update(byId("problems"), problems.map(problem => element("li", "", problem)));
  setText("agent", `${agent.version} · up ${duration(secondsSince(agent.started))}`);
}

// Sources

function state(part, label = part.state) {
  const node = element("span", `state ${TONES[part.state]}`, label);
  if (part.progress?.total) {
    const share = Math.min(1, part.progress.done / part.progress.total);
    const bar = element("progress");
    bar.value = share;
    node.append(bar, `${Math.floor(share * 100)}%`);
  }
  return node;
}

function stubsCell(source) {
  if (!source.stubs_purged_at) return element("span", "quiet", "–");
  const left = -secondsSince(source.stubs_purged_at);
  return element("span", stubsInDanger(source) ? "warning" : "", left > 0 ? `in ${duration(left)}` : "overdue");
}

function targetsCell({targets}) {
  if (!targets.length) return element("span", "quiet", "–");
  const alike = targets.filter(target => target.state === URGENCY[mostUrgent(targets)]);
  return state(alike[0], (targets.length > 1 ? `${alike.length} of ${targets.length} ` : "") + alike[0].state);
}

function summaryCells(source) {
  const lags = source.targets.filter(target => target.lag != null);
  const message = part => (part.target ? `${part.target}: ` : "") + (part.last_error?.message ?? "");
  return [
    element("span", "name", source.name),
    source.location ? state(source) : element("span", "quiet", "captured elsewhere"),
    element("span", "number", number(source.documents)),
    element("span", "", source.location ? ago(source.last_success) : "–"),
    stubsCell(source),
    targetsCell(source),
    element("span", "number", number(lags.length ? sum(lags, target => target.lag) : null)),
    ...partsOf(source).filter(failing).map(part => element("p", "bad", message(part))),
    deadLetters(source) > 0 && element("p", "warning", count(deadLetters(source), "dead letter")),
  ];
}

// `columns` maps each heading to the function that gives its cell.
function table(items, columns) {
  const line = (tag, cells) => element("tr", "", ...cells.map(cell => element(tag, "", cell)));
  return items.length > 0 && element("table", "", line("th", Object.keys(columns)),
      ...items.map(item => line("td", Object.values(columns).map(cell => cell(item)))));
}

function lastError({target, last_error: error}) {
  return error && element("div", "",
      element("p", "quiet", `Last error${target ? ` of ${target}` : ""}, ${utc(error.time)}`),
      element("p", "", error.message),
      error.unids?.length > 0 && element("code", "", error.unids.join(" ")));
}

function details(source) {
  return [
    source.location && element("p", "quiet", `${source.location} · since-timestamp ${utc(source.since)}`),
    ...partsOf(source).map(lastError),
    table(source.targets, {
      "Target": target => target.target,
      "State": target => state(target),
      "Offsets": target => Object.entries(target.offsets).map(pair => pair.join(":")).join(", ") || "–",
      "Lag": target => number(target.lag),
      "Dead letters": target => number(target.dead_letters),
      "Last success": target => ago(target.last_success),
    }),
    table(source.runs, {
      "Recent runs": run => utc(run.started),
      "Result": run => run.succeeded ? "succeeded" : element("span", "bad", "failed"),
      "Took": run => run.seconds < 10 ? `${run.seconds.toFixed(2)} s` : duration(run.seconds),
      "Created": run => number(run.created),
      "Updated": run => number(run.updated),
      "Deleted": run => number(run.deleted),
      "Unreadable": run => number(run.failed),
    }),
  ];
}

function rowOf(source) {
  if (!rows.has(source.name)) {
    const row = element("details", "", element("summary", "row"), element("div", "more"));
    row.addEventListener("toggle", showSources);
    rows.set(source.name, row);
  }
  const row = rows.get(source.name);
  update(row.firstChild, summaryCells(source));
  update(row.lastChild, row.open ? details(source) : []);
  return row;
}

function showSources() {
  const filter = byId("filter").value.trim().toLowerCase();
  const matches = source => [source.name, source.location ?? "", ...partsOf(source).map(part => part.state)]
      .some(text => text.toLowerCase().includes(filter));
  // The sort is stable, and the agent lists by name.
  const shown = sources.filter(matches).sort((a, b) => rank(a) - rank(b)).map(rowOf);
  const list = byId("sources");
  const kept = new Set(shown);
  for (const row of [...list.children]) if (!kept.has(row)) row.remove();
  shown.forEach((row, index) => {
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
  setText("shown", filter ? `${shown.length} of ${sources.length}` : "");
}

// Charts

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find(step => step * unit >= value);
}

function showChart(id, series) {
  const {history} = agent;
  const box = byId(id);
  const [left, right, top, bottom] = [40, box.clientWidth - 2, 14, box.clientHeight - 22];
  const span = MINUTE * ([1, 2, 4, 10, 20].find(minutes => minutes * MINUTE >= (history[0]?.age ?? 0)) ?? 30);
  const samples = history.filter(sample => sample.age <= span);
  const most = roundUp(Math.max(10, ...series.flatMap(name => samples.map(sample => sample[name]))));
  const x = age => right - (right - left) * age / span;
  const y = value => bottom - (bottom - top) * value / most;

  const svg = shape("svg", {"role": "img", "aria-label": `${series.join(" and ")} over ${duration(span)}`});
  for (const [share, anchor] of [[0, "end"], [0.5, "middle"], [1, "start"]]) {
    const level = y(share * most);
    svg.append(
        shape("line", {x1: left, x2: right, y1: level, y2: level}),
        shape("text", {"x": left - 6, "y": level + 4, "text-anchor": "end"}, compact.format(share * most)),
        shape("text", {"x": x(share * span), "y": bottom + 16, "text-anchor": anchor},
            share ? `${duration(share * span)} ago` : "now"));
  }
  for (const name of samples.length ? series : []) {
    const points = samples.map(sample => `${x(sample.age)},${y(sample[name])}`).join(" ");
    const area = `${x(samples[0].age)},${bottom} ${points} ${x(samples.at(-1).age)},${bottom}`;
    svg.append(shape("polygon", {class: name, points: area}), shape("polyline", {class: name, points}));
  }
  box.replaceChildren(svg);
}

function showCharts() {
  const latest = agent.history.at(-1);
  setText("captured", `${number(latest?.captured)} captured`);
  setText("applied", `${number(latest?.applied)} applied`);
  setText("lag", `${count(sum(sources.flatMap(source => source.targets), target => target.lag), "record")} to apply`);
  showChart("throughput-chart", ["captured", "applied"]);
  showChart("lag-chart", ["lag"]);
}

// Asking

async function get(path) {
  const response = await fetch(path, {signal: AbortSignal.timeout(PATIENCE_MS)});
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}

async function refresh() {
  const answers = await Promise.all([get("agent.json"), get("status.json")]).catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  document.body.classList.toggle("silent", !answers);
  if (!answers) {
    showHeadline("bad", "The agent is not answering");
    setText("totals", agent ? `Below is its last answer, of ${utc(agent.time)}. This page keeps asking.` : "");
    return;
  }
  [agent, {sources, problems}] = answers;
  showSummary();
  showCharts();
  showSources();
}

byId("filter").addEventListener("input", showSources);
addEventListener("resize", () => agent && showCharts());
refresh();
