/*
 * row_counts.h
 *		Noticing rows that this transaction wrote without the trigger.
 */
#ifndef ROW_COUNTS_H
#define ROW_COUNTS_H

#include "access/htup.h"

/* What the trigger has seen of one table in this transaction */
typedef struct RowCount RowCount;

extern void row_counts_init(void);

extern RowCount *row_count_of(Oid table);
extern void row_count_add(RowCount *count, HeapTuple row);
extern void row_counts_note_deletions(Oid table, bool on_conflict);
extern void row_counts_restart(Oid table, Oid new_filter);

extern void row_counts_note_statement(void);
extern bool row_counts_show_missed_rows(void);
extern void row_counts_invalidate_filters(void);

#endif /* ROW_COUNTS_H */
