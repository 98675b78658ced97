// Command tenants runs a small multi-tenant web service on two servers, each with a cache
// of its own. Row-level security keeps the tenants apart, and triggers tell each cache of
// the other's writes. It needs the URL of an empty PostgreSQL database, in which it leaves
// its tables, and a user who may create a role:
//
//	go run ./examples/tenants 'postgres://postgres@localhost/scratch?sslmode=disable'
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/freshsql/freshsql"
)

const role = "freshsql_example_tenant"

const schema = `
create table site_text (name text primary key, value text not null);
insert into site_text values ('title', 'Notes'), ('footer', 'Kept fresh');
create table note (
	id int generated always as identity primary key,
	tenant text not null default current_setting('app.tenant'),
	body text not null);
create index on note (tenant);
alter table note enable row level security;
create policy own on note using (tenant = current_setting('app.tenant'));
do $$ begin create role ` + role + `; exception when duplicate_object then end $$;
grant ` + role + ` to current_user;
grant select, insert on note to ` + role

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: tenants POSTGRES_URL")
	}
	if err := run(context.Background(), os.Stdout, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, url string) error {
	if !strings.Contains(url, "?") {
		url += "?"
	}
	var caches [2]*freshsql.Cache
	var servers [2]*httptest.Server
	for i := range servers {
		db, err := sql.Open("freshsql", url+"&cache_driver=pgx&cache_watch=triggers")
		if err != nil {
			return err
		}
		defer db.Close()
		if caches[i], err = freshsql.From(db); err != nil {
			return err
		}
		if i == 0 {
			if _, err := db.ExecContext(ctx, schema); err != nil {
				return err
			}
			if err := caches[i].InstallTriggers(ctx, "site_text", "note"); err != nil {
				return err
			}
		}
		servers[i] = httptest.NewServer(service{db}.handler())
		defer servers[i].Close()
	}

	// Each tenant writes on one server, and reads on the other at once.
	for i, note := range []string{"acme?body=anvils", "globex?body=lasers", "acme?body=rockets"} {
		if _, err := call(ctx, http.MethodPost, servers[i%2].URL+"/"+note); err != nil {
			return err
		}
		reader := 1 - i%2
		for _, tenant := range []string{"acme", "globex", "acme", "globex"} {
			before := caches[reader].Stats().Hits
			body, err := call(ctx, http.MethodGet, servers[reader].URL+"/"+tenant)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintf(out, "server %d, %s, %d of 3 hit: %s", reader+1, tenant, caches[reader].Stats().Hits-before, body); err != nil {
				return err
			}
		}
	}
	return nil
}

func call(ctx context.Context, method, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return string(body), errors.Join(err, response.Body.Close())
}
