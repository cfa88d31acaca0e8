/*
 * partition_prune.h
 *		Which of a table's partitions can hold an index key.
 */
#ifndef PARTITION_PRUNE_H
#define PARTITION_PRUNE_H

#include "nodes/bitmapset.h"
#include "partitioning/partdesc.h"

#include "key/index_def.h"

typedef struct Pruner Pruner;

extern Pruner *pruner_create(Relation table, PartitionDesc partitions,
							 const IndexDef *def);
extern Bitmapset *pruner_match(Pruner *pruner, const Key *key);

#endif /* PARTITION_PRUNE_H */
