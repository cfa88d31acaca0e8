/*
 * trigger_def.c
 *		Recognising a filter's trigger, and its copies on partitions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "nodes/primnodes.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "metadata/trigger_def.h"

#define EXTENSION_NAME "username_bloom"

/* The extension's OID; InvalidOid if it is not installed in this database. */
Oid
extension_oid(void)
{
	return get_extension_oid(EXTENSION_NAME, true);
}

/* Looks up a function in the username_bloom schema; InvalidOid if missing. */
Oid
extension_function(const char *name, const Oid *argument_types, int count)
{
	if (!OidIsValid(extension_oid()))
		return InvalidOid;
	return GetSysCacheOid3(
		PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
		PointerGetDatum(buildoidvector(argument_types, count)),
		ObjectIdGetDatum(get_namespace_oid(EXTENSION_NAME, true)));
}

/* The trigger function; InvalidOid if the extension is not installed. */
Oid
trigger_def_function(void)
{
	return extension_function("registration", NULL, 0);
}

/* True if the node is a reference to this column of NEW. */
static bool
is_new_column(Node *node, AttrNumber number)
{
	return IsA(node, Var) && ((Var *) node)->varno == PRS2_NEW_VARNO &&
		   ((Var *) node)->varattno == number;
}

/* True if the trigger calls feed() for every inserted or updated row. */
bool
trigger_def_is_intact(const Trigger *trigger)
{
	FuncExpr *call =
		trigger->tgqual != NULL ? stringToNode(trigger->tgqual) : NULL;

	return trigger_def_fires_after_every_row(trigger) && call != NULL &&
		   IsA(call, FuncExpr) &&
		   call->funcid ==
			   extension_function("feed", (Oid[]){OIDOID, TIDOID}, 2) &&
		   is_new_column(linitial(call->args), TableOidAttributeNumber) &&
		   is_new_column(lsecond(call->args), SelfItemPointerAttributeNumber);
}

/*
 * Follows a partition's copy of a trigger up to the original, and returns that
 * one's OID.  Unless "name" is NULL, sets *name to its palloc'd name.  A NULL
 * snapshot means the catalog snapshot.  Needs no lock on any table.
 */
Oid
trigger_def_root(Oid trigger, Snapshot snapshot, char **name)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	Oid parent = trigger;

	Assert(IsTransactionState());

	while (OidIsValid(parent))
	{
		ScanKeyData key;
		SysScanDesc scan;
		HeapTuple row;

		trigger = parent;
		parent = InvalidOid;
		ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(trigger));
		scan = systable_beginscan(catalog, TriggerOidIndexId, true, snapshot, 1,
								  &key);
		if (HeapTupleIsValid(row = systable_getnext(scan)))
		{
			Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(row);

			parent = form->tgparentid;
			if (name != NULL)
				*name = pstrdup(NameStr(form->tgname));
		}
		systable_endscan(scan);
	}
	table_close(catalog, AccessShareLock);
	return trigger;
}
