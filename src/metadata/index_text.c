/*
 * index_text.c
 *		Writing an index, or a call that attaches one, in a message.
 *
 * The results are palloc'd, and the caller has locked the index's table.
 */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "base/catalog.h"
#include "metadata/index_text.h"
#include "metadata/registration.h"

/* The name and definition, as in: users_key UNIQUE (lower(name)) WHERE live */
char *
index_text_describe(const IndexDef *def)
{
	char *text = psprintf("%s %s(%s)", quote_identifier(def->name),
						  def->unique ? "UNIQUE " : "",
						  pg_get_indexdef_columns(def->index, true));

	if (def->predicate == NULL)
		return text;
	return psprintf(
		"%s WHERE %s", text,
		deparse_expression(
			(Node *) index_def_with_vars(def, def->predicate),
			deparse_context_for(get_rel_name(def->table), def->table), false,
			false));
}

/* The names and definitions of a list of IndexDef */
char *
index_text_list(List *defs)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, defs)
		appendStringInfo(&text, "%s%s", text.len > 0 ? "; " : "",
						 index_text_describe(lfirst(cell)));
	return text.data;
}

/* The SQL literal that names the index as a target */
char *
index_text_literal(const IndexDef *def)
{
	return quote_literal_cstr(qualified_relation_name(def->index));
}

/* The statement that attaches a target, which is given as an SQL literal */
char *
index_text_attach_call(const char *literal, FilterOptions options,
					   bool make_default)
{
	return psprintf(
		"SELECT username_bloom.attach(%s%s%s%s)", literal,
		options.rate != DEFAULT_RATE
			? psprintf(", %s", double_to_shortest_decimal(options.rate))
			: "",
		options.capacity != 0
			? psprintf(", capacity => " INT64_FORMAT, options.capacity)
			: "",
		make_default ? ", make_default => true" : "");
}
