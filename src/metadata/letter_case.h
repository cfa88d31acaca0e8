/*
 * letter_case.h
 *		Which indexes compare names without regard to case.
 */
#ifndef LETTER_CASE_H
#define LETTER_CASE_H

#include "key/index_def.h"

extern bool case_is_folded(const IndexDef *def);
extern IndexDef *case_find_folding_index(const IndexDef *def, List *others);

#endif /* LETTER_CASE_H */
