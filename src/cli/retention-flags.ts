import { type Flags, number } from "./flags.js";

export const retentionFlags = () => [
  number("--keep-last <n>", "keep the newest n archives of each set and cluster", { min: 0 }),
  number("--keep-daily <n>", "keep the newest of each of the last n days that have one", { min: 0 }),
  number("--keep-weekly <n>", "the same for weeks", { min: 0 }),
  number("--keep-monthly <n>", "the same for months", { min: 0 }),
];

export function retentionOptions({ keepLast, keepDaily, keepWeekly, keepMonthly }: Flags) {
  return { keepLast, keepDaily, keepWeekly, keepMonthly };
}
