/*
 * catalog_check.h
 *		A worker's check of a filter's tables, which gives way to DDL.
 */
#ifndef CATALOG_CHECK_H
#define CATALOG_CHECK_H

#include "metadata/eligibility.h"

extern Eligibility *catalog_check_filter(const Registration *listed,
										 ChangedRelations *changed);

#endif /* CATALOG_CHECK_H */
