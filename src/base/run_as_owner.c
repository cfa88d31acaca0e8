/*
 * run_as_owner.c
 *		Running a table's functions with its owner's rights, as VACUUM does.
 *
 * Only a superuser steps down like this.  For anybody else it could be a step
 * up, taken with a search_path of their own choosing; so they run the functions
 * as themselves, as their SELECT would.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "base/run_as_owner.h"

Oid
owner_of(Oid table)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	Oid owner;

	if (!HeapTupleIsValid(row))
		return InvalidOid;
	owner = ((Form_pg_class) GETSTRUCT(row))->relowner;
	ReleaseSysCache(row);
	return owner;
}

OwnRights
owner_begin(Oid table)
{
	Oid owner = owner_of(table);
	OwnRights own;

	GetUserIdAndSecContext(&own.role, &own.security);
	if (OidIsValid(owner) && superuser())
		SetUserIdAndSecContext(owner,
							   own.security | SECURITY_RESTRICTED_OPERATION);
	own.settings_level = NewGUCNestLevel();
	return own;
}

/* Also undoes any setting that the functions changed. */
void
owner_end(OwnRights own)
{
	AtEOXact_GUC(false, own.settings_level);
	SetUserIdAndSecContext(own.role, own.security);
}
