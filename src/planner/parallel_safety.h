/*
 * parallel_safety.h
 *		Whether a lookup may be in a parallel plan.
 */
#ifndef PARALLEL_SAFETY_H
#define PARALLEL_SAFETY_H

#include "nodes/pg_list.h"

extern bool parallel_is_safe_for(Oid table, List *arguments);

#endif /* PARALLEL_SAFETY_H */
