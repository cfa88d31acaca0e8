/*
 * locator_need.c
 *		Whether a filter has any use for a locator.
 *
 * It has none if the index's key decides the partition at every level, since
 * PostgreSQL then prunes all the others.  That takes the whole partition key: a
 * range's leading column alone can leave any number of partitions.
 *
 * This goes by the catalog alone.  To prepare for pruning, as
 * filter/partition_prune.c does, would simplify the key's expressions, and a
 * worker must not run or inline their functions.  A wrong answer here costs
 * only memory or speed.
 */
#include "postgres.h"

#include "catalog/pg_partitioned_table.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/catalog.h"
#include "build/locator_need.h"
#include "build/worker_xact.h"

/* One column of a partition key */
typedef struct PartitionColumn
{
	AttrNumber number; /* 0 for an expression */
	Node *expression;
	Oid family;
	Oid collation;
} PartitionColumn;

/* True if an equality on one of the index's key columns prunes by this one. */
static bool
is_in_key(const IndexDef *def, PartitionColumn column)
{
	for (int i = 0; i < def->layout.column_count; i++)
	{
		const KeyColumn *key_column = &def->key_columns[i];
		Node *indexed =
			(Node *) index_def_with_vars(def, key_column->expression);
		bool same = column.number == 0
						? equal(indexed, column.expression)
						: IsA(indexed, Var) &&
							  ((Var *) indexed)->varattno == column.number;

		if (same && key_column->collation == column.collation &&
			op_in_opfamily(key_column->equality, column.family))
			return true;
	}
	return false;
}

static const Oid *
read_oids(HeapTuple row, AttrNumber column)
{
	bool isnull;
	Datum vector = SysCacheGetAttr(PARTRELID, row, column, &isnull);

	return ((oidvector *) DatumGetPointer(vector))->values;
}

/* True if the index has every column of this row of pg_partitioned_table. */
static bool
has_partition_key(const IndexDef *def, HeapTuple row)
{
	Form_pg_partitioned_table key = catalog_form(row);
	const Oid *classes = read_oids(row, Anum_pg_partitioned_table_partclass);
	const Oid *collations =
		read_oids(row, Anum_pg_partitioned_table_partcollation);
	bool isnull;
	Datum tree = SysCacheGetAttr(PARTRELID, row,
								 Anum_pg_partitioned_table_partexprs, &isnull);
	List *expressions = isnull ? NIL : stringToNode(TextDatumGetCString(tree));
	int next_expression = 0;

	for (int i = 0; i < key->partnatts; i++)
	{
		PartitionColumn column = {.number = key->partattrs.values[i],
								  .family = get_opclass_family(classes[i]),
								  .collation = collations[i]};

		if (column.number == 0)
		{
			Assert(expressions != NIL);
			column.expression = list_nth(expressions, next_expression++);
		}
		if (!is_in_key(def, column))
			return false;
	}
	return true;
}

/* True if a locked table is partitioned by more than the index's key. */
static bool
key_leaves_choice(Oid table, Oid root_index)
{
	HeapTuple row = SearchSysCacheCopy1(PARTRELID, ObjectIdGetDatum(table));
	const IndexDef *def =
		index_def_load(index_tree_find_index(table, root_index));

	return HeapTupleIsValid(row) && def != NULL && def->unsupported == NULL &&
		   !has_partition_key(def, row);
}

/*
 * Sets *needed to whether any of the tables that were checked for an eligible
 * filter calls for a locator.  Returns false if one of them is locked.  For the
 * worker, outside any transaction.
 */
bool
locator_need_assess(const Eligibility *eligibility, bool *needed)
{
	bool locked = false;
	ListCell *cell;

	/* WAL replay does not know which table an index entry is for. */
	*needed = false;
	if (!eligibility->tree->partitioned || eligibility->source.from_replay)
		return true;

	worker_xact_begin();
	foreach (cell, eligibility->tree->tables)
	{
		Oid table = lfirst_oid(cell);

		if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE)
			continue;
		locked = !ConditionalLockRelationOid(table, AccessShareLock);
		if (locked)
			break;
		*needed = key_leaves_choice(table, eligibility->def->index);
		UnlockRelationOid(table, AccessShareLock);
		if (*needed)
			break;
	}
	worker_xact_commit();
	return !locked;
}
