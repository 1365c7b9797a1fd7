import { Gauge, Registry } from "prom-client";
import { groupBy } from "../../model/collections.js";

const HELP = {
  kubestow_last_success_timestamp_seconds: "When the last complete run ended.",
  kubestow_last_run_timestamp_seconds: "When the last run ended.",
  kubestow_last_run_exit_code: "The exit code of the last run: 0 complete, 3 incomplete, anything else failed.",
  kubestow_duration_seconds: "How long the last run took.",
  kubestow_objects: "The objects of the last run that reached its end.",
  kubestow_archive_bytes: "The archive size of the last run that reached its end.",
  kubestow_warnings: "The warnings of the last run that reached its end.",
  kubestow_references_left_out: "The references to existing objects left out by the last run that reached its end.",
};

/** A metric without a value keeps the one that an earlier run gave it. */
export type Values = { [name in keyof typeof HELP]?: number | undefined };
export type Labels = Record<string, string>;

export interface Sample {
  name: string;
  labels: Labels;
  value: number;
}

export function samplesOf(labels: Labels, values: Values): Sample[] {
  return Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : [{ name, labels, value }]));
}

/** Prometheus' text format. Of two samples of one series, the later counts. */
export function exposition(samples: readonly Sample[]): Promise<string> {
  const registry = new Registry();
  for (const [name, group] of groupBy(samples, (sample) => sample.name)) {
    const labelNames = [...new Set(group.flatMap(({ labels }) => Object.keys(labels)))];
    const help = HELP[name as keyof typeof HELP] ?? "Written by another version of kubestow.";
    const gauge = new Gauge({ name, help, labelNames, registers: [registry] });
    for (const { labels, value } of group) gauge.set(labels, value);
  }
  return registry.metrics();
}
