export { CorruptExportError } from "./export.js";
export type { CopyState, CopyStatus } from "./follower.js";
export {
  type Answer,
  type FilterOptions,
  type FilterStatus,
  type KeyValue,
  LocalFilter,
} from "./local-filter.js";
