/*
 * key_sample.h
 *		Estimating how many of a join's keys a filter will pass.
 */
#ifndef KEY_SAMPLE_H
#define KEY_SAMPLE_H

#include "nodes/pathnodes.h"

#include "filter/verdict.h"

extern bool key_sample_is_worthwhile(PlannerInfo *root, Relids outer);
extern double key_sample_passing_share(PlannerInfo *root,
									   const VerdictScope *scope, List *values);

#endif /* KEY_SAMPLE_H */
