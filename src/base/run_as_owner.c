/*
 * run_as_owner.c
 *		Running a table's functions with its owner's rights, as VACUUM does.
 *
 * Only a superuser switches to the owner.  For any other role the switch could
 * gain privileges, under a search_path of that role's choosing; so other roles
 * run the functions as themselves, as their SELECT would.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "base/catalog.h"
#include "base/run_as_owner.h"

/*
 * Switches a superuser to the table's owner, in a security-restricted
 * operation, until run_as_owner_end() or an error.  If the table was dropped it
 * has no functions to run, and the user stays the same.
 */
SavedUser
run_as_owner_begin(Oid table)
{
	Oid owner = relation_row(table).relowner;
	SavedUser saved;

	GetUserIdAndSecContext(&saved.role, &saved.security);
	if (OidIsValid(owner) && superuser())
		SetUserIdAndSecContext(owner,
							   saved.security | SECURITY_RESTRICTED_OPERATION);
	saved.settings_level = NewGUCNestLevel();
	return saved;
}

/* Restores the user, and any setting that the functions changed. */
void
run_as_owner_end(SavedUser saved)
{
	AtEOXact_GUC(false, saved.settings_level);
	SetUserIdAndSecContext(saved.role, saved.security);
}
