/*
 * row_counts.c
 *		Noticing rows that this transaction wrote without the trigger.
 *
 * C code can insert a row and its index entries and fire no trigger.  So can a
 * session whose relcache still has the trigger as a direct edit of the catalog
 * left it.  No hook sees either.  But the heap counts each row that it writes,
 * for the cumulative statistics, and we count each row that the trigger sees.
 *
 * While the heap's count is ahead for a table that has a filter, the
 * transaction uses no filter.  If it is still ahead at commit, the table's
 * filters are invalidated before the rows become visible.  The rows are in the
 * index by then, so the next build finds them.
 *
 * Both counts leave out aborted subtransactions.  TRUNCATE resets only the
 * heap's, but no filter covers an index file before its transaction commits.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "executor/instrument.h"
#include "pgstat.h"
#include "storage/sinval.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/pgstat_internal.h"

#include "base/compat.h"
#include "metadata/trigger_def.h"
#include "shmem/filter_access.h"
#include "shmem/worker_queue.h"
#include "write/row_counts.h"

/* With more tables written, they are checked only once for each statement. */
#define FEW_TABLES 16

typedef struct Tally
{
	int64 rows;
	int64 deleted;				 /* the heap's count after the last statement */
	SubTransactionId counted_in; /* the last one that changed it */

	/* The last row, since each filter's trigger reports it */
	ItemPointerData last_tid;
	TransactionId last_xmin;
} Tally;

struct RowCount
{
	Oid table;			/* the hash key */
	bool has_no_filter; /* known, until the table is invalidated */

	/* The rest holds only in the transaction with this number. */
	uint64 transaction;
	Tally tally;
};

/* A tally as it was before a subtransaction changed it */
typedef struct SavedTally
{
	SubTransactionId subtransaction;
	RowCount *count;
	Tally tally;
} SavedTally;

/* An entry that this transaction has used stays until the transaction ends. */
static HTAB *counts;
static uint64 transaction_number = 1;
static List *saved_tallies; /* oldest first, in TopTransactionContext */

/* The last result of row_counts_show_missed_rows(), and what it holds for */
static struct
{
	bool is_valid;
	bool missed;
	int tables;
	CommandId command;
	int64 buffers;
} last_check;

/* Returns the table's count, which may be used until the transaction ends. */
RowCount *
row_count_of(Oid table)
{
	bool found;
	RowCount *count = hash_search(counts, &table, HASH_ENTER, &found);

	if (!found || count->transaction != transaction_number)
		*count = (RowCount){.table = table,
							.has_no_filter = found && count->has_no_filter,
							.transaction = transaction_number};
	return count;
}

static void
add_rows(RowCount *count, int64 rows)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	Assert(count->transaction == transaction_number);
	if (current != TopSubTransactionId && current != count->tally.counted_in)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
		SavedTally *saved = palloc(sizeof(SavedTally));

		*saved = (SavedTally){current, count, count->tally};
		saved_tallies = lappend(saved_tallies, saved);
		count->tally.counted_in = current;
		MemoryContextSwitchTo(caller);
	}
	count->tally.rows += rows;
}

/* Counts a row that the trigger has seen, if the heap has counted it too. */
void
row_count_add(RowCount *count, HeapTuple row)
{
	TransactionId xmin = HeapTupleHeaderGetRawXmin(row->t_data);

	if (!pgstat_track_counts ||
		(xmin == count->tally.last_xmin &&
		 ItemPointerEquals(&row->t_self, &count->tally.last_tid)))
		return;
	add_rows(count, 1);
	count->tally.last_tid = row->t_self;
	count->tally.last_xmin = xmin;
}

/* How far the heap's count is ahead of ours.  "heap" may be NULL. */
static int64
missed_rows(const PgStat_TableStatus *heap, const RowCount *count)
{
	int64 rows = 0;

	for (const PgStat_TableXactStatus *level = heap != NULL ? heap->trans
															: NULL;
		 level != NULL; level = level->upper)
		rows += level->tuples_inserted + level->tuples_updated;
	return rows - count->tally.rows;
}

static const PgStat_TableStatus *
heap_counts(Oid table)
{
	PgStat_EntryRef *entry =
		pgstat_fetch_pending_entry(PGSTAT_KIND_RELATION, MyDatabaseId, table);

	return entry != NULL ? entry->pending : NULL;
}

/*
 * Call after a statement that may have deleted rows has run with the filter's
 * trigger enabled.  Under ON CONFLICT, a row that loses a race is inserted and
 * deleted again, and fires no trigger.
 */
void
row_counts_note_deletions(Oid table, bool on_conflict)
{
	const PgStat_TableStatus *heap = heap_counts(table);
	RowCount *count;
	int64 deleted = 0;

	for (const PgStat_TableXactStatus *level = heap != NULL ? heap->trans
															: NULL;
		 level != NULL; level = level->upper)
		deleted += level->tuples_deleted;
	if (deleted == 0)
		return;
	count = row_count_of(table);
	add_rows(count, on_conflict ? Max(0, Min(missed_rows(heap, count),
											 deleted - count->tally.deleted))
								: 0);
	count->tally.deleted = deleted;
}

/* True if any filter of this database is in shared memory. */
static bool
database_has_filters(void)
{
	static uint64 generation;
	static bool has_filters;

	if (generation != registry_generation())
	{
		generation = registry_generation();
		has_filters = registry_has_database(MyDatabaseId);
	}
	return has_filters;
}

/*
 * Lists the triggers of the table's filters, and remembers if there are none.
 */
static List *
filters_of(RowCount *count)
{
	uint64 invalidations = SharedInvalidMessageCounter;
	List *triggers =
		count->has_no_filter ? NIL : trigger_def_list_roots(count->table);

	count->has_no_filter =
		triggers == NIL && invalidations == SharedInvalidMessageCounter;
	return triggers;
}

/*
 * Invalidates those of a table's filters that have bits.  Bits that are
 * published later get the missed rows from their build's scan.
 */
static void
invalidate_filters(Oid table, List *triggers)
{
	ListCell *cell;

	foreach (cell, triggers)
	{
		Filter filter;

		registry_read((FilterId){MyDatabaseId, lfirst_oid(cell)}, &filter);
		if (!filter_takes_keys(&filter))
			continue;
		registry_invalidate(filter_id(&filter));
		worker_queue_request(MyDatabaseId);
		ereport(
			LOG,
			errmsg("username_bloom invalidated a filter of table \"%s\"",
				   get_rel_name(table)),
			errdetail(
				"A transaction wrote rows that did not fire the filter's trigger."),
			errhidestmt(true));
	}
}

/*
 * True if a table that has a filter has missed rows.  With "invalidate", such
 * filters are invalidated.  Sets *tables to the number of tables written.
 */
static bool
check_tables(bool invalidate, int *tables)
{
	bool found = false;

	*tables = 0;
	for (const PgStat_SubXactStatus *level =
			 pgstat_get_xact_stack_level(GetCurrentTransactionNestLevel());
		 level != NULL; level = level->prev)
	{
		for (const PgStat_TableXactStatus *heap = level->first; heap != NULL;
			 heap = heap->next)
		{
			Oid table = pgstat_table_oid(heap->parent);
			RowCount *count;
			List *triggers;

			++*tables;
			if (table < FirstNormalObjectId)
				continue;
			count = row_count_of(table);
			triggers =
				missed_rows(heap->parent, count) > 0 ? filters_of(count) : NIL;
			found |= triggers != NIL;
			if (invalidate)
				invalidate_filters(table, triggers);
		}
	}
	return found;
}

/*
 * Call when a table gets the trigger "new_filter", or a copy of it.  A worker
 * will read the rows written so far, so only its other filters miss them.
 */
void
row_counts_restart(Oid table, Oid new_filter)
{
	RowCount *count = row_count_of(table);
	int64 missed = missed_rows(heap_counts(table), count);

	if (missed <= 0)
		return;
	invalidate_filters(
		table, list_delete_oid(trigger_def_list_roots(table), new_filter));
	add_rows(count, missed);
}

/*
 * Call when a statement starts, as it may see rows that the last one did not.
 */
void
row_counts_note_statement(void)
{
	last_check.is_valid = false;
}

/* Making an index entry reads a buffer, so this changes with each. */
static inline int64
buffers_read(void)
{
	return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read;
}

/*
 * True if this transaction, which has an XID, has written a row that some
 * filter's trigger has not seen, or has not seen yet.
 */
bool
row_counts_show_missed_rows(void)
{
	CommandId command = GetCurrentCommandId(false);

	if (!last_check.is_valid || last_check.command != command ||
		(last_check.buffers != buffers_read() &&
		 last_check.tables <= FEW_TABLES))
	{
		last_check.is_valid = false;
		last_check.missed = check_tables(false, &last_check.tables);
		last_check.command = command;
		last_check.buffers = buffers_read();
		last_check.is_valid = true;
	}
	return last_check.missed;
}

/*
 * Invalidates the filters that miss a row of this transaction.  Call before
 * another process can see those rows.
 */
void
row_counts_invalidate_filters(void)
{
	int tables;

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		!database_has_filters())
		return;
	AcceptInvalidationMessages();
	check_tables(true, &tables);
}

static void
forget(RowCount *count)
{
	count->has_no_filter = false;
	if (count->transaction != transaction_number)
		hash_search(counts, &count->table, HASH_REMOVE, NULL);
}

static void
relation_changed(Datum arg, Oid relation)
{
	HASH_SEQ_STATUS scan;
	RowCount *count;

	if (OidIsValid(relation))
	{
		if ((count = hash_search(counts, &relation, HASH_FIND, NULL)) != NULL)
			forget(count);
		return;
	}
	hash_seq_init(&scan, counts);
	while ((count = hash_seq_search(&scan)) != NULL)
		forget(count);
}

static void
transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		row_counts_invalidate_filters();
	else
	{
		transaction_number++;
		saved_tallies = NIL;
		last_check.is_valid = false;
	}
}

/* A subtransaction's children have higher IDs than it has. */
static void
subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
					 SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_COMMIT_SUB && parent == TopSubTransactionId)
	{
		list_free_deep(saved_tallies);
		saved_tallies = NIL;
	}
	while (event == SUBXACT_EVENT_ABORT_SUB && saved_tallies != NIL &&
		   ((SavedTally *) llast(saved_tallies))->subtransaction >=
			   subtransaction)
	{
		SavedTally *saved = llast(saved_tallies);

		saved->count->tally = saved->tally;
		saved_tallies = list_delete_last(saved_tallies);
		pfree(saved);
	}
}

/* Registers the callbacks.  Call while the library is being preloaded. */
void
row_counts_init(void)
{
	HASHCTL options = {.keysize = sizeof(Oid), .entrysize = sizeof(RowCount)};

	counts = hash_create("username_bloom row counts", 16, &options,
						 HASH_ELEM | HASH_BLOBS);
	CacheRegisterRelcacheCallback(relation_changed, 0);
	RegisterXactCallback(transaction_event, NULL);
	RegisterSubXactCallback(subtransaction_event, NULL);
}
