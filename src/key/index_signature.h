/*
 * index_signature.h
 *		A digest by which a registration recognises its index's definition.
 */
#ifndef INDEX_SIGNATURE_H
#define INDEX_SIGNATURE_H

#include "key/index_def.h"

extern char *index_signature(const IndexDef *def);

#endif /* INDEX_SIGNATURE_H */
