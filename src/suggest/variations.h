/*
 * variations.h
 *		Finding variations of a name that are free in several targets.
 */
#ifndef VARIATIONS_H
#define VARIATIONS_H

#include "nodes/pg_list.h"

typedef struct VariationRules
{
	int count;		  /* how many are wanted */
	List *separators; /* C strings of one character */
	text *pattern;	  /* a regular expression to match, or NULL */
	int max_characters;
} VariationRules;

extern List *variations_find(const char *name, List *targets,
							 const VariationRules *rules);

#endif /* VARIATIONS_H */
