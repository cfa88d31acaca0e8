/*
 * index_signature.h
 *		A hash of an index's definition, by which a filter finds its index.
 */
#ifndef INDEX_SIGNATURE_H
#define INDEX_SIGNATURE_H

#include "key/index_def.h"

extern char *index_signature(const IndexDef *def);

#endif /* INDEX_SIGNATURE_H */
