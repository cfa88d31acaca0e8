/*
 * settings.c
 *		The extension's configuration parameters.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/plancache.h"

#include "base/settings.h"

bool setting_enabled = true;
bool setting_gate_queries = true;
int setting_max_memory_kb = 128 * 1024;
int setting_max_filters = 32;
bool setting_standby = false;

/* Has prepared statements planned again if the gate is turned on or off. */
static void
replan_for_gate(bool will_be_on)
{
	if (will_be_on != settings_gate_is_on())
		ResetPlanCache();
}

static void
assign_enabled(bool enabled, void *extra)
{
	replan_for_gate(enabled && setting_gate_queries);
}

static void
assign_gate_queries(bool gate_queries, void *extra)
{
	replan_for_gate(gate_queries && setting_enabled);
}

/* Defines the parameters.  Call once, when the library loads. */
void
settings_define(void)
{
	DefineCustomBoolVariable(
		"username_bloom.enabled", "Lets lookups answer from a filter.",
		"When off, lookups and gated queries use the index alone. Writes still add keys to the filter.",
		&setting_enabled, setting_enabled, PGC_USERSET, 0, NULL, assign_enabled,
		NULL);
	DefineCustomBoolVariable(
		"username_bloom.gate_queries",
		"Lets a query's index scans skip keys that a filter lacks.", NULL,
		&setting_gate_queries, setting_gate_queries, PGC_USERSET, GUC_EXPLAIN,
		NULL, assign_gate_queries, NULL);

	/* The server refuses to define the others once it is running. */
	if (!process_shared_preload_libraries_in_progress)
		return;

	DefineCustomIntVariable(
		"username_bloom.max_memory",
		"Sets the shared memory for the filters of all databases.", NULL,
		&setting_max_memory_kb, setting_max_memory_kb, 0, MAX_KILOBYTES,
		PGC_POSTMASTER, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"username_bloom.max_filters",
		"Sets the maximum number of filters over all databases.", NULL,
		&setting_max_filters, setting_max_filters, 1, MAX_MAX_FILTERS,
		PGC_POSTMASTER, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"username_bloom.standby", "Keeps filters on a hot standby.", NULL,
		&setting_standby, setting_standby, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	MarkGUCPrefixReserved("username_bloom");
}
