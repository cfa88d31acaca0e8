/*
 * earlier_triggers.h
 *		Finding WHEN clauses that can see a row before its key is in the filter.
 */
#ifndef EARLIER_TRIGGERS_H
#define EARLIER_TRIGGERS_H

#include "metadata/registration.h"

extern bool earlier_triggers_may_run_query(const Registration *registration,
										   Oid table);

#endif /* EARLIER_TRIGGERS_H */
