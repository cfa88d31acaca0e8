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

extern List *trigger_args_of_row(HeapTuple row);
extern bool trigger_args_parse(Registration *registration, List *arguments);
extern List *trigger_args_format(const Registration *registration);

#endif /* TRIGGER_ARGS_H */
