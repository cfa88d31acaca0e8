/*
 * partition_locate.h
 *		Asking a filter which partitions may hold a key, and locking only those.
 */
#ifndef PARTITION_LOCATE_H
#define PARTITION_LOCATE_H

#include "filter/partition_map.h"
#include "filter/verdict.h"

extern PartitionMap *partition_locate_summary(CachedFilter *cached);
extern PartitionMap *partition_locate_map(const VerdictScope *scope);
extern bool partition_locate_is_available(const VerdictScope *scope);
extern Verdict partition_locate(const VerdictScope *scope, KeyEncoder *encoder,
								const Key *key);
extern const char *partition_locate_objection(const VerdictScope *scope);

#endif /* PARTITION_LOCATE_H */
