/*
 * enable_trigger.h
 *		Keeping a filter's trigger ENABLE ALWAYS through ENABLE TRIGGER.
 */
#ifndef ENABLE_TRIGGER_H
#define ENABLE_TRIGGER_H

#include "nodes/primnodes.h"

extern RangeVar *enable_trigger_table(Node *statement);
extern void enable_trigger_finish(const RangeVar *name);

#endif /* ENABLE_TRIGGER_H */
