// Package reason lists why a query goes to the database, in words and with a remedy.
package reason

import "github.com/freshsql/freshsql/internal/catalog"

// A Reason is why a query went to the database.
type Reason uint8

// The reasons. None stands for a hit.
const (
	None Reason = iota

	// Misses: the result could have been in the cache.
	NotStored
	Invalidated
	Expired
	Evicted
	Failed
	WatchFailed
	MemoryBusy
	Remeasured

	// Bypasses: it could not.
	NotARead
	SeveralStatements
	Requested
	Cancelled
	InTransaction
	OpenRows
	UntrackedState
	UntrustedDriver
	HoldsLock
	ReadsClock
	Unstable
	Locks
	Unwatchable
	UnknownName
	Unfollowable
	NoCatalog
	Unwatched
	Excluded
	HealthCheck
	OddArgument
	UnboundPlaceholder
	Unprofitable
	TooLong

	// Bypasses that show only in the result.
	TooLarge
	OddResult
	Unfinished

	Count
)

// IsMiss tells misses from bypasses.
func (r Reason) IsMiss() bool { return r < NotARead }

// LacksResult reports whether the only trouble was that no valid result was stored.
func (r Reason) LacksResult() bool { return NotStored <= r && r <= Evicted }

// IsOfResult reports whether the query ran, and its result could not be stored.
func (r Reason) IsOfResult() bool { return r >= TooLarge }

// Kind returns "hit", "miss" or "bypass".
func (r Reason) Kind() string {
	switch {
	case r == None:
		return "hit"
	case r.IsMiss():
		return "miss"
	}
	return "bypass"
}

// String returns the key in Stats.MissesByReason or Stats.BypassesByReason.
func (r Reason) String() string { return texts[r].name }

// Describe returns what the named reason means, and what to do about it.
func Describe(name string) (why, remedy string) {
	for _, text := range texts {
		if text.name == name {
			return text.why, text.remedy
		}
	}
	return "", ""
}

var texts = [Count]struct{ name, why, remedy string }{
	NotStored: {"not_stored", "it is the first such read, or the first for a long time",
		"none is needed if it is read again; round any arguments that move with each call"},
	Invalidated: {"invalidated", "a table has changed, or was purged, since the result was stored",
		"see each statement's drops, which name the write and its remedy"},
	Expired: {"expired", "the result has outlived its lifetime",
		"raise cache_ttl or MaxAge"},
	Evicted: {"evicted", "its result gave way to others, or was refused room",
		"raise cache_size, or cache_hot_age if the result is cold"},
	Failed: {"failed", "it failed or was cancelled, so there was no result to store",
		"see the error that its caller gets"},
	WatchFailed: {"unconfirmed", "a watch gave no answer that a hit could rest on",
		"see the errors in Stats.Watches; without one, it passes by itself"},
	MemoryBusy: {"memory_busy", "other large results or statements that are in use took the memory that it needs",
		"close rows sooner, run fewer large queries at once, or raise cache_size"},
	Remeasured: {"remeasured", "its hits cost nearly what they save, so it was run again to see what that is",
		"none is needed"},
	NotARead: {"not_a_read", "it is not a plain read",
		"none is needed for a write; keep reads apart from calls that have side effects"},
	SeveralStatements: {"several_statements", "it has several statements or result sets",
		"send each query by itself"},
	Requested: {"requested", "the caller asked to bypass the cache",
		"remove Bypass or the freshsql:bypass comment, and give max_age a duration above zero, such as 1m"},
	Cancelled: {"cancelled", "its context had already ended",
		"give the query more time"},
	InTransaction: {"transaction", "it runs in a transaction that cannot use the cache, or with autocommit off",
		"read outside the transaction; on PostgreSQL, read before the first write of a read-committed one"},
	OpenRows: {"open_rows", "its connection still has the rows of another query open",
		"close those rows first, or use another connection"},
	UntrackedState: {"session_state", "its connection has state that the cache cannot read, such as a temporary table",
		"drop the temporary objects, or keep that work on a connection of its own"},
	UntrustedDriver: {"untrusted_driver", "its driver may take a tenant or settings from the context, and this database cannot be asked",
		"give each read a Scope, or set cache_trust_driver=true if it does not"},
	HoldsLock: {"advisory_lock", "its connection holds an advisory lock, and a hit could be older than that",
		"none is needed: hits resume once the lock is released"},
	ReadsClock: {"clock", "it reads the clock",
		"cut the time to the minute or more, compare it with an indexed column, or accept an older result with MaxAge or /* freshsql:max_age=1m */"},
	Unstable: {"unstable", "it uses a value that its arguments and tables do not fix",
		"pass the value as an argument; list a function that depends on its arguments alone in cache_functions"},
	Locks: {"locks", "it takes a lock, which only the database can give",
		"drop the lock if the read needs none"},
	Unwatchable: {"unwatchable_table", "it reads something that changes unseen, such as a sequence or a foreign, virtual or system table",
		"read that in a query of its own, or copy it to an ordinary table"},
	UnknownName: {"unknown_name", "it names a table or function that the catalog lacks",
		"check the spelling and the search path; list a function that depends on its arguments alone in cache_functions"},
	Unfollowable: {"unfollowable", "the cache cannot tell which tables it reads",
		"let this user read the definition, avoid dynamic SQL, or list a function that depends on its arguments alone in cache_functions"},
	NoCatalog: {"no_catalog", "the database's catalog or the session's settings could not be read",
		"see the errors in Stats.Watches; it is tried again by itself"},
	Unwatched: {"unwatched_table", "no watch covers a table that it reads",
		"install triggers on the table, or add it to cache_etl_tables; the database watch covers no distributed or non-heap table, and no watch covers its own"},
	Excluded: {"excluded_table", "the settings exclude a table that it reads",
		"change cache_tables or cache_skip_tables"},
	HealthCheck: {"health_check", "it reads no table, so it is taken for a health check",
		"none is needed: a health check must reach the database"},
	OddArgument: {"argument_type", "an argument has a type that cannot be made part of a key, or the arguments exceed 256 KiB",
		"pass a plain value, implement driver.Valuer, or pass less"},
	UnboundPlaceholder: {"unbound_placeholder", "no argument fills one of its placeholders",
		"pass each value as an argument, not through the context"},
	Unprofitable: {"backoff", "checking its results has cost more than its hits saved, so it is paused for a while",
		"none is needed for a cheap query; else ask less often with Request or cache_max_staleness, or tell writes apart with cache_watch=triggers"},
	TooLarge: {"too_large", "its result is larger than cache_max_result",
		"raise cache_max_result and cache_size, or select less"},
	TooLong: {"too_long", "its text is longer than both 64 KiB and a 256th of cache_size",
		"shorten its lists, or raise cache_size"},
	OddResult: {"result_type", "its result has a Go type that cannot be stored exactly",
		"cast the column to a plain type"},
	Unfinished: {"unfinished", "its rows were closed before their end",
		"read every row, or add a LIMIT"},
}

// Of returns the reason for a refusal of the catalog's.
func Of(cause catalog.Cause) Reason { return refusals[cause] }

var refusals = [...]Reason{
	catalog.None:              None,
	catalog.NotARead:          NotARead,
	catalog.SeveralStatements: SeveralStatements,
	catalog.Clock:             ReadsClock,
	catalog.Unstable:          Unstable,
	catalog.Locks:             Locks,
	catalog.Unwatchable:       Unwatchable,
	catalog.UnknownName:       UnknownName,
	catalog.Unfollowable:      Unfollowable,
}
