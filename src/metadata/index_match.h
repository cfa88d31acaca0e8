/*
 * index_match.h
 *		Matching each filter's registration to one of its table's indexes.
 */
#ifndef INDEX_MATCH_H
#define INDEX_MATCH_H

#include "metadata/registration.h"

extern List *index_match_table(Oid table);
extern IndexDef *index_match_in_table(const Registration *registration,
									  Oid table);
extern Registration *index_match_find(List *registrations, Oid index);

extern Registration *index_match_find_unmatched(List *registrations,
												const IndexDef *def);
extern void index_match_record(Registration *registration, IndexDef *def);

#endif /* INDEX_MATCH_H */
