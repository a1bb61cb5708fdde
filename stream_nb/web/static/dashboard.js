// Polls the API, and draws the panels that only show: figures, traffic, alerts and queues.

import {
  ask, counted, element, find, highlighted, meter, number, percent, redraw, span, sum,
  ticketsWith, wordsOf,
} from "./page.js";
import { refreshReview } from "./review.js";
import "./trial.js";

const REFRESH_MS = 1000;
const LATEST = 4;
const ALERTS = 5;
const EXAMPLES = 3;
const LEAD_IN = 70;
const TIME = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const KINDS = {
  new_terms: "New term", new_value: "New value", quality: "Quality", queue_mix: "Queue mix",
};

function showFigure(id, figure, note, share) {
  find(`#${id} strong`).textContent = figure;
  find(`#${id} p`).textContent = note;
  if (share !== undefined) find(`#${id} .meter span`).style.width = percent(share ?? 0, 1);
}

function showFigures(status, traffic, period) {
  const volume = sum(traffic.steps.flatMap(Object.values));
  const rejected = traffic.rejections ? `; ${number(traffic.rejections)} rejected since start` : "";
  showFigure("volume", number(volume), `in the last ${period}${rejected}`);

  const recent = sum(Object.values(traffic.recent));
  const share = recent ? traffic.recent.auto / recent : null;
  const basis = recent ? `of the last ${counted(recent, "ticket")}` : "no tickets yet";
  showFigure("automatic", percent(share), basis, share);

  const { precision, target_precision: target, measured } = status;
  const evidence = measured ? `of ${number(measured)}` : "not measured yet";
  const note = `${evidence} · target ${percent(target, 1)}`;
  showFigure("precision", percent(precision, 1), note, precision);
  find("#precision i").style.left = percent(target, 1);
  find("#precision").classList.toggle("short", precision !== null && precision < target);

  const model = `${counted(status.queues, "queue")} · version ${number(status.model_version)}`;
  showFigure("learned", number(status.examples), model);
  find("#advice").textContent = status.advice.join(" ");
}

function showChart({ steps, step_seconds: seconds }, period) {
  const peak = Math.max(...steps.map((step) => sum(Object.values(step))));
  const bars = steps.map((step) => {
    const counts = Object.entries(step);
    const parts = counts.map(([decision, count]) => {
      const part = span(decision);
      part.style.height = `${(100 * count) / (peak || 1)}%`;
      return part;
    });
    const title = counts.map(([decision, count]) => `${number(count)} ${decision}`).join(", ");
    return element("div", { title }, ...parts);
  });
  find("#chart").replaceChildren(...bars);
  const step = seconds === 1 ? "second" : seconds === 60 ? "minute" : `${seconds / 60} minutes`;
  find("#chart-start").textContent = `1 ${period} ago`;
  find("#chart-peak").textContent = peak ? `peak ${number(peak)} per ${step}` : "";
}

async function showLatest(predictions) {
  const tickets = await ticketsWith(predictions.map(({ id }) => id));
  const rows = predictions.map((row) => ({ ...row, ticket: tickets.get(row.id) }));
  redraw(find("#latest"), rows, ({ id, label, confidence, decision, ticket }) =>
    element("li", {},
      element("bdi", { className: "words" }, ticket ? wordsOf(ticket) : id),
      element("bdi", { className: "queue" }, label ?? "–"),
      span("number", percent(confidence)),
      span(`badge ${decision}`, decision)));
}

/** A ticket's words, from shortly before the first of the terms. */
function excerpt(ticket, terms) {
  const nodes = highlighted(wordsOf(ticket), terms.map(({ term }) => [term, 1]));
  if (nodes.length > 1 && nodes[0].length > LEAD_IN) {
    nodes[0] = `…${nodes[0].slice(-LEAD_IN).replace(/^\S*(?=\s)/, "")}`;
  }
  return element("bdi", {}, ...nodes);
}

function drawAlert({ kind, time, message, terms, tickets }) {
  const when = time && TIME.format(new Date(time));
  const chips = terms.map(({ term, mentions }) =>
    span("term", element("bdi", {}, term), element("small", {}, `×${number(mentions)}`)));
  const examples = tickets.map(([id, ticket]) =>
    element("li", {}, element("bdi", { className: "id" }, id), ticket && excerpt(ticket, terms)));
  return element("li", {},
    element("div", { className: "line" },
      span("badge alert", KINDS[kind] ?? kind), ...chips, span("hint end", when)),
    element("p", {}, message),
    element("ul", { className: "examples" }, ...examples));
}

async function refreshAlerts() {
  const alerts = await ask(`alerts?limit=${ALERTS}`);
  const stored = await ticketsWith(alerts.flatMap(({ examples }) => examples.slice(0, EXAMPLES)));
  for (const alert of alerts) {
    alert.tickets = alert.examples.slice(0, EXAMPLES).map((id) => [id, stored.get(id)]);
  }
  redraw(find("#alerts"), alerts, drawAlert);
}

function showQueues(queues, traffic) {
  const routed = new Map(Object.entries(traffic.queues));
  const total = sum([...routed.values()]) || 1;
  const rows = queues
    .map((queue) => ({ ...queue, share: (routed.get(queue.name) ?? 0) / total }))
    .sort((one, other) => other.examples - one.examples);
  const largest = Math.max(...rows.map(({ share }) => share)) || 1;
  redraw(find("#queues"), rows, (queue) => {
    const short = queue.precision !== null && queue.precision < queue.target_precision;
    const cell = (...children) => element("td", {}, ...children);
    return element("tr", { className: short ? "short" : "" },
      cell(element("bdi", { className: "queue" }, queue.name),
        queue.retired && span("badge unknown", "retired")),
      cell(span("share", meter(queue.share / largest), span("number", percent(queue.share)))),
      cell(number(queue.examples)),
      cell(queue.threshold === null ? span("hint", "review only") : percent(queue.threshold)),
      cell(element("strong", {}, percent(queue.precision, 1)),
        queue.measured > 0 && span("hint", ` of ${number(queue.measured)}`)),
      cell(percent(queue.target_precision, 1)));
  });
}

function showState(className, text) {
  if (find("#state").textContent === text) return;
  Object.assign(find("#state"), { className: `state ${className}`, textContent: text });
}

async function refresh() {
  const period = find("#span").value;
  const [status, traffic, queues] = await Promise.all(
    ["status", `traffic?span=${period}`, "queues"].map((path) => ask(path)));
  showFigures(status, traffic, period);
  showChart(traffic, period);
  showQueues(queues, traffic);
  await Promise.all([
    showLatest(traffic.latest.slice(0, LATEST)), refreshAlerts(), refreshReview(queues),
  ]);
  const lag = sum(Object.values(status.lag));
  const behind = lag ? ` · ${number(lag)} behind` : "";
  if (status.ready) showState("auto", `Live · ${status.role}${behind}`);
  else showState("review", `Not ready · ${status.role}${behind}`);
}

for (;;) {
  if (!document.hidden) {
    await refresh().catch((error) => showState("alert", `Offline · ${error.message}`));
  }
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
