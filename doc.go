// Package freshsql is a database/sql driver that wraps another driver and caches
// query results. An application changes its sql.Open line and nothing else:
//
//	import (
//		_ "github.com/freshsql/freshsql"
//		_ "github.com/lib/pq"
//	)
//
//	db, err := sql.Open("freshsql", "postgres://app@db/shop?cache_size=256MiB")
//
// The DSN is the real driver's, plus the cache_* parameters that [Config] lists.
// [NewConnector] wraps a connector instead, and [From] returns a pool's [Cache].
//
// # The promise
//
// A hit is what the wrapped driver could have returned: values, Go types and
// column metadata. A write through the same *sql.DB shows in every read that
// starts after the write returns. A write from anywhere else shows as soon as a
// watch reports it, which by default is at once. No connection gets a result that
// its own role or settings would not have given. In doubt, the database answers.
// docs/guarantees.md has the limits.
package freshsql
