/*
 * owner.h
 *		Running a table's functions with its owner's rights, as VACUUM does.
 */
#ifndef OWNER_H
#define OWNER_H

typedef struct OwnRights
{
	Oid role;
	int security;
	int settings_level;
} OwnRights;

/* An error ends this too.  A table that is gone has no functions to run. */
extern OwnRights owner_begin(Oid table);
extern void owner_end(OwnRights own);

/* InvalidOid if the table is gone */
extern Oid owner_of(Oid table);

#endif /* OWNER_H */
