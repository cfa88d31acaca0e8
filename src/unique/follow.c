/*
 * follow.c
 *		Following DDL that concerns a unique key but not its table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"

#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/catalog.h"
#include "key/index_signature.h"
#include "metadata/unique_def.h"
#include "unique/enforce.h"
#include "unique/follow.h"

/* The last CREATE TABLE to start.  The list lasts at least as long as it. */
static struct
{
	const Node *statement;
	List *originals; /* the tables whose indexes it copies */
} copying;

/* The functions of this name that this transaction has defined */
static List *
functions_just_defined(const char *name)
{
	CatCList *rows =
		SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	List *functions = NIL;

	for (int i = 0; i < rows->n_members; i++)
	{
		HeapTuple row = &rows->members[i]->tuple;

		if (TransactionIdIsCurrentTransactionId(
				HeapTupleHeaderGetXmin(row->t_data)))
			functions =
				lappend_oid(functions, ((Form_pg_proc) catalog_form(row))->oid);
	}
	ReleaseSysCacheList(rows);
	return functions;
}

/*
 * Call after any command.  If it has replaced a function in a unique key,
 * checks the keys that the function now gives: the REINDEX that follows will
 * not.
 */
void
follow_replaced_function(const Node *statement)
{
	const CreateFunctionStmt *create = (const CreateFunctionStmt *) statement;
	ListCell *function;
	ListCell *cell;

	if (!IsA(statement, CreateFunctionStmt) || !create->replace)
		return;
	foreach (function, functions_just_defined(strVal(llast(create->funcname))))
	{
		foreach (cell,
				 catalog_dependents(ProcedureRelationId, lfirst_oid(function)))
		{
			Form_pg_depend link = catalog_form(lfirst(cell));

			if (link->classid == RelationRelationId &&
				get_rel_relkind(link->objid) == RELKIND_PARTITIONED_INDEX &&
				unique_def_find(IndexGetRelation(link->objid, true),
								link->objid) != NULL)
				enforce_recheck(link->objid);
		}
	}
}

/*
 * Lists the indexes of "copy" that have the key of a unique one of "original".
 */
static List *
copies_of_unique_indexes(Oid original, Oid copy)
{
	List *indexes = NIL;
	ListCell *unique;
	ListCell *cell;

	foreach (unique, unique_def_list(original))
	{
		const IndexDef *def =
			index_def_load(((UniqueDef *) lfirst(unique))->index);

		foreach (cell, index_def_load_valid(copy))
		{
			if (strcmp(index_signature(def), index_signature(lfirst(cell))) ==
				0)
			{
				indexes =
					lappend_oid(indexes, ((IndexDef *) lfirst(cell))->index);
				break;
			}
		}
	}
	return indexes;
}

/* Call before any command.  Running one replaces its LIKE clauses. */
void
follow_note_like(const Node *statement)
{
	const CreateStmt *create = (const CreateStmt *) statement;
	MemoryContext caller;
	ListCell *cell;

	if (!IsA(statement, CreateStmt))
		return;

	/* An event trigger's own memory context ends with its call. */
	caller = MemoryContextSwitchTo(CurTransactionContext);
	copying.statement = statement;
	copying.originals = NIL;
	foreach (cell, create->partspec != NULL ? create->tableElts : NIL)
	{
		const TableLikeClause *like = lfirst(cell);

		if (IsA(like, TableLikeClause) &&
			(like->options & CREATE_TABLE_LIKE_INDEXES) != 0)
			copying.originals =
				lappend_oid(copying.originals,
							RangeVarGetRelid(like->relation, NoLock, true));
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Call after any command.  If it has copied indexes to a new partitioned table
 * by LIKE, lists those that should be unique, as a unique index's copy would
 * be.
 */
List *
follow_copied_indexes(const Node *statement)
{
	const RangeVar *name;
	List *indexes = NIL;
	ListCell *cell;
	Oid table;

	if (!IsA(statement, CreateStmt) || statement != copying.statement ||
		copying.originals == NIL)
		return NIL;
	name = ((const CreateStmt *) statement)->relation;
	table =
		get_relname_relid(name->relname, RangeVarGetCreationNamespace(name));

	/* With IF NOT EXISTS, a table that is not locked was there before. */
	if (!OidIsValid(table) || !relation_is_locked(table, AccessExclusiveLock) ||
		get_rel_persistence(table) == RELPERSISTENCE_TEMP)
		return NIL;
	foreach (cell, copying.originals)
		indexes = list_concat(
			indexes, copies_of_unique_indexes(lfirst_oid(cell), table));
	return indexes;
}
