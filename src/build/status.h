/*
 * status.h
 *		What state a filter is in, and why.
 */
#ifndef STATUS_H
#define STATUS_H

#include "metadata/eligibility.h"

typedef enum FilterState
{
	FILTER_READY,
	FILTER_BUILDING,
	FILTER_BYPASSED
} FilterState;

typedef struct Status
{
	FilterState state;
	const char *reason; /* NULL when all is well */
	bool build_pending;
	FilterInfo info;
} Status;

extern Status status_of(const Registration *registration,
						const Eligibility *eligibility);

extern bool status_is_visible(Oid table);
extern bool status_size_is_visible(Oid table);

extern Eligibility *status_check_and_unlock(Registration *registration);

#endif /* STATUS_H */
