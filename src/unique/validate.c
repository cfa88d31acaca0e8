/*
 * validate.c
 *		Checking rows that a unique key's trigger has not seen.
 *
 * For a few rows we search the partitions for each key.  For many we sort the
 * keys of the whole table, as CREATE UNIQUE INDEX does.  That needs no
 * partition's index, which a restore may not have made yet.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/tuplesort.h"

#include "base/backend_cache.h"
#include "base/catalog.h"
#include "base/compat.h"
#include "base/run_as_owner.h"
#include "filter/partition_locate.h"
#include "key/index_compile.h"
#include "key/key_eval.h"
#include "unique/check.h"
#include "unique/key_search.h"
#include "unique/validate.h"

/*
 * Searching one partition for a key takes about as long as sorting this many.
 */
#define SEARCH_COST 3

typedef struct Validation
{
	Relation root;
	Relation index;
	KeyEvaluator evaluator;
	Tuplesortstate *sort; /* NULL if each key is searched for */
} Validation;

/* The RowVisitor that ends the search at any row but the one being checked */
static bool
is_other_row(const FoundRow *found, void *row)
{
	return RelationGetRelid(found->table) != ((HeapTuple) row)->t_tableOid ||
		   !ItemPointerEquals(&found->slot->tts_tid,
							  &((HeapTuple) row)->t_self);
}

/* The error is the one that the sort would raise. */
static void
search_for_duplicate(Validation *validation, HeapTuple row, Key *key)
{
	const IndexDef *def = validation->evaluator.def;
	const char *description;

	if (!key_search(&(KeySearch){def, &validation->evaluator.encoder, key,
								 SnapshotSelf, is_other_row, row, NULL}))
		return;
	description =
		BuildIndexValueDescription(validation->index, key->values, key->isnull);
	ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("could not create unique index \"%s\"", def->name),
			description != NULL
				? errdetail("Key %s is duplicated.", description)
				: errdetail("Duplicate keys exist."),
			errtableconstraint(validation->root, def->name));
}

static void
read_rows(Validation *validation, Relation table)
{
	KeyEvaluator *evaluator = &validation->evaluator;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "username_bloom validate",
							  ALLOCSET_DEFAULT_SIZES);
	TableScanDesc scan =
		table_beginscan(table, GetActiveSnapshot(), 0, NULL, SO_NONE);
	const AttrNumber *numbers =
		key_number_columns(evaluator->def, RelationGetRelid(table));
	HeapTuple row;

	while (HeapTupleIsValid(row = heap_getnext(scan, ForwardScanDirection)))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Key key;

		CHECK_FOR_INTERRUPTS();

		/* The sort takes a value for each INCLUDE column too. */
		memset(key.isnull, true, sizeof(key.isnull));
		key_set_row(evaluator, numbers, row, RelationGetDescr(table));
		if (key_is_indexed(evaluator) && key_compute(evaluator, &key))
		{
			if (validation->sort != NULL)
				tuplesort_putindextuplevalues(validation->sort,
											  validation->index, &row->t_self,
											  key.values, key.isnull);
			else
				search_for_duplicate(validation, row, &key);
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	table_endscan(scan);
	MemoryContextDelete(scratch);
}

/* Raises an error if a unique key could not cover the rows of a partition. */
void
validate_access_method(Oid index, Oid table)
{
	FormData_pg_class class = relation_row(table);

	if (class.relkind != RELKIND_PARTITIONED_TABLE &&
		class.relam != HEAP_TABLE_AM_OID)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("unique constraint \"%s\" cannot cover table \"%s\"",
				   get_rel_name(index), NameStr(class.relname)),
			errdetail(
				"Every partition must be a local table that uses the heap access method."));
}

/*
 * Reads one table's own rows, under a lock that is then released.  A
 * partitioned table has none, and another job of a restore may have locked it.
 */
static void
read_table(Validation *validation, Oid relid)
{
	Relation table;

	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE ||
		(table = try_table_open(relid, AccessShareLock)) == NULL)
		return;
	validate_access_method(validation->evaluator.def->index, relid);

	/* An older snapshot could miss the rows of a rewrite that we waited for. */
	PushActiveSnapshot(GetLatestSnapshot());
	read_rows(validation, table);
	PopActiveSnapshot();
	table_close(table, AccessShareLock);
}

/*
 * A statement that is writing to a table goes on with the triggers that it has.
 * Any table that this session is using, it has locked.
 */
static void
check_not_in_use(List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		Relation table;

		if (!relation_is_locked(lfirst_oid(cell), AccessShareLock) ||
			(table = try_table_open(lfirst_oid(cell), NoLock)) == NULL)
			continue;
		CheckTableNotInUse(table, "check a unique key of");
		table_close(table, NoLock);
	}
}

/* The present size of some tables, which the caller has locked */
static double
count_pages(List *tables)
{
	double pages = 0;
	ListCell *cell;

	foreach (cell, tables)
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		if (RELKIND_HAS_STORAGE(table->rd_rel->relkind))
			pages += RelationGetNumberOfBlocks(table);
		table_close(table, NoLock);
	}
	return pages;
}

/* True if searching for the keys of "tables" is quicker than sorting "all". */
static bool
should_search(const IndexDef *def, List *tables, List *all)
{
	CachedFilter *cached = cached_filter_of_index(def->table, def->index);
	double searches = list_length(all);
	double pages = count_pages(tables);
	double all_pages = 0;
	const PartitionMap *map;
	ListCell *cell;

	if (pages == 0)
		return true;
	if (!def->valid)
		return false;
	if (cached != NULL &&
		(map = partition_locate_map(&(VerdictScope){.cached = cached})) != NULL)
		searches = map->unheld_count + 1;
	foreach (cell, all)
	{
		int known = relation_row(lfirst_oid(cell)).relpages;

		all_pages += Max(known, 0);
	}
	return pages * searches * SEARCH_COST < all_pages;
}

/*
 * Raises an error if a row of one of "tables" has the same key as any other row
 * of the partitioned index's table.  Their own partitions must be listed too.
 * NIL stands for all.  The caller has locked them against writers, and holds
 * UNIQUE_DDL_LOCK on the index.
 */
void
validate_unique(Oid index, List *tables)
{
	Oid root = IndexGetRelation(index, false);
	Validation validation = {.index = index_open(index, NoLock)};
	List *all = find_all_inheritors(root, NoLock, NULL);
	IndexDef *def = index_def_load(index);
	SavedUser saved = run_as_owner_begin(root);
	int hold = cache_hold();
	ListCell *cell;

	Assert(relation_is_locked(index, UNIQUE_DDL_LOCK));

	check_not_in_use(tables != NIL ? tables : all);
	validation.root = table_open(root, AccessShareLock);
	index_def_compile(def);
	key_init(&validation.evaluator, def, CurrentMemoryContext);
	if (tables == NIL || !should_search(def, tables, all))
	{
		tables = all;
		validation.sort = tuplesort_begin_index_btree(
			validation.root, validation.index, true, false,
			maintenance_work_mem, NULL, TUPLESORT_NONE);
	}
	foreach (cell, tables)
		read_table(&validation, lfirst_oid(cell));

	/* Some keys are compared only in the last merge, as they are read. */
	if (validation.sort != NULL)
	{
		tuplesort_performsort(validation.sort);
		while (tuplesort_getindextuple(validation.sort, true) != NULL)
			CHECK_FOR_INTERRUPTS();
		tuplesort_end(validation.sort);
	}

	cache_release(hold);
	run_as_owner_end(saved);
	index_close(validation.index, NoLock);
	table_close(validation.root, NoLock);
}
