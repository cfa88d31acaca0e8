/*
 * gate_match.h
 *		How the index that a query scans relates to a filter's index.
 */
#ifndef GATE_MATCH_H
#define GATE_MATCH_H

#include "nodes/bitmapset.h"
#include "key/index_def.h"

/* Belongs to the backend's cache */
typedef struct GateMatch
{
	Oid table; /* the one that is scanned */

	/* Why the filter says nothing of this index; then the rest is not set. */
	const char *mismatch;

	/*
	 * For each of the filter's key columns, those of the scanned index that
	 * have the same values and the same equality, numbered from 1.
	 */
	Bitmapset *scanned_columns[INDEX_MAX_KEYS];

	/*
	 * The filter's predicate, or NULL if it has none or the scanned index has
	 * the same.  Both are in terms of "table", with varno 1.
	 */
	Expr *filter_predicate;
	Expr *scanned_predicate;

	/* The filter may tell of rows in "table" that the scan would not visit. */
	bool covers_more;
} GateMatch;

extern bool gate_match_is_equality(const KeyColumn *column, Oid opno,
								   Oid collation);
extern const GateMatch *gate_match(Oid scanned_index, Oid filter_index);

#endif /* GATE_MATCH_H */
