/*
 * target_literal.h
 *		The names that constant targets were written as.
 */
#ifndef TARGET_LITERAL_H
#define TARGET_LITERAL_H

#include "nodes/primnodes.h"

extern RangeVar *literal_name(const Const *constant, const char *source);
extern List *literal_names(const Const *constant, const char *source);
extern List *text_constant_names(const Const *constant);

#endif /* TARGET_LITERAL_H */
