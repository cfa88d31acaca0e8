/*
 * backend_cache.c
 *		A backend's cache of what it has worked out from the catalogs.
 *
 * An invalidation can arrive during any catalog access, when a value is in use
 * or half loaded.  So it only marks values, and they are freed when the
 * transaction ends.  A backend meets few filters, and a list is fast enough.
 *
 * Each role has values of its own.  They hold functions that were inlined under
 * its search_path, which must never run with another role's rights.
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

static void
discard(CacheEntry *entry)
{
	entry->stale = true;
	dlist_delete(&entry->node);
	dlist_push_head(&discarded, &entry->node);
	cache_invalidation_counter++;
}

/* InvalidOid means every relation. */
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

void
cache_discard_all(void)
{
	discard_dependents(InvalidOid);
}

/* That setting resets the caches at every access, and no load would finish. */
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

/* Values hold inlined functions and qualified names. */
static void
definition_changed(Datum arg, int cache, uint32 hash)
{
	if (!is_debug_reset(hash))
		cache_discard_all();
}

/* Roles can change too often to load every value again. */
static void
privileges_changed(Datum arg, int cache, uint32 hash)
{
	if (!is_debug_reset(hash))
		cache_role_invalidation_counter = ++cache_invalidation_counter;
}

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

static void
subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
					 SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		cache_invalidation_counter++;
}

void
cache_init(void)
{
	CacheRegisterRelcacheCallback(relation_changed, 0);
	CacheRegisterSyscacheCallback(PROCOID, definition_changed, 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, definition_changed, 0);
	CacheRegisterSyscacheCallback(AUTHOID, privileges_changed, 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, privileges_changed, 0);
	CacheRegisterSyscacheCallback(DATABASEOID, privileges_changed, 0);
	RegisterXactCallback(transaction_event, NULL);
	RegisterSubXactCallback(subtransaction_event, NULL);
}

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

/* Also keeps a session that serves many roles from piling up their values. */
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

void *
cache_peek(CacheLoader load, Oid key1, Oid key2)
{
	CacheEntry *entry = find_entry(load, key1, key2);

	return entry != NULL ? entry->value : NULL;
}

void *
cache_fetch(CacheLoader load, Oid key1, Oid key2)
{
	CacheEntry *entry = find_entry(load, key1, key2);

	while (entry == NULL || entry->stale)
	{
		CHECK_FOR_INTERRUPTS();
		entry = load_entry(load, key1, key2);
	}
	return entry->value;
}

/*
 * Memory for what a call site derives from cached values, in place of the
 * memory it has used so far.  Most sites do that once, and are spared the cost
 * of a context; the others must not leak.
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
