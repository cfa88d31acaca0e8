/*
 * index_signature.c
 *		A hash of an index's definition, by which a filter finds its index.
 *
 * The hash is stored in the arguments of the filter's trigger, so how it is
 * computed must never change.
 */
#include "postgres.h"

#include "catalog/pg_opfamily.h"
#include "common/hashfn.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "key/index_signature.h"

static void
append_family_name(StringInfo text, Oid family)
{
	HeapTuple row = SearchSysCache1(OPFAMILYOID, ObjectIdGetDatum(family));

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for operator family %u", family);
	appendStringInfoString(
		text, NameStr(((Form_pg_opfamily) GETSTRUCT(row))->opfname));
	ReleaseSysCache(row);
}

/*
 * Returns the hash as eight hex digits, palloc'd.  It depends on no OID, and on
 * no name of a table, column or index, so it survives renames and a restore.
 */
char *
index_signature(const IndexDef *def)
{
	static const char *const fixed_settings[][2] = {
		{"search_path", "pg_catalog"},
		{"quote_all_identifiers", "off"},
		{"standard_conforming_strings", "on"},
		{"DateStyle", "ISO"},
		{"TimeZone", "UTC0"},
	};
	int settings_level = NewGUCNestLevel();
	StringInfoData text;

	for (size_t i = 0; i < lengthof(fixed_settings); i++)
		set_config_option(fixed_settings[i][0], fixed_settings[i][1],
						  PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
						  false);

	initStringInfo(&text);
	appendStringInfoString(&text, def->unique ? "unique" : "");
	for (int i = 0; i < def->layout.column_count; i++)
	{
		const KeyColumn *key_column = &def->key_columns[i];

		appendStringInfo(&text, ",%s %s ",
						 deparse_expression((Node *) key_column->expression,
											NIL, false, false),
						 OidIsValid(key_column->collation)
							 ? get_collation_name(key_column->collation)
							 : "");
		append_family_name(&text, key_column->family);
	}
	if (def->predicate != NULL)
		appendStringInfo(
			&text, " where %s",
			deparse_expression((Node *) def->predicate, NIL, false, false));
	AtEOXact_GUC(true, settings_level);

	return psprintf("%08x", hash_bytes((unsigned char *) text.data, text.len));
}
