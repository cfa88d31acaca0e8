/*
 * parallel_safety.h
 *		Whether a parallel worker can answer a lookup as its leader would.
 */
#ifndef PARALLEL_SAFETY_H
#define PARALLEL_SAFETY_H

#include "nodes/pg_list.h"

extern bool table_has_row_security(Oid table);
extern bool parallel_is_safe_for(Oid table, List *arguments);
extern void parallel_require_safe(Oid table, List *queries);

#endif /* PARALLEL_SAFETY_H */
