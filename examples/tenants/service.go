package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"log"
	"net/http"

	"github.com/freshsql/freshsql"
)

// perRequest lets the reads of a request share one check. They still see every write from
// before it began, so users see their own writes whichever server they reach.
func perRequest(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(freshsql.Request(r.Context())))
	})
}

// A service is one server. The path names the tenant, where a real one would take it
// from the user's login.
type service struct{ db *sql.DB }

func (s service) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{tenant}", s.show)
	mux.HandleFunc("POST /{tenant}", s.add)
	return perRequest(mux)
}

type page struct {
	Title, Footer string
	Notes         string
}

func (s service) show(w http.ResponseWriter, r *http.Request) {
	var p page
	ctx := r.Context()
	// These two share the request's check.
	const text = "select value from site_text where name = $1"
	err := s.db.QueryRowContext(ctx, text, "title").Scan(&p.Title)
	if err == nil {
		err = s.db.QueryRowContext(ctx, text, "footer").Scan(&p.Footer)
	}
	if err == nil {
		err = s.asTenant(ctx, r.PathValue("tenant"), func(tx *sql.Tx) error {
			// The query names no tenant. The policy does, and so its setting joins the key.
			return tx.QueryRowContext(ctx, "select coalesce(string_agg(body, ', ' order by id), '') from note").Scan(&p.Notes)
		})
	}
	if err == nil {
		err = json.NewEncoder(w).Encode(p)
	}
	report(w, err)
}

func (s service) add(w http.ResponseWriter, r *http.Request) {
	report(w, s.asTenant(r.Context(), r.PathValue("tenant"), func(tx *sql.Tx) error {
		_, err := tx.ExecContext(r.Context(), "insert into note (body) values ($1)", r.FormValue("body"))
		return err
	}))
}

// asTenant runs f in a transaction that row security confines to one tenant.
func (s service) asTenant(ctx context.Context, tenant string, f func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it does nothing after a commit
	if _, err := tx.ExecContext(ctx, "select set_config('app.tenant', $1, true), set_config('role', $2, true)", tenant, role); err != nil {
		return err
	}
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func report(w http.ResponseWriter, err error) {
	if err != nil {
		log.Print(err)
		http.Error(w, "the database has failed", http.StatusInternalServerError)
	}
}
