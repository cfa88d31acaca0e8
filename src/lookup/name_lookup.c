/*
 * name_lookup.c
 *		Looking one name up in several targets.
 *
 * A call site keeps a Lookup for each position in its array of targets, so a
 * target is opened once per statement, as that of any other lookup is.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "lookup/name_lookup.h"

/* Kept in fn_extra from one call to the next.  Both are lists of NameLookup. */
typedef struct CallSite
{
	List *all;	/* as many as the longest array so far has needed */
	List *open; /* the first of those, for the last call's array */
} CallSite;

/*
 * Returns the OIDs in an array of targets.  A missing target is an error, since
 * leaving it out would call its names free.
 */
static const Oid *
target_oids(NullableDatum targets, int *count)
{
	ArrayType *array =
		targets.isnull ? NULL : DatumGetArrayTypeP(targets.value);

	if (array == NULL || array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("targets must not be null or contain nulls"));
	*count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	if (*count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("targets must not be empty"),
				errhint("Pass each table or index that holds names."));
	return (const Oid *) ARR_DATA_PTR(array);
}

/* Makes site->open a list of "count" lookups. */
static void
resize_site(CallSite *site, int count, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);

	while (list_length(site->all) < count)
		site->all = lappend(site->all, palloc0(sizeof(NameLookup)));
	while (list_length(site->open) < count)
		site->open =
			lappend(site->open, list_nth(site->all, list_length(site->open)));
	site->open = list_truncate(site->open, count);
	MemoryContextSwitchTo(caller);
}

static void
prepare_cast(NameLookup *target)
{
	const IndexDef *def = target->lookup.target->def;
	MemoryContext caller;

	target->cast_is_set = false;
	if (def->key_input_count != 1)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the key of index \"%s\" reads more than one column",
				   def->name),
			errdetail("It reads %s.", index_def_format_inputs(def)),
			errhint(
				"Pass an index whose key reads only the name, or ask this one with username_maybe_taken()."));
	caller = MemoryContextSwitchTo(target->lookup.context);
	arg_cast_init(&target->cast, TEXTOID, &def->columns[0]);
	MemoryContextSwitchTo(caller);
	target->cast_is_set = true;
}

/*
 * Opens every target in a regclass[] argument, as lookup_open does, so that no
 * error depends on which of them holds a name.  Returns a NameLookup for each,
 * in a list that belongs to the function's fn_extra.  The caller holds the
 * cache.
 */
List *
name_lookups_open(FmgrInfo *function, NullableDatum targets)
{
	CallSite *site = function->fn_extra;
	int count;
	const Oid *relids = target_oids(targets, &count);

	if (site == NULL)
		site = function->fn_extra =
			MemoryContextAllocZero(function->fn_mcxt, sizeof(CallSite));
	if (list_length(site->open) != count)
		resize_site(site, count, function->fn_mcxt);
	for (int i = 0; i < count; i++)
	{
		NameLookup *target = list_nth(site->open, i);

		CHECK_FOR_INTERRUPTS();
		if (lookup_open(&target->lookup, target_argument(relids[i]),
						function->fn_mcxt) ||
			!target->cast_is_set)
			prepare_cast(target);
	}
	return site->open;
}

/* True if a row of the open target has the name, which is not NULL. */
bool
name_lookup_is_taken(NameLookup *target, Datum name)
{
	NullableDatum value = name_lookup_value(target, name);

	key_set_column(&target->lookup.evaluator, target->column, value.value,
				   value.isnull);
	return lookup_is_taken(&target->lookup);
}
