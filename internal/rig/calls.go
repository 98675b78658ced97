package rig

import (
	"context"
	"database/sql"
	"runtime"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

// Bound spells a statement's one placeholder for the rig's database.
func (r *Rig) Bound(statement string) string {
	if r.Target.Engine == "postgres" {
		return strings.Replace(statement, "?", "$1", 1)
	}
	return statement
}

// Preparing sends each query as a prepared statement, which closes with ctx.
type Preparing struct{ DB *sql.DB }

// QueryContext prepares the query and runs it.
func (p Preparing) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	stmt, err := p.DB.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = stmt.Close() })
	return stmt.QueryContext(ctx, args...)
}

// ExecLater starts a statement on the cached pool.
func (r *Rig) ExecLater(statement string) (wait func()) {
	return r.Background(func() error {
		_, err := r.App.Exec(statement)
		return err
	})
}

// ReadLater starts a query on the cached pool.
func (r *Rig) ReadLater(query string) (wait func()) {
	return r.Background(func() error {
		_, err := testdb.Render(r.App.Query(query))
		return err
	})
}

// ErrorOf drops the value of a call that returns a value and an error.
func ErrorOf[T any](_ T, err error) error { return err }

// HeapInUse returns the bytes of live heap.
func HeapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties sync.Pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// ReadAll reads a query to its end, and keeps nothing.
func ReadAll(ctx context.Context, tb testing.TB, db Querier, query string, args ...any) {
	tb.Helper()
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		tb.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
	}
	if err := rows.Err(); err != nil {
		tb.Fatal(err)
	}
}
