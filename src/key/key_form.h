/*
 * key_form.h
 *		Telling a client how to compute an index's keys.
 */
#ifndef KEY_FORM_H
#define KEY_FORM_H

#include "key/index_def.h"

extern uint32 key_form(const IndexDef *def);

#endif /* KEY_FORM_H */
