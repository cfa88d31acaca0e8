/*
 * status.h
 *		What state a filter is in, and why.
 */
#ifndef STATUS_H
#define STATUS_H

#include "utils/resowner.h"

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

extern ResourceOwner begin_temporary_locks(void);
extern void end_temporary_locks(ResourceOwner outer);

#endif /* STATUS_H */
