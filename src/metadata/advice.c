/*
 * advice.c
 *		What attach() tells its caller.
 *
 * A lookup always agrees with its index, but that may not be the index that the
 * application means.  These messages point out the usual mistakes.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "metadata/advice.h"
#include "metadata/default_filter.h"
#include "metadata/index_match.h"
#include "metadata/index_text.h"
#include "metadata/letter_case.h"

/* An index whose key reads the column, preferably folding it; or NULL */
static IndexDef *
index_on_column(List *defs, char *column)
{
	IndexDef *found = NULL;
	ListCell *cell;

	foreach (cell, defs)
	{
		IndexDef *def = lfirst(cell);

		if (index_def_reads_column(def, column) &&
			(found == NULL || (case_is_folded(def) && !case_is_folded(found))))
			found = def;
	}
	return found;
}

static bool
has_filter(const IndexDef *def)
{
	return index_match_find(index_match_table(def->table), def->index) != NULL;
}

/* The statements that move a filter to another index of its table */
static char *
move_calls(const Registration *registration, const IndexDef *to)
{
	return psprintf("SELECT username_bloom.detach(%s); %s;",
					index_text_literal(registration->def),
					index_text_attach_call(index_text_literal(to),
										   registration->options,
										   default_is(registration)));
}

/*
 * Warns if the index heeds case and the application seems not to.  Whoever has
 * attached the other index too knows the difference.
 */
static void
warn_of_case(const Registration *registration, List *defs)
{
	const IndexDef *def = registration->def;
	const IndexDef *better = case_find_folding_index(def, defs);
	char *column = better == NULL ? case_find_folded_column(def) : NULL;

	if (column != NULL)
		better = index_on_column(defs, column);
	if (better != NULL ? has_filter(better) : column == NULL)
		return;

	ereport(
		WARNING,
		errmsg("index \"%s\" heeds case, but the application may not",
			   def->name),
		errdetail(
			"With \"Alice\" stored, \"alice\" is free in this index. The table also has %s.",
			column != NULL ? psprintf("column %s", quote_identifier(column))
						   : psprintf("index %s", index_text_describe(better))),
		better == NULL
			? errhint(
				  "To ignore case, create an index on that column and attach it instead: CREATE INDEX ON %s (%s);",
				  qualified_relation_name(def->table), quote_identifier(column))
		: column != NULL
			? errhint(
				  "To ignore case, pass names as that column stores them, and run: %s",
				  move_calls(registration, better))
			: errhint("To ignore case, run: %s",
					  move_calls(registration, better)));
}

/* Reports on a filter that has just been attached to a locked table. */
void
advise_on_attach(const Registration *registration)
{
	ereport(NOTICE, errmsg("the filter is on index %s",
						   index_text_describe(registration->def)));
	warn_of_case(registration, index_def_load_valid(registration->table));
}
