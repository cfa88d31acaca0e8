/*
 * backend_cache.c
 *		A backend-local cache of values derived from the catalogs.
 *
 * An invalidation message can arrive during any catalog access, when a value is
 * in use or half loaded.  So it only marks values as stale, and they are freed
 * when the transaction ends.  A backend uses few filters, so a list is fast
 * enough.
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

typedef struct CacheEntry
{
	dlist_node node;
	MemoryContext context; /* holds the entry too */
	CacheLoader load;
	Oid key1;
	Oid key2;
	Oid role;
	bool loaded;
	bool stale;
	List *relations;
	List *changed_while_loading;
	void *value;
} CacheEntry;

uint64 cache_invalidation_counter = 1;
uint64 cache_role_invalidation_counter = 1;

static dlist_head entries = DLIST_STATIC_INIT(entries);
static dlist_head discarded = DLIST_STATIC_INIT(discarded);
static int loads_unfinished;

/* Marks an entry stale.  It is freed at the end of the transaction. */
static void
discard(CacheEntry *entry)
{
	Assert(!entry->stale);
	entry->stale = true;
	dlist_delete(&entry->node);
	dlist_push_head(&discarded, &entry->node);
	cache_invalidation_counter++;
}

/*
 * Discards the entries that depend on a relation, or all for InvalidOid.  An
 * entry that is being loaded has no list of dependencies yet, so the relation
 * is noted for load_entry() to check.
 */
static void
discard_dependents(Oid relation)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify (iter, &entries)
	{
		CacheEntry *entry = dlist_container(CacheEntry, node, iter.cur);

		if (!OidIsValid(relation) ||
			(entry->loaded && list_member_oid(entry->relations, relation)))
			discard(entry);
		else if (!entry->loaded)
		{
			MemoryContext caller = MemoryContextSwitchTo(entry->context);

			entry->changed_while_loading =
				lappend_oid(entry->changed_while_loading, relation);
			MemoryContextSwitchTo(caller);
		}
	}
}

/* Invalidates every value.  Their memory lasts until the transaction ends. */
void
cache_discard_all(void)
{
	discard_dependents(InvalidOid);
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
	if (!is_debug_reset(relation))
		discard_dependents(relation);
}

/*
 * A function, schema or operator family changed.  Values hold inlined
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
 * so only advance the counters, which makes callers recheck privileges.
 */
static void
privileges_changed(Datum arg, int cache, uint32 hash)
{
	if (!is_debug_reset(hash))
		cache_role_invalidation_counter = ++cache_invalidation_counter;
}

/*
 * At transaction end, frees stale entries, and any whose load raised an error.
 */
static void
transaction_event(XactEvent event, void *arg)
{
	dlist_mutable_iter iter;

	cache_invalidation_counter++;
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE ||
		event == XACT_EVENT_PARALLEL_PRE_COMMIT)
		return;

	if (loads_unfinished > 0)
		cache_discard_all();
	loads_unfinished = 0;

	dlist_foreach_modify (iter, &discarded)
	{
		dlist_delete(iter.cur);
		MemoryContextDelete(
			dlist_container(CacheEntry, node, iter.cur)->context);
	}
}

/* Aborting a subtransaction releases its locks. */
static void
subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
					 SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		cache_invalidation_counter++;
}

/* Registers the invalidation callbacks.  Call once, when the library loads. */
void
cache_init(void)
{
	CacheRegisterRelcacheCallback(relation_changed, 0);
	CacheRegisterSyscacheCallback(PROCOID, definition_changed, 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, definition_changed, 0);
	CacheRegisterSyscacheCallback(AMOPOPID, definition_changed, 0);
	CacheRegisterSyscacheCallback(AMPROCNUM, definition_changed, 0);
	CacheRegisterSyscacheCallback(AUTHOID, privileges_changed, 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, privileges_changed, 0);
	CacheRegisterSyscacheCallback(DATABASEOID, privileges_changed, 0);
	RegisterXactCallback(transaction_event, NULL);
	RegisterSubXactCallback(subtransaction_event, NULL);
}

/* Adds an entry and runs its loader.  The result may be stale already. */
static CacheEntry *
load_entry(CacheLoader load, Oid key1, Oid key2)
{
	MemoryContext context = AllocSetContextCreate(
		CacheMemoryContext, "username_bloom cache entry", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	CacheEntry *entry = palloc(sizeof(CacheEntry));
	ListCell *cell;

	*entry = (CacheEntry){.context = context,
						  .load = load,
						  .key1 = key1,
						  .key2 = key2,
						  .role = GetUserId()};
	dlist_push_head(&entries, &entry->node);

	loads_unfinished++;
	entry->value = load(key1, key2, &entry->relations);
	loads_unfinished--;
	entry->loaded = true;
	MemoryContextSwitchTo(caller);

	foreach (cell, entry->changed_while_loading)
	{
		if (!entry->stale &&
			list_member_oid(entry->relations, lfirst_oid(cell)))
			discard(entry);
	}
	return entry;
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

	dlist_foreach_modify (iter, &entries)
	{
		CacheEntry *entry = dlist_container(CacheEntry, node, iter.cur);

		if (entry->key1 != key1 || entry->key2 != key2 || entry->load != load ||
			!entry->loaded)
			continue;
		if (entry->role == GetUserId())
			return entry;
		if (++other_roles >= MAX_ROLES_PER_KEY)
			discard(entry);
	}
	return NULL;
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
 * the cache, and stays in memory at least until the end of the transaction.
 */
void *
cache_fetch(CacheLoader load, Oid key1, Oid key2)
{
	CacheEntry *entry = find_entry(load, key1, key2);

	Assert(IsTransactionState());
	while (entry == NULL || entry->stale)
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
