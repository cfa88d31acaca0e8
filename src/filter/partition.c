/*
 * partition.c
 *		What a backend remembers of one table in a partition tree.
 *
 * Each table has a cache entry of its own, so a change to one partition costs
 * nothing for the others.  Nothing here takes a lock on a table or an index.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "base/backend_cache.h"
#include "filter/earlier_triggers.h"
#include "filter/held_partitions.h"
#include "filter/partition.h"

/* Notes which children are still attached, and who began to detach another. */
static void
omit_detached_children(Partition *partition)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	List *attached = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_inherits_inhparent, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(partition->table));
	scan =
		systable_beginscan(catalog, InheritsParentIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_inherits form = (Form_pg_inherits) GETSTRUCT(row);

		if (form->inhdetachpending)
			partition->detached_by = HeapTupleHeaderGetXmin(row->t_data);
		else
			attached = lappend_oid(attached, form->inhrelid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	for (int i = 0; i < partition->child_count; i++)
	{
		if (!list_member_oid(attached, partition->children[i]))
			partition->children[i] = InvalidOid;
	}
}

static void
load_children(Partition *partition, Relation table, Oid index)
{
	IndexDef *def = index_def_load(index);
	PartitionDesc partitions = RelationGetPartitionDesc(table, false);

	partition->child_count = partitions->nparts;
	partition->children = palloc(partitions->nparts * sizeof(Oid));
	for (int i = 0; i < partitions->nparts; i++)
		partition->children[i] = partitions->oids[i];
	if (partitions->detached_exist)
		omit_detached_children(partition);
	if (def != NULL)
		partition->pruner = pruner_create(table, partitions, def);
}

/* The CacheLoader that builds a Partition */
static void *
load_partition(Oid relid, Oid root_index, List **relations)
{
	Partition *partition = palloc0(sizeof(Partition));
	Relation table = table_open(relid, NoLock);
	Oid index = index_tree_find_index(relid, root_index);

	partition->table = relid;
	partition->snapshot_check.context = CurrentMemoryContext;
	partition->partitioned =
		table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	if (partition->partitioned)
		load_children(partition, table, index);
	else if (OidIsValid(index) && index_tree_check_table(relid) == NULL)
		partition->leaf = index_tree_load_leaf(relid, index);
	table_close(table, NoLock);

	*relations = list_make2_oid(relid, index);
	return partition;
}

/* Like partition_fetch(), but needs no lock, and returns NULL if not cached. */
Partition *
partition_peek(Oid table, Oid root_index)
{
	return cache_peek(load_partition, table, root_index);
}

/*
 * Returns the Partition for a locked table.  That is the table of the
 * partitioned index "root_index", or any table below it.
 */
Partition *
partition_fetch(Oid table, Oid root_index)
{
	Assert(relation_is_locked(table, AccessShareLock));
	return cache_fetch(load_partition, table, root_index);
}

/*
 * True if the filter's bits, as of the handle's last refresh, hold the key of
 * each of this partition's rows whose triggers have run.  If they do not
 * although they could, this asks for a worker.  The partition's table is
 * locked, and cached_filter_is_built() has returned true.
 */
bool
partition_filter_is_built(Partition *partition, CachedFilter *cached)
{
	const Registration *registration = cached->eligibility->registration;
	BitsId bits = filter_bits_id(&cached->filter);

	Assert(!partition->partitioned);

	if (partition->leaf == NULL)
		return false;
	if (unlikely(partition->trigger != registration->trigger))
	{
		eligibility_identify_partition(cached->eligibility, partition->leaf);
		partition->has_earlier_query =
			earlier_triggers_may_run_query(registration, partition->table);
		partition->held = false;
		partition->trigger = registration->trigger;
	}
	if (likely(partition->held && partition->held_by == bits))
		return true;

	partition->held = partition_is_held(&cached->filter, partition->leaf);
	partition->held_by = bits;
	if (!partition->held)
		filter_request_build(&cached->filter);
	return partition->held;
}

/*
 * Like partition_filter_is_built(), but for every row that this transaction can
 * see.  See cached_filter_is_ready().
 */
bool
partition_filter_is_ready(Partition *partition, CachedFilter *cached)
{
	return partition_filter_is_built(partition, cached) &&
		   !leaf_index_is_too_new(partition->leaf) &&
		   !(partition->has_earlier_query &&
			 TransactionIdIsValid(GetTopTransactionIdIfAny()));
}
