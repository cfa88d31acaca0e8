/*
 * advice.c
 *		What attach() and detach() tell their caller.
 *
 * A lookup always agrees with its index, but that may not be the index that the
 * application means.  These messages point out the usual mistakes.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "functions/advice.h"
#include "metadata/default_filter.h"
#include "metadata/index_match.h"
#include "metadata/index_text.h"
#include "metadata/letter_case.h"
#include "metadata/resolve_target.h"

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

/* Warns, and returns true, if a better index than the one picked exists. */
static bool
warn_of_other_column(const Registration *registration, List *defs)
{
	const IndexDef *def = registration->def;
	const IndexDef *better = index_on_column(defs, USUAL_NAME_COLUMN);

	if (better == NULL || index_def_reads_column(def, USUAL_NAME_COLUMN))
		return false;
	ereport(
		WARNING,
		errmsg("index \"%s\" does not read column \"%s\"", def->name,
			   USUAL_NAME_COLUMN),
		errdetail(
			"It was chosen as the table's only unique index on a string. That column is read by %s.",
			index_text_describe(better)),
		errhint("To look up that column instead, run: %s",
				move_calls(registration, better)));
	return true;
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

/* Warns if lookups that name the table no longer ask the index "before". */
static void
warn_of_new_meaning(Oid table, const IndexDef *before, const IndexDef *after)
{
	if (before == NULL || (after != NULL && after->index == before->index))
		return;
	ereport(
		WARNING,
		errmsg("table \"%s\" no longer stands for index \"%s\"",
			   get_rel_name(table), before->name),
		after != NULL ? errdetail("A lookup that names the table now asks %s.",
								  index_text_describe(after))
					  : errdetail("A lookup that names the table now fails."),
		errhint(
			"To ask the same index as before, name it: username_maybe_taken(%s, ...).",
			index_text_literal(before)));
}

/*
 * True if "def" holds the names that "before" was taken for, so that a caller
 * who attaches it means the table to stand for it.
 */
static bool
holds_same_names(const IndexDef *def, const IndexDef *before)
{
	char *folded = case_find_folded_column(before);

	return equal(index_def_input_names(def), index_def_input_names(before)) ||
		   (folded != NULL && index_def_reads_column(def, folded)) ||
		   (index_def_reads_column(def, USUAL_NAME_COLUMN) &&
			!index_def_reads_column(before, USUAL_NAME_COLUMN));
}

/*
 * Reports on a filter that has just been attached.  "picked" says that its
 * index was chosen by resolve_name_index(), and "meant_before" is what
 * resolve_table_quietly() gave beforehand.  The caller has locked the table.
 */
void
advise_on_attach(const Registration *registration, bool picked,
				 const IndexDef *meant_before)
{
	const IndexDef *def = registration->def;
	const IndexDef *meant = resolve_table_quietly(def->table);
	List *defs = index_def_load_valid(def->table);

	ereport(NOTICE,
			errmsg("the filter is on index %s", index_text_describe(def)));

	if (!picked || !warn_of_other_column(registration, defs))
		warn_of_case(registration, defs);

	if (meant_before != NULL &&
		!(meant != NULL && meant->index == def->index &&
		  !has_filter(meant_before) && holds_same_names(def, meant_before)))
		warn_of_new_meaning(def->table, meant_before, meant);
}

/* Likewise after one of the table's filters has been detached. */
void
advise_on_detach(Oid table, const IndexDef *meant_before)
{
	warn_of_new_meaning(table, meant_before, resolve_table_quietly(table));
}
