/*
 * inspect.h
 *		Inspecting one filter, and building it if that is due.
 */
#ifndef INSPECT_H
#define INSPECT_H

#include "metadata/registration.h"

extern BuildResult inspect_filter(const Registration *listed,
								  ChangedRelations *changed,
								  const char *database_name);

#endif /* INSPECT_H */
