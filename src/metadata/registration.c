/*
 * registration.c
 *		A filter's entry in the catalog, which is its trigger.
 *
 * The trigger's arguments are "key=value" strings.  They hold names and never
 * OIDs, so that dumps, template databases and pg_upgrade carry a registration
 * along unaided.  Anyone who may create a trigger may write them, so they are
 * checked like any input.  Keys that we do not know are ignored.
 *
 * The trigger's name repeats the index's name and whether the filter is the
 * default.  That is all there is to go by after CREATE OR REPLACE TRIGGER.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "common/shortest_dec.h"
#include "mb/pg_wchar.h"
#include "parser/parser.h"
#include "port/pg_crc32c.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "base/compat.h"
#include "metadata/registration.h"

#define EXTENSION_NAME "username_bloom"
#define NAME_PREFIX "username_bloom_"
#define DEFAULT_NAME_PREFIX NAME_PREFIX "default_"
#define SCHEMA_CRC_DIGITS 8

/*
 * The work is done in the WHEN clause, which runs right after each row's index
 * entries are made.  The trigger itself would fire when the statement ends,
 * long after a volatile function in the statement can see the row.
 */
#define TRIGGER_TEMPLATE \
	"CREATE OR REPLACE TRIGGER a_trigger AFTER INSERT OR UPDATE ON a_table " \
	"FOR EACH ROW WHEN (username_bloom.feed(NEW.tableoid, NEW.ctid)) " \
	"EXECUTE FUNCTION username_bloom.registration()"

Oid
extension_oid(void)
{
	return get_extension_oid(EXTENSION_NAME, true);
}

static Oid
own_function(const char *name, const Oid *argument_types, int count)
{
	if (!OidIsValid(extension_oid()))
		return InvalidOid;
	return GetSysCacheOid3(
		PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
		PointerGetDatum(buildoidvector(argument_types, count)),
		ObjectIdGetDatum(get_namespace_oid(EXTENSION_NAME, true)));
}

Oid
registration_feed_function(void)
{
	return own_function("feed", (Oid[]){OIDOID, TIDOID}, 2);
}

/* What follows the prefix, or NULL if the text does not start with it */
static char *
after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? pstrdup(text + length) : NULL;
}

bool
trigger_name_has_prefix(const char *trigger_name)
{
	return strncmp(trigger_name, NAME_PREFIX, strlen(NAME_PREFIX)) == 0;
}

static List *
parse_names(char *text)
{
	List *names;
	ListCell *cell;

	if (!SplitIdentifierString(text, ',', &names))
		return NIL;
	foreach (cell, names)
		lfirst(cell) = makeString(lfirst(cell));
	return names;
}

static char *
format_names(List *names)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, names)
		appendStringInfo(&text, "%s%s", text.len > 0 ? "," : "",
						 quote_identifier(strVal(lfirst(cell))));
	return text.data;
}

static void
parse_argument(Registration *registration, const char *argument)
{
	char *value;

	if ((value = after(argument, "index=")))
		registration->index_name = value;
	else if ((value = after(argument, "columns=")))
		registration->columns = parse_names(value);
	else if ((value = after(argument, "former_columns=")))
		registration->former_columns = parse_names(value);
	else if ((value = after(argument, "signature=")))
		registration->signature = value;
	else if ((value = after(argument, "bystanders=")))
		registration->other_signatures = parse_names(value);
	else if ((value = after(argument, "rate=")))
		registration->options.rate = strtod(value, NULL);
	else if ((value = after(argument, "capacity=")))
		registration->options.capacity = strtoll(value, NULL, 10);
	else if (strcmp(argument, "default=true") == 0)
		registration->marked_default = true;
}

static List *
add_argument(List *arguments, const char *key, const char *value)
{
	if (value == NULL || value[0] == '\0')
		return arguments;
	return lappend(arguments, makeString(psprintf("%s=%s", key, value)));
}

static List *
format_arguments(const Registration *registration)
{
	FilterOptions options = registration->options;
	List *list = add_argument(NIL, "index", registration->index_name);

	list = add_argument(list, "columns", format_names(registration->columns));
	list = add_argument(list, "former_columns",
						format_names(registration->former_columns));
	list = add_argument(list, "signature", registration->signature);
	list = add_argument(list, "bystanders",
						format_names(registration->other_signatures));
	list = add_argument(list, "rate", double_to_shortest_decimal(options.rate));
	if (options.capacity != 0)
		list = add_argument(list, "capacity",
							psprintf(INT64_FORMAT, options.capacity));
	if (registration->marked_default)
		list = add_argument(list, "default", "true");
	return list;
}

static bool
read_arguments(Registration *registration, HeapTuple row, TupleDesc description)
{
	const FilterOptions *options = &registration->options;
	bool isnull;
	bytea *arguments = DatumGetByteaPP(
		heap_getattr(row, Anum_pg_trigger_tgargs, description, &isnull));
	const char *argument = VARDATA_ANY(arguments);

	for (int i = 0; i < ((Form_pg_trigger) GETSTRUCT(row))->tgnargs; i++)
	{
		parse_argument(registration, argument);
		argument += strlen(argument) + 1;
	}
	return registration->index_name != NULL && registration->columns != NIL &&
		   options->rate >= MIN_RATE && options->rate <= MAX_RATE &&
		   options->capacity >= 0 && options->capacity <= MAX_CAPACITY;
}

static bool
is_partitioned(const Registration *registration)
{
	return get_rel_relkind(registration->table) == RELKIND_PARTITIONED_TABLE;
}

/*
 * Every partition gets a trigger of its parent's name, and may have a filter
 * on an index of the same name in another schema.  So a partitioned table's
 * name ends in a mark of its schema.  A number above 0 avoids a name in use.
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
 * Finds the index for which we would have composed the trigger's name.  The
 * mark is taken as it stands, since the table may have changed schemas.
 */
static bool
read_name(Registration *registration, bool numbered)
{
	const char *name = registration->trigger_name;
	const char *end = numbered ? strrchr(name, '_') : name + strlen(name);
	long number = numbered ? strtol(end + 1, NULL, 10) : 0;
	uint32 schema_crc = (uint32) strtoul(end - SCHEMA_CRC_DIGITS, NULL, 16);
	List *indexes = table_index_names(registration->table);
	ListCell *cell;

	for (int is_default = 1; is_default >= 0; is_default--)
	{
		registration->marked_default = is_default;
		foreach (cell, indexes)
		{
			registration->index_name = lfirst(cell);
			if (strcmp(compose_name(registration, schema_crc, number), name) ==
				0)
				return true;
		}
	}
	return false;
}

static Registration *
read_row(HeapTuple row, TupleDesc description, Oid function)
{
	Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(row);
	Registration blank;
	Registration *registration;

	if (OidIsValid(trigger->tgparentid) ||
		(trigger->tgfoid != function &&
		 !trigger_name_has_prefix(NameStr(trigger->tgname))))
		return NULL;

	blank = (Registration){
		.trigger = trigger->oid,
		.table = trigger->tgrelid,
		.trigger_name = pstrdup(NameStr(trigger->tgname)),
		.written_by = HeapTupleHeaderGetXmin(row->t_data),
		.options = {DEFAULT_RATE, 0},
	};
	registration = palloc(sizeof(Registration));
	*registration = blank;
	if (trigger->tgfoid == function &&
		read_arguments(registration, row, description))
		return registration;

	*registration = blank;
	registration->replaced = true;

	/* An index's own name may end in a number, so that reading comes first. */
	if (trigger_name_has_prefix(registration->trigger_name) &&
		(read_name(registration, false) || read_name(registration, true)))
		return registration;
	return NULL;
}

static int
compare_ages(const ListCell *a, const ListCell *b)
{
	return oid_cmp(&((Registration *) lfirst(a))->trigger,
				   &((Registration *) lfirst(b))->trigger);
}

List *
registration_list(Oid table)
{
	Oid function = own_function("registration", NULL, 0);
	List *registrations = NIL;
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	if (!OidIsValid(function))
		return NIL;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	catalog = table_open(TriggerRelationId, AccessShareLock);
	scan =
		systable_beginscan(catalog, TriggerRelidNameIndexId, OidIsValid(table),
						   NULL, OidIsValid(table) ? 1 : 0, &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Registration *registration =
			read_row(row, RelationGetDescr(catalog), function);

		if (registration != NULL &&
			!isAnyTempNamespace(get_rel_namespace(registration->table)))
			registrations = lappend(registrations, registration);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	list_sort(registrations, compare_ages);
	return registrations;
}

Registration *
registration_find(List *registrations, Oid trigger)
{
	ListCell *cell;

	foreach (cell, registrations)
	{
		if (((Registration *) lfirst(cell))->trigger == trigger)
			return lfirst(cell);
	}
	return NULL;
}

/* Follows a partition's copy of a trigger up to the original. */
Oid
trigger_def_root(Oid trigger, Snapshot snapshot, bool *might_be_ours)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	Oid parent = trigger;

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
			if (might_be_ours != NULL)
				*might_be_ours = trigger_name_has_prefix(NameStr(form->tgname));
		}
		systable_endscan(scan);
	}
	table_close(catalog, AccessShareLock);
	return trigger;
}

/*
 * Any table may become a partition, so a partitioned table's trigger shares
 * its name with no other in the database, but for its own copies.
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
								   NULL, NULL) == registration->trigger;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return is_free;
}

/* The name that the trigger ought to have.  The caller has locked the table. */
char *
trigger_name_choose(const Registration *registration)
{
	char *schema = get_namespace_name(get_rel_namespace(registration->table));
	pg_crc32c schema_crc;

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

/* Creates or replaces the trigger, on the table and all its partitions. */
void
registration_create(Registration *registration)
{
	RawStmt *parsed = linitial(raw_parser(TRIGGER_TEMPLATE, RAW_PARSE_DEFAULT));
	CreateTrigStmt *statement = castNode(CreateTrigStmt, parsed->stmt);
	ObjectAddress trigger;
	ObjectAddress extension;

	statement->trigname = registration->trigger_name;
	statement->args = format_arguments(registration);

	/* Logical apply and bulk loaders skip a trigger that is not ALWAYS. */
	trigger = CreateTriggerFiringOn(statement, TRIGGER_TEMPLATE,
									registration->table, InvalidOid, InvalidOid,
									InvalidOid, InvalidOid, InvalidOid, NULL,
									false, false, TRIGGER_FIRES_ALWAYS);
	registration->trigger = trigger.objectId;

	/* This lets DROP EXTENSION take the trigger along without CASCADE. */
	ObjectAddressSet(extension, ExtensionRelationId, extension_oid());
	recordDependencyOn(&trigger, &extension, DEPENDENCY_AUTO_EXTENSION);
	CommandCounterIncrement();
}

/* NIL leaves the arguments as they are. */
static void
update_row(Relation catalog, Oid trigger, const char *name, List *arguments)
{
	Datum values[Natts_pg_trigger] = {0};
	bool isnull[Natts_pg_trigger] = {0};
	bool replace[Natts_pg_trigger] = {0};
	HeapTuple row =
		get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, trigger);
	StringInfoData bytes;
	ListCell *cell;

	initStringInfo(&bytes);
	foreach (cell, arguments)
		appendBinaryStringInfo(&bytes, strVal(lfirst(cell)),
							   (int) strlen(strVal(lfirst(cell))) + 1);
	values[Anum_pg_trigger_tgargs - 1] =
		PointerGetDatum(cstring_to_text_with_len(bytes.data, bytes.len));
	values[Anum_pg_trigger_tgnargs - 1] = Int16GetDatum(list_length(arguments));
	replace[Anum_pg_trigger_tgargs - 1] = arguments != NIL;
	replace[Anum_pg_trigger_tgnargs - 1] = arguments != NIL;

	row = heap_modify_tuple(row, RelationGetDescr(catalog), values, isnull,
							replace);
	namestrcpy(&((Form_pg_trigger) GETSTRUCT(row))->tgname, name);
	CatalogTupleUpdate(catalog, &row->t_self, row);
	CacheInvalidateRelcacheByRelid(((Form_pg_trigger) GETSTRUCT(row))->tgrelid);
}

/*
 * Stores new arguments, and a new name unless that is NULL.  Unlike DDL, this
 * leaves the filter trusted: neither bears on when the trigger runs.
 *
 * The caller has locked the table against DDL.  The partitions' copies have
 * to share the name, but nobody reads their arguments.
 */
void
registration_update(Registration *registration, const char *new_name)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	char *name =
		pstrdup(new_name != NULL ? new_name : registration->trigger_name);
	List *tables = list_make1_oid(registration->table);

	/* A replaced trigger's arguments may be for somebody else's function. */
	List *arguments =
		registration->replaced ? NIL : format_arguments(registration);
	ListCell *cell;

	if (strcmp(name, registration->trigger_name) != 0)
		tables = find_all_inheritors(registration->table, ShareRowExclusiveLock,
									 NULL);
	foreach (cell, tables)
	{
		Oid trigger =
			get_trigger_oid(lfirst_oid(cell), registration->trigger_name, true);

		if (trigger_def_root(trigger, NULL, NULL) == registration->trigger)
			update_row(catalog, trigger, name, arguments);
	}
	table_close(catalog, RowExclusiveLock);
	registration->trigger_name = name;
	CommandCounterIncrement();
}
