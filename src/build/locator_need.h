/*
 * locator_need.h
 *		Whether a filter has any use for a locator.
 */
#ifndef LOCATOR_NEED_H
#define LOCATOR_NEED_H

#include "metadata/eligibility.h"

extern bool locator_need_assess(const Eligibility *eligibility, bool *needed);

#endif /* LOCATOR_NEED_H */
