// The learning curves of any number of runs.

import { $ } from "./page.js";

const HEIGHT = 220;
const AXIS = { stroke: "#52606d", grid: { stroke: "#e4e7eb", width: 1 }, ticks: { show: false } };
const charts = {};

/** Each run has a `history` and a `colour`. */
export function drawCurves(runs) {
  const curves = runs.flatMap((run) =>
    ["train", "valid"]
      .map((split) => ({ run, split, marks: run.history.filter((mark) => mark[split]) }))
      .filter(({ marks }) => marks.length),
  );
  const key = JSON.stringify(curves.map(({ run, split }) => [run.name, run.colour, split]));
  for (const measure of ["cost", "accuracy"]) {
    const tables = curves.map(({ split, marks }) => [marks.map(({ epoch }) => epoch), marks.map((mark) => mark[split][measure] || null)]);
    const data = tables.length ? uPlot.join(tables) : [[]];
    if (charts[measure]?.key === key) {
      charts[measure].setData(data);
    } else {
      charts[measure]?.destroy();
      charts[measure] = Object.assign(new uPlot(options(measure, curves), data, $(`#${measure}`)), { key });
    }
  }
}

function options(measure, curves) {
  const isCost = measure === "cost";
  const label = (value) => (value === null ? "" : isCost ? `${+value.toPrecision(3)}` : `${+(100 * value).toFixed(1)}%`);
  return {
    width: $(`#${measure}`).clientWidth,
    height: HEIGHT,
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: false, range: (_, low, high) => [0, high || 1] },
      y: isCost ? { distr: 3, log: 2 } : { range: (_, low) => [Math.min(Math.floor(10 * (low ?? 0)) / 10, 0.9), 1] },
    },
    axes: [{ ...AXIS, size: 30 }, { ...AXIS, size: 56, values: (_, values) => values.map(label) }],
    series: [
      {},
      ...curves.map(({ run, split }) => ({
        stroke: run.colour,
        width: 2,
        dash: split === "valid" ? [6, 5] : [],
        spanGaps: true,
        points: { show: false },
      })),
    ],
  };
}

new ResizeObserver(() => {
  for (const [measure, chart] of Object.entries(charts)) {
    const width = $(`#${measure}`).clientWidth;
    if (width) chart.setSize({ width, height: HEIGHT });
  }
}).observe($("#charts"));
