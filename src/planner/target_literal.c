/*
 * target_literal.c
 *		The names that constant targets were written as.
 *
 * The parser keeps only the OID of a regclass literal, and where it stood in
 * the statement's text.  To resolve the name again, we read it from there.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "common/keywords.h"
#include "parser/scanner.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/varlena.h"

#include "base/compat.h"
#include "planner/target_literal.h"

/* True at the start of '...', E'...' or $$...$$ */
static bool
starts_string(const char *text)
{
	return text[0] == '\'' ||
		   (pg_ascii_toupper(text[0]) == 'E' && text[1] == '\'') ||
		   (text[0] == '$' && text[1] == '$');
}

/* The string that a constant was written as, or NULL if there is none */
static char *
literal_string(const Const *constant, const char *source)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner;
	core_YYSTYPE token;
	YYLTYPE location;

	if (source == NULL || constant->location < 0 ||
		strnlen(source, constant->location + 1) <=
			(size_t) constant->location ||
		!starts_string(source + constant->location))
		return NULL;

	scanner = scanner_init(source + constant->location, &extra, &ScanKeywords,
						   ScanKeywordTokens);
	silence_scanner(&extra);

	(void) core_yylex(&token, &location, scanner);
	scanner_finish(scanner);
	return token.str;
}

/* Parses a relation's name, changing the string.  NULL if it is no name. */
static RangeVar *
parse_name(char *string)
{
	List *names;

	if (strspn(string, "0123456789-") == strlen(string) ||
		!SplitIdentifierString(string, '.', &names))
		return NULL;
	for (int i = 0; i < list_length(names); i++)
		lfirst(list_nth_cell(names, i)) = makeString(list_nth(names, i));
	return makeRangeVarFromNameList(names);
}

/* Parses each element of a text[].  One that is no name gives NULL. */
static List *
parse_names(Datum array)
{
	List *names = NIL;
	Datum *strings;
	bool *isnull;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false,
					  TYPALIGN_INT, &strings, &isnull, &count);
	for (int i = 0; i < count; i++)
		names = lappend(
			names,
			isnull[i] ? NULL : parse_name(TextDatumGetCString(strings[i])));
	return names;
}

/*
 * The name that a regclass constant was written as in "source", the statement's
 * text.  NULL if it was written as a number, or comes from a view or the like,
 * which refers to an OID for good.  Allocates in the current memory context.
 */
RangeVar *
literal_name(const Const *constant, const char *source)
{
	char *string = literal_string(constant, source);

	return string != NULL ? parse_name(string) : NULL;
}

/*
 * The same for each element of a regclass[] constant.  NIL if it was not
 * written as a string.
 */
List *
literal_names(const Const *constant, const char *source)
{
	char *string = literal_string(constant, source);

	return string != NULL ? parse_names(OidInputFunctionCall(F_ARRAY_IN, string,
															 TEXTOID, -1))
						  : NIL;
}

/*
 * The names in a text or text[] constant that is not NULL.  A string that is no
 * name gives a NULL in the list.
 */
List *
text_constant_names(const Const *constant)
{
	Assert(!constant->constisnull);

	if (constant->consttype == TEXTARRAYOID)
		return parse_names(constant->constvalue);
	Assert(constant->consttype == TEXTOID);
	return list_make1(parse_name(TextDatumGetCString(constant->constvalue)));
}
