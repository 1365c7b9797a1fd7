/** Of archives and receipts. It stands alone, so that listing a store loads none of the archive's schemas. */
export const FORMAT_VERSION = 3;
