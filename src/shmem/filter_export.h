/*
 * filter_export.h
 *		Copying a filter's bits, and reading the hashes added since.
 */
#ifndef FILTER_EXPORT_H
#define FILTER_EXPORT_H

#include "shmem/registry.h"

/* A place in a filter's journal.  Clients hold it as 16 opaque bytes. */
typedef struct JournalCursor
{
	uint64 epoch;
	uint64 position;
} JournalCursor;

typedef struct FilterExport
{
	BloomSize size;
	uint64 seed;
	JournalCursor cursor; /* keys that the copy may lack come after this */
	Filter filter;		  /* only for filter_export_copy */
} FilterExport;

extern bool filter_export_begin(Filter *filter, FilterSource source,
								FilterExport *export);
extern bool filter_export_copy(const FilterExport *export, uint64 first,
							   uint64 blocks, void *copy);
extern uint64 *filter_export_changes(const Filter *filter,
									 JournalCursor *cursor, int *count);

#endif /* FILTER_EXPORT_H */
