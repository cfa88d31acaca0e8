/*
 * backend_cache.c
 *		A backend-local cache of values derived from the catalogs.
 *
 * An invalidation message can arrive during any catalog access, when a value is
 * in use or half loaded.  So it only marks values as stale.  They are freed
 * when no value can be in use: see cache_hold().
 *
 * Each role has its own values.  They hold functions that were inlined under
 * its search_path, which must never run with another role's privileges.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/backend_cache.h"

#define MAX_ROLES_PER_KEY 16

/* A backend has an entry or two for each partition that it uses. */
#define BUCKETS 4093

/* Links an entry to one of the relations that it depends on */
typedef struct Dependency
{
	dlist_node node; /* in by_relation */
	Oid relation;
	struct CacheEntry *entry;
} Dependency;

typedef struct CacheEntry
{
	dlist_node node;	   /* in "loading", by_key or "discarded" */
	MemoryContext context; /* holds the entry too */
	CacheLoader load;
	Oid key1;
	Oid key2;
	Oid role;
	void *value;
	int dependency_count;
	Dependency *dependencies;

	/* The relations invalidated during the load; InvalidOid stands for all. */
	List *changed_while_loading;
} CacheEntry;

uint64 cache_invalidation_counter = 1;
uint64 cache_role_invalidation_counter = 1;
int cache_held_at_level;

static dlist_head loading;
static dlist_head by_key[BUCKETS];		/* by key1 */
static dlist_head by_relation[BUCKETS]; /* of Dependency */
static dlist_head discarded;

/* Takes an entry out of use.  Its memory is freed later. */
static void
discard(CacheEntry *entry)
{
	dlist_delete(&entry->node);
	dlist_push_head(&discarded, &entry->node);
	cache_invalidation_counter++;
	for (int i = 0; i < entry->dependency_count; i++)
		dlist_delete(&entry->dependencies[i].node);
}

static void
free_entries(dlist_head *list)
{
	while (!dlist_is_empty(list))
		MemoryContextDelete(
			dlist_container(CacheEntry, node, dlist_pop_head_node(list))
				->context);
}

/*
 * An entry that is being loaded has no dependencies yet, so an invalidated
 * relation is noted for load_entry() to check.
 */
static void
note_for_loads(Oid relation)
{
	dlist_iter iter;

	dlist_foreach (iter, &loading)
	{
		CacheEntry *entry = dlist_container(CacheEntry, node, iter.cur);
		MemoryContext caller = MemoryContextSwitchTo(entry->context);

		entry->changed_while_loading =
			lappend_oid(entry->changed_while_loading, relation);
		MemoryContextSwitchTo(caller);
	}
}

/* Any one entry that depends on the relation, or NULL */
static CacheEntry *
find_dependent(Oid relation)
{
	dlist_iter iter;

	dlist_foreach (iter, &by_relation[relation % BUCKETS])
	{
		Dependency *dependency = dlist_container(Dependency, node, iter.cur);

		if (dependency->relation == relation)
			return dependency->entry;
	}
	return NULL;
}

/* Invalidates every value. */
void
cache_discard_all(void)
{
	note_for_loads(InvalidOid);
	for (int i = 0; i < BUCKETS; i++)
	{
		while (!dlist_is_empty(&by_key[i]))
			discard(dlist_head_element(CacheEntry, node, &by_key[i]));
	}
}

/*
 * True for a cache reset under debug_discard_caches.  Those are ignored: they
 * come at every catalog access, so no load would ever finish.
 */
static inline bool
is_debug_reset(uint32 key)
{
	return key == 0 && debug_discard_caches > 0;
}

static void
relation_changed(Datum arg, Oid relation)
{
	CacheEntry *entry;

	if (!OidIsValid(relation))
	{
		if (!is_debug_reset(relation))
			cache_discard_all();
		return;
	}
	note_for_loads(relation);
	while ((entry = find_dependent(relation)) != NULL)
		discard(entry);
}

/*
 * A function, cast, schema or operator family changed.  Values hold inlined
 * functions, qualified names and key encodings, so all are discarded.
 */
static void
definition_changed(Datum arg, int cache, uint32 hash)
{
	if (!is_debug_reset(hash))
		cache_discard_all();
}

/*
 * A role or database changed.  That can happen too often to reload every value,
 * so for most we only advance the counters, which makes callers recheck
 * privileges.
 */
static void
privileges_changed(Datum arg, int cache, uint32 hash)
{
	if (is_debug_reset(hash))
		return;
	relation_changed(0, CACHE_ROLES);
	cache_role_invalidation_counter = ++cache_invalidation_counter;
}

/*
 * Stands for whichever relation has this name, now or later.  It is a hash; if
 * it equals some relation's OID, a value is only loaded once more than needed.
 */
Oid
cache_name_dependency(Oid schema, const char *name)
{
	return GetSysCacheHashValue2(RELNAMENSP, CStringGetDatum(name),
								 ObjectIdGetDatum(schema));
}

static void
name_changed(Datum arg, int cache, uint32 hash)
{
	relation_changed(0, hash);
}

/*
 * At transaction end, frees stale entries, and any whose load raised an error.
 */
static void
transaction_event(XactEvent event, void *arg)
{
	cache_invalidation_counter++;
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE ||
		event == XACT_EVENT_PARALLEL_PRE_COMMIT)
		return;

	cache_held_at_level = 0;
	free_entries(&loading);
	free_entries(&discarded);
}

/* Aborting a subtransaction releases its locks, and any hold that it began. */
static void
subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
					 SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	cache_invalidation_counter++;
	if (cache_held_at_level >= GetCurrentTransactionNestLevel())
		cache_held_at_level = 0;
}

/* The outermost cache_hold(): no value is in use, so stale ones can go. */
void
cache_begin_hold(void)
{
	Assert(cache_held_at_level == 0);
	cache_held_at_level = GetCurrentTransactionNestLevel();
	free_entries(&discarded);
}

/* Registers the invalidation callbacks.  Call once, when the library loads. */
void
cache_init(void)
{
	CacheRegisterRelcacheCallback(relation_changed, 0);
	CacheRegisterSyscacheCallback(RELNAMENSP, name_changed, 0);
	CacheRegisterSyscacheCallback(PROCOID, definition_changed, 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, definition_changed, 0);
	CacheRegisterSyscacheCallback(CASTSOURCETARGET, definition_changed, 0);
	CacheRegisterSyscacheCallback(AMOPOPID, definition_changed, 0);
	CacheRegisterSyscacheCallback(AMPROCNUM, definition_changed, 0);
	CacheRegisterSyscacheCallback(AUTHOID, privileges_changed, 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, privileges_changed, 0);
	CacheRegisterSyscacheCallback(DATABASEOID, privileges_changed, 0);
	RegisterXactCallback(transaction_event, NULL);
	RegisterSubXactCallback(subtransaction_event, NULL);
}

/* Runs the loader.  Returns NULL if its value is stale already. */
static CacheEntry *
load_entry(CacheLoader load, Oid key1, Oid key2)
{
	MemoryContext context = AllocSetContextCreate(
		CacheMemoryContext, "username_bloom cache entry", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	CacheEntry *entry = palloc(sizeof(CacheEntry));
	List *relations = NIL;
	bool stale = false;
	ListCell *cell;

	*entry = (CacheEntry){.context = context,
						  .load = load,
						  .key1 = key1,
						  .key2 = key2,
						  .role = GetUserId()};
	dlist_push_head(&loading, &entry->node);
	entry->value = load(key1, key2, &relations);
	entry->dependencies = palloc(list_length(relations) * sizeof(Dependency));
	MemoryContextSwitchTo(caller);

	dlist_delete(&entry->node);
	dlist_push_head(&by_key[key1 % BUCKETS], &entry->node);
	foreach (cell, relations)
	{
		Dependency *dependency =
			&entry->dependencies[entry->dependency_count++];

		*dependency =
			(Dependency){.relation = lfirst_oid(cell), .entry = entry};
		dlist_push_head(&by_relation[dependency->relation % BUCKETS],
						&dependency->node);
	}

	foreach (cell, entry->changed_while_loading)
		stale |= !OidIsValid(lfirst_oid(cell)) ||
				 list_member_oid(relations, lfirst_oid(cell));
	if (!stale)
		return entry;
	discard(entry);
	return NULL;
}

/*
 * Returns the current role's entry, or NULL.  Also discards other roles'
 * entries beyond MAX_ROLES_PER_KEY, to bound the memory of a session with many
 * roles.
 */
static CacheEntry *
find_entry(CacheLoader load, Oid key1, Oid key2)
{
	dlist_mutable_iter iter;
	int other_roles = 0;

	dlist_foreach_modify (iter, &by_key[key1 % BUCKETS])
	{
		CacheEntry *entry = dlist_container(CacheEntry, node, iter.cur);

		if (entry->key1 != key1 || entry->key2 != key2 || entry->load != load)
			continue;
		if (entry->role == GetUserId())
			return entry;
		if (++other_roles >= MAX_ROLES_PER_KEY)
			discard(entry);
	}
	return NULL;
}

/* Invalidates the current role's value for the loader and keys, if any. */
void
cache_discard(CacheLoader load, Oid key1, Oid key2)
{
	CacheEntry *entry = find_entry(load, key1, key2);

	if (entry != NULL)
		discard(entry);
}

/* Like cache_fetch(), but returns NULL if the value would have to be loaded. */
void *
cache_peek(CacheLoader load, Oid key1, Oid key2)
{
	CacheEntry *entry = find_entry(load, key1, key2);

	return entry != NULL ? entry->value : NULL;
}

/*
 * Returns the current role's value for the loader and keys, loading it if need
 * be.  The caller holds whatever locks the loader needs.  The value belongs to
 * the cache, and stays in memory until the next outermost cache_hold().
 */
void *
cache_fetch(CacheLoader load, Oid key1, Oid key2)
{
	CacheEntry *entry = find_entry(load, key1, key2);

	Assert(IsTransactionState());
	while (entry == NULL)
	{
		CHECK_FOR_INTERRUPTS();
		entry = load_entry(load, key1, key2);
	}
	return entry->value;
}

/*
 * Returns a memory context for the state that a function call site derives from
 * cached values.  "used" is the previous result, or NULL the first time.
 *
 * Most call sites build their state once, so they get "parent" itself and avoid
 * the cost of creating a context.  One that rebuilds its state gets a child
 * context, which is reset each time so that it does not leak.
 */
MemoryContext
cache_renew_context(MemoryContext used, MemoryContext parent)
{
	if (used == NULL)
		return parent;
	if (used == parent)
		return AllocSetContextCreate(parent, "username_bloom call site",
									 ALLOCSET_SMALL_SIZES);
	MemoryContextReset(used);
	return used;
}
