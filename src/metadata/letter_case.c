/*
 * letter_case.c
 *		Signs that an application compares names without regard to case.
 *
 * They decide whether attach() warns, and whether a table stands for one index.
 * The caller has locked the table.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "key/expr_calls.h"
#include "metadata/letter_case.h"

/* Walker that collects the columns that lower() or upper() is applied to. */
static bool
collect_folded(Node *node, void *columns)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && (((FuncExpr *) node)->funcid == F_LOWER_TEXT ||
								((FuncExpr *) node)->funcid == F_UPPER_TEXT))
		pull_varattnos(node, 1, columns);
	return expression_tree_walker(node, collect_folded, columns);
}

/* The columns that the key folds, numbered as by pull_varattnos() */
static Bitmapset *
folded_columns(const IndexDef *def)
{
	Bitmapset *columns = NULL;

	for (int i = 0; i < def->layout.column_count; i++)
		collect_folded(
			(Node *) index_def_with_vars(def, def->key_columns[i].expression),
			&columns);
	return columns;
}

/*
 * Likewise those whose case it heeds.  A user's function may fold, for all we
 * know.
 */
static Bitmapset *
case_sensitive_columns(const IndexDef *def)
{
	Bitmapset *columns = NULL;

	for (int i = 0; i < def->layout.column_count; i++)
	{
		const KeyColumn *key = &def->key_columns[i];

		if ((key->equality_function == F_TEXTEQ ||
			 key->equality_function == F_BPCHAREQ ||
			 key->equality_function == F_NAMEEQ) &&
			get_collation_isdeterministic(key->collation) &&
			expr_is_built_in((Node *) key->expression))
			pull_varattnos((Node *) index_def_with_vars(def, key->expression),
						   1, &columns);
	}
	return bms_del_members(columns, folded_columns(def));
}

/* True if the key applies lower() or upper() to a column. */
bool
case_is_folded(const IndexDef *def)
{
	return !bms_is_empty(folded_columns(def));
}

/* The first of "others" to fold a column whose case "def" heeds, or NULL */
IndexDef *
case_find_folding_index(const IndexDef *def, List *others)
{
	Bitmapset *sensitive = case_sensitive_columns(def);
	ListCell *cell;

	foreach (cell, others)
	{
		if (bms_overlap(sensitive, folded_columns(lfirst(cell))))
			return lfirst(cell);
	}
	return NULL;
}

/* A palloc'd copy of a column's name, in lower case and without underscores */
static char *
simplify_name(const char *name)
{
	char *simple = palloc0(strlen(name) + 1);

	for (char *end = simple; *name != '\0'; name++)
	{
		if (*name != '_')
			*end++ = (char) pg_ascii_tolower((unsigned char) *name);
	}
	return simple;
}

/* True for names like username_lower or NormalizedUserName, beside username. */
static bool
names_folded_copy(const char *copy, const char *original)
{
	static const char *const words[] = {"lower", "lowercase", "upper",
										"normalized", "canonical"};

	copy = simplify_name(copy);
	original = simplify_name(original);
	for (size_t i = 0; i < lengthof(words); i++)
	{
		if (strcmp(copy, psprintf("%s%s", original, words[i])) == 0 ||
			strcmp(copy, psprintf("%s%s", words[i], original)) == 0)
			return true;
	}
	return false;
}

/*
 * Returns the palloc'd name of a column that seems to hold a folded copy of one
 * whose case "def" heeds, or NULL.
 */
char *
case_find_folded_column(const IndexDef *def)
{
	Bitmapset *sensitive = case_sensitive_columns(def);
	Relation table = table_open(def->table, NoLock);
	TupleDesc columns = RelationGetDescr(table);
	char *found = NULL;

	for (int i = 0; i < def->key_input_count; i++)
	{
		if (!bms_is_member(def->columns[i].number -
							   FirstLowInvalidHeapAttributeNumber,
						   sensitive))
			continue;
		for (int j = 0; j < columns->natts && found == NULL; j++)
		{
			char *name = NameStr(TupleDescAttr(columns, j)->attname);

			if (names_folded_copy(name, def->columns[i].name))
				found = pstrdup(name);
		}
	}
	table_close(table, NoLock);
	return found;
}
