package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/freshsql/freshsql/admin"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
	_ "github.com/freshsql/freshsql/redis"
)

// An application of real size has so many tables, and five statements for every two.
const tables = 200

// A site is one server of an application, with its page.
type site struct {
	*rig.Rig
	url string
	// down makes the server hang up on each request.
	down atomic.Bool
}

func openSite(t *testing.T, target testdb.Target, params string) *site {
	s := &site{Rig: rig.Open(t, target, params, nil)}
	page := admin.Handler(s.Cache)
	mux := http.NewServeMux()
	mux.Handle("/ops/cache/", http.StripPrefix("/ops/cache", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		page.ServeHTTP(w, r)
	})))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url = server.URL + "/ops/cache"
	return s
}

func tableName(i int) string { return fmt.Sprintf("t%03d", i) }

func purgeButton(i int) string { return fmt.Sprintf(`#tables button[value$=".%s"]`, tableName(i)) }

// createTables makes one more than the application uses at first, t000.
func createTables(t *testing.T, target testdb.Target) {
	var script strings.Builder
	for i := range tables + 1 {
		fmt.Fprintf(&script, "create table %s (id int, tenant int, v int); insert into %[1]s values (1, 7, 0), (2, 8, 0);", tableName(i))
	}
	testdb.Exec(t, target.Open(t), script.String())
}

func (s *site) read(query string) {
	s.T.Helper()
	rig.ReadAll(s.T.Context(), s.T, s.App, query)
}

func ofTenant(i int) string { return "select v from " + tableName(i) + " where tenant = 7" }

func (s *site) write(i int) { s.Exec(s.App, "update "+tableName(i)+" set v = v + 1 where id = 2") }

// work writes to 200 tables and runs 500 statements, of which 100 are never cached.
func (s *site) work() {
	s.read(ofTenant(1))
	for i := 1; i <= tables; i++ {
		s.write(i)
		for range 2 {
			s.read(ofTenant(i))
			s.read("select count(*) from " + tableName(i))
		}
		if i%2 == 0 {
			s.read("select random() from " + tableName(i))
		}
	}
}

// requireDropped reads some tables, and requires a miss of just the wanted ones.
func (s *site) requireDropped(of []int, want ...int) {
	s.T.Helper()
	var got []int
	for _, i := range of {
		if !s.Fresh(ofTenant(i)) {
			got = append(got, i)
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.T.Fatalf("tables %v missed, want %v", got, want)
	}
}
