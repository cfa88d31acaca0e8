/*
 * gate_filter.h
 *		Whether a gated scan may use its filter.
 */
#ifndef GATE_FILTER_H
#define GATE_FILTER_H

#include "catalog/pg_opfamily_d.h"
#include "catalog/pg_type_d.h"

#include "base/backend_cache.h"
#include "filter/verdict.h"

/* A filter, as one scan may use it.  It starts out zeroed. */
typedef struct GateFilter
{
	/* The rest is valid while these two are current. */
	uint64 cache_counter;
	Oid role;

	VerdictScope scope;
	Partition *partition; /* the scanned one, if the scope has partitions */
	PartitionList partitions;
} GateFilter;

extern const char *gate_filter_open(GateFilter *gate, Oid filter_index,
									Oid scanned_index);

/* False until gate_filter_open(), and when that must be called again */
static inline bool
gate_filter_is_current(const GateFilter *gate)
{
	return gate->cache_counter == cache_invalidation_counter &&
		   gate->role == GetUserId();
}

/*
 * Converts a value that a query compares with a key column.  An integer may be
 * of another width.  One that is out of range matches no row, so it does no
 * harm that it becomes some other key.
 */
static inline Datum
gate_key_value(const KeyColumn *column, Datum value, Oid base_type)
{
	int64 number;

	if (likely(base_type == column->operand_type) ||
		column->family != INTEGER_BTREE_FAM_OID)
		return value;
	number = base_type == INT2OID	? DatumGetInt16(value)
			 : base_type == INT4OID ? DatumGetInt32(value)
									: DatumGetInt64(value);
	return column->operand_type == INT2OID	 ? Int16GetDatum((int16) number)
		   : column->operand_type == INT4OID ? Int32GetDatum((int32) number)
											 : Int64GetDatum(number);
}

#endif /* GATE_FILTER_H */
