/*
 * index_compile.c
 *		Preparing an index's expressions and predicate for evaluation.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"

#include "key/expr_calls.h"
#include "key/index_compile.h"

/* The position in IndexDef.columns if the expression is a bare column, or -1 */
int
index_def_column_of(Expr *expression)
{
	const Node *bare = without_relabeling((Node *) expression);

	return IsA(bare, Param) ? ((Param *) bare)->paramid - 1 : -1;
}

/*
 * True if a call of lower() or upper() maps ASCII as the C locale does.  Under
 * Turkish collations, for one, "I" and "i" do not turn into each other.
 */
bool
case_mapping_is_plain(const FuncExpr *call)
{
	Oid collation = call->inputcollid;
	char ascii[127];

	Assert(call->funcid == F_LOWER_TEXT || call->funcid == F_UPPER_TEXT);

	if (!OidIsValid(collation))
		return false;
	for (size_t i = 0; i < sizeof(ascii); i++)
		ascii[i] = (char) (i + 1);
	if (call->funcid == F_LOWER_TEXT)
		return strcmp(str_tolower(ascii, sizeof(ascii), collation),
					  asc_tolower(ascii, sizeof(ascii))) == 0;
	return strcmp(str_toupper(ascii, sizeof(ascii), collation),
				  asc_toupper(ascii, sizeof(ascii))) == 0;
}

/*
 * Plans the key expressions and the predicate, in the current memory context.
 * Constant folding may run the index's functions, as the current user.
 */
void
index_def_compile(IndexDef *def)
{
	Assert(def->unsupported == NULL);
	if (!index_def_is_built_in(def))
		def->compiled_path = pstrdup(namespace_search_path);
	for (int i = 0; i < def->layout.column_count; i++)
	{
		KeyColumn *key_column = &def->key_columns[i];
		FuncExpr *call;

		key_column->compiled = expression_planner(key_column->expression);
		key_column->plain_column = index_def_column_of(key_column->compiled);
		key_column->lower_column = -1;

		call = (FuncExpr *) key_column->compiled;
		if (IsA(call, FuncExpr) && call->funcid == F_LOWER_TEXT &&
			case_mapping_is_plain(call))
			key_column->lower_column =
				index_def_column_of(linitial(call->args));
	}

	/*
	 * Simplify the predicate as the relcache does, so that evaluating it raises
	 * no error that the executor's own evaluation would avoid.
	 */
	if (def->predicate != NULL)
		def->compiled_predicate = expression_planner(canonicalize_qual(
			(Expr *) eval_const_expressions(NULL, (Node *) def->predicate),
			false));
}

/*
 * Returns a compiled definition that computes keys as a query would now.  That
 * is "def" itself, unless it may have inlined functions under another
 * search_path; then it is a copy in the current memory context.
 */
const IndexDef *
index_def_for_search_path(const IndexDef *def)
{
	size_t size = def->layout.column_count * sizeof(KeyColumn);
	IndexDef *copy;

	if (def->compiled_path == NULL ||
		strcmp(def->compiled_path, namespace_search_path) == 0)
		return def;
	copy = palloc(sizeof(IndexDef));
	*copy = *def;
	copy->key_columns = memcpy(palloc(size), def->key_columns, size);
	index_def_compile(copy);
	return copy;
}
