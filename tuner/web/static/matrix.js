/* The trajectory matrix, and a cell on its own. A row fetches its paths as it nears the screen. */

import { dayOf, draw } from "./charts.js";

const Z95 = 1.96;

function chartOf(matrix, cell, compact, shared) {
  const days = matrix.dates.map(dayOf);
  const starts = new Set(matrix.periods.map((period) => dayOf(period.starts_on)));
  const measured = new Set(matrix.periods.map((period) => dayOf(period.measured_from)));
  const effects = Object.values(cell.lines)[0].se !== null;
  const pulls = matrix.pulls.filter(({ parameter }) => parameter === cell.parameter);
  const pulled = new Set(pulls.map(({ since }) => dayOf(since)));
  // A new period or a pull compares other values, and a cumulative window restarts after burn-in: lines break at each.
  const breaks = (day) => starts.has(day) || pulled.has(day) || (shared.cumulative && measured.has(day));
  const broken = (numbers) => [...numbers.flatMap((y, i) => (breaks(days[i]) ? [null, y] : [y])), null];
  const x = [...days.flatMap((day) => (breaks(day) ? [day - 0.5, day] : [day])), days.at(-1) + 0.5];
  const lines = Object.entries(cell.lines).map(([bucket, { y, se }]) => {
    const edge = (sign) => broken(y.map((middle, i) => (middle === null ? null : middle + sign * Z95 * se[i])));
    const band = effects && { lower: edge(-1), upper: edge(1) };
    return { type: "line", label: bucket, colour: bucket, dash: bucket === "low", x, y: broken(y), ...band };
  });
  const reach = 1.15 * ((shared.scale && matrix.reach[cell.metric]) || ownReach(cell, compact ? 0.97 : 1));
  const marks = matrix.periods.flatMap(({ number, starts_on, measured_from }) => [
    { type: "region", from: starts_on, to: dayOf(measured_from) - 1, empty: measured_from === starts_on },
    { type: "rule", x: dayOf(starts_on) - 0.5, label: compact ? "" : `${number}`, tier: 0, faint: true },
  ]);
  const pullMarks = pulls.map(({ since, bucket, after }, i) => ({
    type: "rule", x: dayOf(since) - 0.5, colour: "minus", label: compact ? "" : `${bucket} to ${after}`, tier: 1 + (i % 4),
  }));
  const excluded = matrix.excluded.map((day) => ({ type: "region", hatch: true, from: day, to: day }));
  return {
    compact,
    x: { format: "date", range: [days[0] - 0.5, days.at(-1) + 0.5] },
    y: effects ? { format: "percent", range: [-reach, reach] } : { zero: false },
    layers: [...marks.filter((mark) => !mark.empty), ...pullMarks, ...excluded, ...lines],
  };
}

/* The size that holds a share of the days. A small cell lets the noisiest run off its edge. */
function ownReach(cell, share) {
  const sizes = Object.values(cell.lines).flatMap(({ y, se }) => y.map((one, i) => Math.abs(one) + (se?.[i] ?? 0)));
  const known = Float64Array.from(sizes.filter(Boolean)).sort();
  return known[Math.ceil(share * known.length) - 1];
}

function explain(element, reason) {
  element.removeAttribute("role");
  element.replaceChildren(Object.assign(document.createElement("p"), { className: "why", textContent: reason }));
  element.title = reason;
}

async function fill(row) {
  const grid = row.closest(".matrix");
  const shared = { scale: grid?.dataset.scale === "column", cumulative: row.dataset.paths.includes("span=cumulative") };
  const plots = row.querySelectorAll("[data-metric]");
  try {
    const response = await fetch(row.dataset.paths, { headers: { Accept: "application/json" } });
    const matrix = await response.json();
    if (!response.ok) throw new Error(matrix.detail);
    for (const plot of plots) {
      const cell = matrix.cells.find(({ metric }) => metric === plot.dataset.metric);
      if (cell.reason) explain(plot, cell.reason);
      else draw(plot, chartOf(matrix, cell, grid !== null, shared));
    }
  } catch (error) {
    for (const plot of plots) explain(plot, `This did not load. ${error.message}`);
  }
}

/* Arrow keys move between cells. */
function steer(event) {
  const [down, across] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
  const cell = event.target.closest("td, th");
  if (down === undefined || !cell || event.altKey || event.metaKey) return;
  const row = cell.closest("table").rows[cell.parentElement.rowIndex + down];
  row?.cells[cell.cellIndex + across]?.querySelector("a")?.focus();
  event.preventDefault();
}

export function startMatrix() {
  const grid = document.querySelector(".matrix");
  const nearing = new IntersectionObserver(
    (entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        nearing.unobserve(target);
        fill(target);
      }
    },
    { root: grid, rootMargin: "120px" },
  );
  for (const row of document.querySelectorAll("[data-paths]")) nearing.observe(row);
  for (const table of document.querySelectorAll(".matrix, .heat")) table.addEventListener("keydown", steer);
}
