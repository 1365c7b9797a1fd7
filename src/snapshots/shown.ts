/** A snapshot in a report. */
export interface ClaimSnapshot {
  /** The claim's ID. */
  claim: string;
  driver: string;
  /** Its name in the storage system. */
  handle: string;
}

export function shownSnapshot({ claim, driver, handle }: ClaimSnapshot): ClaimSnapshot {
  return { claim, driver, handle };
}
