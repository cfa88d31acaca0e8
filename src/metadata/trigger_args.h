/*
 * trigger_args.h
 *		Reading and writing a registration as its trigger's arguments.
 */
#ifndef TRIGGER_ARGS_H
#define TRIGGER_ARGS_H

#include "access/htup.h"
#include "access/tupdesc.h"

#include "metadata/registration.h"

/* The argument that marks a filter as the default */
#define DEFAULT_MARK "default=true"

extern bool trigger_args_parse(Registration *registration, HeapTuple row,
							   TupleDesc description);
extern List *trigger_args_format(const Registration *registration);

#endif /* TRIGGER_ARGS_H */
