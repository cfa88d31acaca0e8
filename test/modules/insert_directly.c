/*
 * insert_directly.c
 *		For tests: C code that inserts a row and fires no trigger.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "utils/rel.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(insert_directly);

/* insert_directly(regclass, text), for a table with one column */
Datum
insert_directly(PG_FUNCTION_ARGS)
{
	Relation table = table_open(PG_GETARG_OID(0), RowExclusiveLock);
	EState *executor = CreateExecutorState();
	ResultRelInfo *target = makeNode(ResultRelInfo);
	TupleTableSlot *row = table_slot_create(table, NULL);

	row->tts_values[0] = PG_GETARG_DATUM(1);
	row->tts_isnull[0] = false;
	ExecStoreVirtualTuple(row);

	executor->es_output_cid = GetCurrentCommandId(true);
	InitResultRelInfo(target, table, 0, NULL, 0);
	target->ri_TrigDesc = NULL;
	ExecOpenIndices(target, false);
	ExecSimpleRelationInsert(target, executor, row);
	ExecCloseIndices(target);

	ExecDropSingleTupleTableSlot(row);
	FreeExecutorState(executor);
	table_close(table, NoLock);
	PG_RETURN_VOID();
}
