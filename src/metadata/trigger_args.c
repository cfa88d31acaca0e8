/*
 * trigger_args.c
 *		Reading and writing a registration as its trigger's arguments.
 *
 * The arguments are "key=value" strings.  They hold names and never OIDs, so
 * that dumps, template databases and pg_upgrade carry a registration along
 * unaided.  Anyone who may create a trigger may write them, so they are checked
 * like any input.  Keys that we do not know are ignored.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_trigger.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "metadata/trigger_args.h"
#include "metadata/trigger_def.h"

/* The key under which Registration.other_signatures is stored */
#define OTHER_SIGNATURES_KEY "bystanders"

/* What follows the prefix, or NULL if the text does not start with it */
static char *
after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? pstrdup(text + length) : NULL;
}

/*
 * Splits comma-separated identifiers into a list of String; NIL if malformed.
 */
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

/* Splits "schema,table" into a list of two Strings; NIL if malformed. */
static List *
parse_table_name(char *text)
{
	List *name = parse_names(text);

	return list_length(name) == 2 ? name : NIL;
}

static List *
add_table_name(List *names, char *text)
{
	List *name = parse_table_name(text);

	return name != NIL ? lappend(names, name) : names;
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
	else if ((value = after(argument, OTHER_SIGNATURES_KEY "=")))
		registration->other_signatures = parse_names(value);
	else if ((value = after(argument, "table=")))
		registration->table_name = parse_table_name(value);
	else if ((value = after(argument, "former_table=")))
		registration->former_tables =
			add_table_name(registration->former_tables, value);
	else if ((value = after(argument, "replaces=")))
		registration->replaced_tables =
			add_table_name(registration->replaced_tables, value);
	else if ((value = after(argument, "successor=")))
		registration->successor = parse_table_name(value);
	else if ((value = after(argument, "rate=")))
		registration->options.rate = strtod(value, NULL);
	else if ((value = after(argument, "capacity=")))
		registration->options.capacity = strtoll(value, NULL, 10);
	else if (strcmp(argument, DEFAULT_MARK) == 0)
		registration->marked_default = true;
}

/* Appends "key=value", unless the value is NULL or empty. */
static List *
add_argument(List *arguments, const char *key, const char *value)
{
	if (value == NULL || value[0] == '\0')
		return arguments;
	return lappend(arguments, makeString(psprintf("%s=%s", key, value)));
}

/*
 * Returns the registration's trigger arguments, as a palloc'd list of String.
 */
List *
trigger_args_format(const Registration *registration)
{
	FilterOptions options = registration->options;
	List *list = add_argument(NIL, "index", registration->index_name);
	ListCell *cell;

	list = add_argument(list, "columns", format_names(registration->columns));
	list = add_argument(list, "former_columns",
						format_names(registration->former_columns));
	list = add_argument(list, "signature", registration->signature);
	list = add_argument(list, OTHER_SIGNATURES_KEY,
						format_names(registration->other_signatures));
	list = add_argument(list, "table", format_names(registration->table_name));
	foreach (cell, registration->replaced_tables)
		list = add_argument(list, "replaces", format_names(lfirst(cell)));
	foreach (cell, registration->former_tables)
		list = add_argument(list, "former_table", format_names(lfirst(cell)));
	list =
		add_argument(list, "successor", format_names(registration->successor));
	list = add_argument(list, "rate", double_to_shortest_decimal(options.rate));
	if (options.capacity != 0)
		list = add_argument(list, "capacity",
							psprintf(INT64_FORMAT, options.capacity));
	if (registration->marked_default)
		list = lappend(list, makeString(DEFAULT_MARK));
	return list;
}

/* The arguments in a pg_trigger row, as a list of String that points into it */
List *
trigger_args_of_row(HeapTuple row)
{
	char *argument = VARDATA_ANY(
		DatumGetByteaPP(trigger_def_column(row, Anum_pg_trigger_tgargs).value));
	List *arguments = NIL;

	for (int i = 0; i < ((Form_pg_trigger) GETSTRUCT(row))->tgnargs; i++)
	{
		arguments = lappend(arguments, makeString(argument));
		argument += strlen(argument) + 1;
	}
	return arguments;
}

/*
 * Fills in the registration from a trigger's arguments.  Returns false, leaving
 * it partly filled, if a required one is missing or a value is out of range.
 */
bool
trigger_args_parse(Registration *registration, List *arguments)
{
	const FilterOptions *options = &registration->options;
	ListCell *cell;

	foreach (cell, arguments)
		parse_argument(registration, strVal(lfirst(cell)));
	return registration->index_name != NULL && registration->columns != NIL &&
		   options->rate >= MIN_RATE && options->rate <= MAX_RATE &&
		   options->capacity >= 0 && options->capacity <= MAX_CAPACITY;
}
