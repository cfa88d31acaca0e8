/*
 * trigger_name.c
 *		Choosing the name of a filter's trigger, and reading one.
 *
 * The name repeats the index's name and whether the filter is the default. That
 * is all that is left of a registration after CREATE OR REPLACE TRIGGER.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "port/pg_crc32c.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "metadata/trigger_def.h"
#include "metadata/trigger_name.h"

#define NAME_PREFIX "username_bloom_"
#define DEFAULT_NAME_PREFIX NAME_PREFIX "default_"
#define SCHEMA_CRC_DIGITS 8

/* True if the name begins as that of every filter's trigger does. */
bool
trigger_name_has_prefix(const char *trigger_name)
{
	return strncmp(trigger_name, NAME_PREFIX, strlen(NAME_PREFIX)) == 0;
}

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
													   : NAME_PREFIX,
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
	bool anywhere = is_partitioned(registration);
	bool is_free = true;
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], Anum_pg_trigger_tgrelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(registration->table));
	ScanKeyInit(&keys[1], Anum_pg_trigger_tgname, BTEqualStrategyNumber,
				F_NAMEEQ, CStringGetDatum(name));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, !anywhere, NULL,
							  anywhere ? 1 : 2, anywhere ? &keys[1] : keys);
	while (is_free && HeapTupleIsValid(row = systable_getnext(scan)))
		is_free = trigger_def_root(((Form_pg_trigger) GETSTRUCT(row))->oid,
								   NULL) == registration->trigger;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return is_free;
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
