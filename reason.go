package freshsql

import "github.com/freshsql/freshsql/internal/catalog"

// A reason is why a query went to the database.
type reason uint8

const (
	none reason = iota

	// Misses: the result could have been in the cache.
	notStored
	invalidated
	expired
	watchFailed
	memoryBusy

	// Bypasses: it could not.
	notARead
	severalStatements
	requested
	cancelled
	inTransaction
	openRows
	hiddenState
	untrustedDriver
	holdsLock
	readsClock
	unstable
	locks
	unwatchable
	unknownName
	unfollowable
	noCatalog
	unwatched
	excluded
	healthCheck
	oddArgument
	unboundPlaceholder
	churning
	tooLarge
	tooLong
	oddResult
	unfinished

	reasons
)

func (r reason) isMiss() bool { return r < notARead }

func (r reason) kind() string {
	switch {
	case r == none:
		return "hit"
	case r.isMiss():
		return "miss"
	}
	return "bypass"
}

// String returns the key in Stats.MissesByReason or Stats.BypassesByReason.
func (r reason) String() string { return reasonTexts[r].name }

// DescribeReason returns what a reason in [Stats] or an [Outcome] means, and what
// to do about it. Both are empty for a name that is not a reason.
func DescribeReason(name string) (why, remedy string) {
	for _, text := range reasonTexts {
		if text.name == name {
			return text.why, text.remedy
		}
	}
	return "", ""
}

var reasonTexts = [reasons]struct{ name, why, remedy string }{
	notStored: {"not_stored", "no result is stored for these arguments",
		"if it repeats, round arguments that move with each call, or raise cache_size"},
	invalidated: {"invalidated", "a table has changed, or was purged, since the result was stored",
		"use cache_watch=triggers to tell tables apart, or MaxAge to accept an older result"},
	expired: {"expired", "the result has outlived its lifetime",
		"raise cache_ttl or MaxAge"},
	watchFailed: {"unconfirmed", "a watch gave no answer that a hit could rest on",
		"see the errors in Stats.Watches; without one, it passes by itself"},
	memoryBusy: {"memory_busy", "other large results or statements that are in use took the memory that it needs",
		"close rows sooner, run fewer large queries at once, or raise cache_size"},
	notARead: {"not_a_read", "it is not a plain read",
		"none is needed for a write; keep reads apart from calls that have side effects"},
	severalStatements: {"several_statements", "it has several statements or result sets",
		"send each query by itself"},
	requested: {"requested", "the caller asked to bypass the cache",
		"remove Bypass or the freshsql:bypass comment, and give max_age a duration above zero, such as 1m"},
	cancelled: {"cancelled", "its context had already ended",
		"give the query more time"},
	inTransaction: {"transaction", "it runs in a transaction, or with autocommit off",
		"read outside the transaction"},
	openRows: {"open_rows", "its connection still has the rows of another query open",
		"close those rows first, or use another connection"},
	hiddenState: {"session_state", "its connection has state that the cache cannot read, such as a temporary table",
		"drop the temporary objects, or keep that work on a connection of its own"},
	untrustedDriver: {"untrusted_driver", "its driver may take a tenant or settings from the context, and this database cannot be asked",
		"give each read a Scope, or set cache_trust_driver=true if it does not"},
	holdsLock: {"advisory_lock", "its connection holds an advisory lock, and a hit could be older than that",
		"none is needed: hits resume once the lock is released"},
	readsClock: {"clock", "it reads the clock",
		"pass a rounded time as an argument, or accept an older result with MaxAge or /* freshsql:max_age=1m */"},
	unstable: {"unstable", "it uses a value that its arguments and tables do not fix",
		"pass the value as an argument; list a function that depends on its arguments alone in cache_functions"},
	locks: {"locks", "it takes a lock, which only the database can give",
		"drop the lock if the read needs none"},
	unwatchable: {"unwatchable_table", "it reads something that changes unseen, such as a sequence or a foreign, virtual or system table",
		"read that in a query of its own, or copy it to an ordinary table"},
	unknownName: {"unknown_name", "it names a table or function that the catalog lacks",
		"check the spelling and the search path; list a function that depends on its arguments alone in cache_functions"},
	unfollowable: {"unfollowable", "the cache cannot tell which tables it reads",
		"let this user read the definition, avoid dynamic SQL, or list a function that depends on its arguments alone in cache_functions"},
	noCatalog: {"no_catalog", "the database's catalog or the session's settings could not be read",
		"see the errors in Stats.Watches; it is tried again by itself"},
	unwatched: {"unwatched_table", "no watch covers a table that it reads",
		"install triggers on the table, or add it to cache_etl_tables; the watches' own tables are never cached"},
	excluded: {"excluded_table", "the settings exclude a table that it reads",
		"change cache_tables or cache_skip_tables"},
	healthCheck: {"health_check", "it reads no table, so it is taken for a health check",
		"none is needed: a health check must reach the database"},
	oddArgument: {"argument_type", "an argument has a type that cannot be made part of a key, or the arguments exceed 256 KiB",
		"pass a plain value, implement driver.Valuer, or pass less"},
	unboundPlaceholder: {"unbound_placeholder", "no argument fills one of its placeholders",
		"pass each value as an argument, not through the context"},
	churning: {"backoff", "others write so often that its results died unused, so it is paused for a second",
		"use cache_watch=triggers to tell tables apart, or set cache_max_staleness"},
	tooLarge: {"too_large", "its result is larger than cache_max_result",
		"raise cache_max_result and cache_size, or select less"},
	tooLong: {"too_long", "its text is longer than both 64 KiB and a 256th of cache_size",
		"shorten its lists, or raise cache_size"},
	oddResult: {"result_type", "its result has a Go type that cannot be stored exactly",
		"cast the column to a plain type"},
	unfinished: {"unfinished", "its rows were closed before their end",
		"read every row, or add a LIMIT"},
}

var refusals = [...]reason{
	catalog.None:              none,
	catalog.NotARead:          notARead,
	catalog.SeveralStatements: severalStatements,
	catalog.Clock:             readsClock,
	catalog.Unstable:          unstable,
	catalog.Locks:             locks,
	catalog.Unwatchable:       unwatchable,
	catalog.UnknownName:       unknownName,
	catalog.Unfollowable:      unfollowable,
}
