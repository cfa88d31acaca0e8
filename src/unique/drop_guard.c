/*
 * drop_guard.c
 *		Refusing the commands that would drop a unique key unnoticed.
 *
 * A schema tool drops the triggers and indexes that it does not know.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/catalog.h"
#include "metadata/unique_def.h"
#include "unique/drop_guard.h"
#include "unique/restore.h"

/* Raises the error for a command that would drop a unique key. */
void
drop_guard_refuse(Oid root, const char *index_name)
{
	ereport(
		ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		errmsg(
			"this command would drop unique constraint \"%s\" of table \"%s\"",
			index_name, get_rel_name(root)),
		errhint(
			"If that is intended, first run: SELECT username_bloom.drop_unique(%s);",
			quote_literal_cstr(quote_qualified_identifier(
				get_namespace_name(get_rel_namespace(root)), index_name))));
}

/* Raises an error if a DROP EXTENSION names this one, and a key needs it. */
static void
check_extensions(List *names)
{
	ListCell *cell;

	if (!list_member(names, makeString(EXTENSION_NAME)))
		return;
	foreach (cell, trigger_def_all_roots())
	{
		Form_pg_trigger row = catalog_form(lfirst(cell));
		List *uniques = row->tgisinternal ? NIL : unique_def_list(row->tgrelid);
		const UniqueDef *unique = uniques != NIL ? linitial(uniques) : NULL;
		const char *name = unique != NULL ? get_rel_name(unique->index) : NULL;

		/* We hold no lock, so the table may have just been dropped. */
		if (name != NULL)
			drop_guard_refuse(IndexGetRelation(unique->index, false), name);
	}
}

/*
 * Raises an error if a DROP names a unique key's trigger or index, or the
 * extension.  CASCADE makes no difference: tools add it by themselves.
 */
void
drop_guard_check(const DropStmt *drop)
{
	bool is_trigger = drop->removeType == OBJECT_TRIGGER;
	ListCell *cell;

	if (drop->removeType == OBJECT_EXTENSION)
		check_extensions(drop->objects);
	if (!is_trigger && drop->removeType != OBJECT_INDEX)
		return;
	foreach (cell, drop->objects)
	{
		List *name = lfirst(cell);
		List *relation_name =
			list_truncate(list_copy(name), list_length(name) - is_trigger);
		Oid relation = RangeVarGetRelid(makeRangeVarFromNameList(relation_name),
										NoLock, true);
		Oid table = is_trigger ? relation : IndexGetRelation(relation, true);
		ListCell *unique_cell;

		foreach (unique_cell, unique_def_list(table))
		{
			const UniqueDef *unique = lfirst(unique_cell);

			if (unique->is_copy ||
				(is_trigger
					 ? unique->trigger !=
						   get_trigger_oid(table, strVal(llast(name)), true)
					 : unique->index != relation))
				continue;

			/*
			 * A dump made with --clean drops the trigger before the index,
			 * never cascades, and makes both again.
			 */
			if (!is_trigger || drop->behavior == DROP_CASCADE ||
				!is_restoring_dump())
				drop_guard_refuse(table, get_rel_name(unique->index));
			ereport(
				WARNING,
				errmsg("dropping unique constraint \"%s\" of table \"%s\"",
					   get_rel_name(unique->index), get_rel_name(table)),
				errdetail(
					"This session has the settings of a restore, which is expected to make it again."));
		}
	}
}
