/*
 * held_partitions.h
 *		Whether a filter holds the keys of a partition.
 */
#ifndef HELD_PARTITIONS_H
#define HELD_PARTITIONS_H

#include "metadata/index_tree.h"

extern bool partition_is_held(const Filter *filter, const LeafIndex *leaf);
extern bool partitions_are_held(const Filter *filter, const IndexTree *tree);

#endif /* HELD_PARTITIONS_H */
