package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func requireTour(t *testing.T, dsn string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), &out, options{dsn: dsn, sales: 500}); err != nil {
		t.Fatal(err)
	}
	found := regexp.MustCompile(`(?s)Last 90 days.*Europe +(\d+) .*Europe +(\d+) .*\n(\d+) hits`).FindStringSubmatch(out.String())
	if found == nil {
		t.Fatal(out.String())
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(found[i]) // the pattern allows only digits
		return n
	}
	if number(2)-number(1) != 5000 || number(3) < 90 {
		t.Error(out.String())
	}
}

func TestOnSQLite(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	requireTour(t, "")
	if left, err := os.ReadDir(dir); err != nil || len(left) != 0 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestOnPostgresSparesUsersTables(t *testing.T) {
	target := testdb.Postgres(t)
	db := target.Open(t)
	testdb.Exec(t, db, "create table sale (id int)", "insert into sale values (7)")
	host, port, _ := strings.Cut(target.Server.Addr, ":")
	requireTour(t, target.DSN+"&search_path=public")
	requireTour(t, "user=postgres sslmode=disable search_path=public host="+host+" port="+port+" dbname="+target.Database)
	var sum, tables, schemas int
	err := db.QueryRow(`select sum(id), (select count(*) from pg_stat_user_tables),
		(select count(*) from pg_namespace where nspname like 'dashboard%') from sale`).Scan(&sum, &tables, &schemas)
	if err != nil || sum != 7 || tables != 1 || schemas != 0 {
		t.Errorf("sum %d, %d tables, %d schemas, %v", sum, tables, schemas, err)
	}
}

func TestBadOptions(t *testing.T) {
	for want, o := range map[string]options{
		"-sales": {sales: 0},
		"-port":  {sales: 1, port: 8080},
		"-dsn":   {sales: 1, dsn: "postgres://app:hunter2@localhost:port/shop"},
	} {
		err := run(t.Context(), &strings.Builder{}, o)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestServeShowsTraffic(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, out := io.Pipe()
	done := make(chan error, 1)
	go func() {
		done <- run(ctx, out, options{sales: 500, serve: true})
		out.Close()
	}()
	var address string
	for lines := bufio.NewScanner(printed); address == "" && lines.Scan(); {
		address = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(lines.Text())
	}
	if address == "" {
		t.Fatal(<-done)
	}
	for stats := (struct{ Hits int }{}); stats.Hits == 0; time.Sleep(20 * time.Millisecond) {
		response, err := http.Get(address + "?format=json")
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(json.NewDecoder(response.Body).Decode(&stats), response.Body.Close()); err != nil {
			t.Fatal(err)
		}
	}
	interrupt()
	if err := <-done; err != nil {
		t.Error(err)
	}
}
