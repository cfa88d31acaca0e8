/*
 * trigger_def.h
 *		Recognising a filter's trigger, and its copies on partitions.
 */
#ifndef TRIGGER_DEF_H
#define TRIGGER_DEF_H

#include "catalog/pg_trigger.h"
#include "nodes/pg_list.h"
#include "utils/reltrigger.h"
#include "utils/snapshot.h"

#define EXTENSION_NAME "username_bloom"
#define TRIGGER_NAME_PREFIX "username_bloom_"
#define TRIGGER_FUNCTION_NAME "registration"

extern Oid extension_oid(void);
extern Oid extension_function(const char *name, const Oid *argument_types,
							  int count);
extern Oid trigger_def_function(void);

/* True for an AFTER INSERT OR UPDATE row trigger without a column list. */
static inline bool
trigger_def_fires_after_every_row(const Trigger *trigger)
{
	return trigger->tgtype == (TRIGGER_TYPE_ROW | TRIGGER_TYPE_AFTER |
							   TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE) &&
		   trigger->tgnattr == 0;
}

extern bool trigger_def_passes_new_row(List *arguments);
extern bool trigger_def_is_intact(const Trigger *trigger);
extern bool trigger_name_has_prefix(const char *trigger_name);
extern bool trigger_def_may_be_filters(Form_pg_trigger row);

extern Form_pg_trigger trigger_def_row(Oid trigger, Snapshot snapshot);
extern NullableDatum trigger_def_column(HeapTuple row, AttrNumber column);
extern Trigger *trigger_def_from_row(HeapTuple row);
extern List *trigger_def_rows(Oid table);
extern List *trigger_def_all_roots(void);
extern Oid trigger_def_root(Oid trigger, Snapshot snapshot);
extern List *trigger_def_list_roots(Oid table);

#endif /* TRIGGER_DEF_H */
