/*
 * trigger_name.c
 *		Choosing the name of a filter's trigger, and reading one.
 *
 * The name repeats the index's name and whether the filter is the default. That
 * is all that is left of a registration after CREATE OR REPLACE TRIGGER.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_trigger.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "port/pg_crc32c.h"
#include "utils/lsyscache.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "metadata/trigger_def.h"
#include "metadata/trigger_name.h"

#define SCHEMA_CRC_DIGITS 8

static bool
is_partitioned(const Registration *registration)
{
	return get_rel_relkind(registration->table) == RELKIND_PARTITIONED_TABLE;
}

/*
 * Builds a trigger name.  Every partition gets a trigger of its parent's name,
 * and may have its own filter on an index of the same name in another schema.
 * So for a partitioned table the name ends in a CRC of its schema's name.  A
 * "number" above 0 is appended, to avoid a name that is in use.
 */
static char *
compose_name(const Registration *registration, uint32 schema_crc, long number)
{
	char *stem = psprintf("%s%s",
						  registration->marked_default ? DEFAULT_NAME_PREFIX
													   : TRIGGER_NAME_PREFIX,
						  registration->index_name);
	int length = (int) strlen(stem);
	const char *suffix = is_partitioned(registration)
							 ? psprintf("_%0*x", SCHEMA_CRC_DIGITS, schema_crc)
							 : "";

	/* Long names that differ only at their ends must still differ. */
	if (length + strlen(suffix) >= NAMEDATALEN)
		suffix = psprintf("_%08x%s", hash_bytes((unsigned char *) stem, length),
						  suffix);
	if (number > 0)
		suffix = psprintf("%s_%ld", suffix, number);
	length = pg_mbcliplen(stem, length, NAMEDATALEN - 1 - (int) strlen(suffix));
	return psprintf("%.*s%s", length, stem, suffix);
}

/*
 * Finds the index for which compose_name gives the trigger's name.  The
 * schema's CRC is read from the name and not computed, since the table may have
 * moved to another schema.
 */
static bool
read_name(Registration *registration, bool numbered)
{
	const char *name = registration->trigger_name;
	const char *end = numbered ? strrchr(name, '_') : name + strlen(name);
	long number = numbered ? strtol(end + 1, NULL, 10) : 0;
	uint32 schema_crc = (uint32) strtoul(end - SCHEMA_CRC_DIGITS, NULL, 16);
	List *indexes = table_index_oids(registration->table);
	ListCell *cell;

	for (int is_default = 1; is_default >= 0; is_default--)
	{
		registration->marked_default = is_default;
		foreach (cell, indexes)
		{
			registration->index_name = get_rel_name(lfirst_oid(cell));
			if (registration->index_name != NULL &&
				strcmp(compose_name(registration, schema_crc, number), name) ==
					0)
				return true;
		}
	}
	return false;
}

/*
 * Sets index_name and marked_default from the trigger's name.  Returns false if
 * that is not a name that we would choose for any index of the table.
 */
bool
trigger_name_parse(Registration *registration)
{
	/*
	 * An index's own name may end in a number, so try without a number first.
	 */
	return trigger_name_has_prefix(registration->trigger_name) &&
		   (read_name(registration, false) || read_name(registration, true));
}

/*
 * True if no other trigger on the table has this name.  Any table may become a
 * partition, so a partitioned table's trigger must share its name with no
 * trigger in the database, except for its own copies.
 */
static bool
name_is_free(const Registration *registration, const char *name)
{
	ListCell *cell;

	/* A partition's copy has the name of its original. */
	foreach (cell, is_partitioned(registration)
					   ? trigger_def_all_roots()
					   : trigger_def_rows(registration->table))
	{
		Form_pg_trigger row = catalog_form(lfirst(cell));

		if (row->oid != registration->trigger &&
			strcmp(NameStr(row->tgname), name) == 0)
			return false;
	}
	return true;
}

/*
 * Returns a palloc'd name for the registration's trigger that no other trigger
 * is using.  The caller has locked the table.
 */
char *
trigger_name_choose(const Registration *registration)
{
	char *schema = get_namespace_name(get_rel_namespace(registration->table));
	pg_crc32c schema_crc;

	Assert(relation_is_locked(registration->table, AccessShareLock));

	INIT_CRC32C(schema_crc);
	COMP_CRC32C(schema_crc, schema, strlen(schema));
	FIN_CRC32C(schema_crc);

	for (long number = 0;; number++)
	{
		char *name = compose_name(registration, schema_crc, number);

		if (name_is_free(registration, name))
			return name;
	}
}
