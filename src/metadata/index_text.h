/*
 * index_text.h
 *		Writing an index, or a call that attaches one, in a message.
 */
#ifndef INDEX_TEXT_H
#define INDEX_TEXT_H

#include "key/index_def.h"
#include "shmem/registry.h"

extern char *index_text_describe(const IndexDef *def);
extern char *index_text_list(List *defs);
extern char *index_text_literal(const IndexDef *def);
extern char *index_text_attach_call(const char *literal, FilterOptions options,
									bool make_default);

#endif /* INDEX_TEXT_H */
