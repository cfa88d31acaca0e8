/*
 * when_clause.h
 *		The trigger's WHEN clause: recognising it, and running it.
 */
#ifndef WHEN_CLAUSE_H
#define WHEN_CLAUSE_H

#include "utils/reltrigger.h"

/* Does the trigger call feed for every row that is inserted or updated? */
extern bool trigger_def_is_intact(const Trigger *trigger);

extern void when_clause_init(void);

#endif /* WHEN_CLAUSE_H */
