/*
 * bulk_add.h
 *		Adding all of an index's keys to the bits that are being built.
 */
#ifndef BULK_ADD_H
#define BULK_ADD_H

#include "shmem/registry.h"

typedef struct BulkAdd BulkAdd;

extern BulkAdd *bulk_add_begin(FilterBits bits, int64 names);
extern void bulk_add_hashes(BulkAdd *bulk, Oid table, const uint64_t *hashes,
							int count);
extern void bulk_add_finish(BulkAdd *bulk);
extern void bulk_add_free(BulkAdd *bulk);

#endif /* BULK_ADD_H */
