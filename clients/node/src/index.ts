export type { KeyValue, LookupOptions } from "./arguments.js";
export { TimeoutError } from "./deadline.js";
export { CorruptExportError } from "./export.js";
export type { CopyState, CopyStatus } from "./follower.js";
export { OpaqueKeyError } from "./key-form.js";
export {
  type Answer,
  type FilterOptions,
  type FilterStatus,
  LocalFilter,
  type SuggestOptions,
} from "./local-filter.js";
