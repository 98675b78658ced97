package admin

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// A site is a database with the tables a and b, and its page.
type site struct {
	*testing.T
	db      *sql.DB
	cache   *freshsql.Cache
	handler http.Handler
}

func newSite(t *testing.T, target testdb.Target, params string) *site {
	t.Helper()
	testdb.Exec(t, target.Open(t), "create table a (v text)", "create table b (v text)")
	db, err := sql.Open("freshsql", target.With(params))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	cache, err := freshsql.From(db)
	if err != nil {
		t.Fatal(err)
	}
	return &site{t, db, cache, Handler(cache)}
}

// hits runs a query, and reports whether the cache answered.
func (s *site) hits(query string, args ...any) bool {
	s.Helper()
	before := s.cache.Stats().Hits
	if _, err := testdb.Render(s.db.Query(query, args...)); err != nil {
		s.Fatal(err)
	}
	return s.cache.Stats().Hits > before
}

// dropped returns which of the tables miss, and leaves both cached.
func (s *site) dropped() (tables string) {
	for _, table := range []string{"a", "b"} {
		if !s.hits("select v from " + table) {
			tables += table
		}
	}
	return tables
}

// send takes a request line such as "POST /", and headers such as "Accept: text/html".
func (s *site) send(line, body string, headers ...string) (int, string) {
	method, path, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	s.handler.ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func TestPurges(t *testing.T) {
	const multipart = "--x\r\nContent-Disposition: form-data; name=\"table\"\r\n\r\nb\r\n--x--\r\n"
	cases := []struct {
		line, body, header string
		status             int
		dropped, says      string
	}{
		{"POST /", "table=a", "", 200, "a", `{"purged":{"tables":["a"]}}`},
		{"POST /", "table=+%22a%22+&table=B\n", "", 200, "ab", ""},
		{"POST /", "tables=a, b", "", 200, "ab", ""},
		{"POST /", "all=TRUE", "", 200, "ab", `{"purged":{"all":true}}`},
		{"POST /", `{"tables": ["b"]}`, "", 200, "b", ""},
		{"POST /", "\ufeff {\"table\": \"a\"}\r\n", "Content-Type: application/json", 200, "a", ""},
		{"POST /", `{"all": true}`, "", 200, "ab", ""},
		{"POST /", multipart, "Content-Type: multipart/form-data; boundary=x", 200, "b", ""},
		{"POST /?table=b", "", "", 200, "b", ""},
		{"POST /?all=true", "table=a", "", 200, "a", ""},
		{"POST /", "table=a", "Accept: text/html", 200, "a", "Purged a."},
		{"POST /", "table=a", "Sec-Fetch-Site: same-origin", 200, "a", ""},
		{"POST /", "table=nope", "", 404, "", `nope\" does not exist`},
		{"POST /", "table=nope,a,%22open", "", 404, "a", "unclosed quote"},
		{"POST /", "table=a,nope", "", 404, "a", `{"purged":{"tables":["a"]},"unknown":["nope"],"error":"freshsql: table \"nope\" does not exist; purged only a"}`},
		{"POST /", "table=a,+", "", 200, "a", ""},
		{"POST /", "table=%3Cb%3E", "Accept: text/html", 404, "", "&lt;b&gt;"},
		{"POST /", "", "", 400, "", "names no table"},
		{"POST /", "{}", "", 400, "", "names no table"},
		{"POST /", `{"tables": [], "table": null}`, "", 400, "", "names no table"},
		{"POST /", "all=false", "", 400, "", "names no table"},
		{"POST /", "all=", "", 400, "", "names no table"},
		{"POST /", "table=", "", 400, "", "empty"},
		{"POST /", "all=true&table=", "", 400, "", "both"},
		{"POST /", "all=perhaps", "", 400, "", "perhaps"},
		{"POST /", "table=%zz", "", 400, "", "escape"},
		{"POST /", `{"tabel": "a"}`, "", 400, "", "tabel"},
		{"POST /", `{"all": true} {}`, "", 400, "", "follows"},
		{"POST /", "table=" + strings.Repeat("a", maxBody), "", 413, "", "1 MiB"},
		{"POST /", "all=true", "Sec-Fetch-Site: cross-site", 403, "", "cross-origin"},
		{"POST /", "all=true", "Origin: http://other.example", 403, "", "cross-origin"},
		{"GET /?all=true&table=a", "all=true", "", 200, "", ""},
		{"DELETE /", "all=true", "", 405, "", "POST"},
	}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		s := newSite(t, target, "cache_watch=self")
		s.dropped()
		for _, c := range cases {
			status, body := s.send(c.line, c.body, c.header)
			if dropped := s.dropped(); status != c.status || dropped != c.dropped || !strings.Contains(body, c.says) {
				t.Errorf("%s %.40q %s: status %d, dropped %q, body %.300s", c.line, c.body, c.header, status, dropped, body)
			}
		}
	}, "sqlite", "pq")
}

func TestPurgeThatOthersDoNotHearOf(t *testing.T) {
	s := newSite(t, testdb.SQLite(t), "cache_watch=events") // the event table is missing
	for _, form := range []string{"all=true", "table=a", "table=nope,a"} {
		if status, body := s.send("POST /", form); status != 502 || !strings.Contains(body, "not told") {
			t.Errorf("%s: %d %s", form, status, body)
		}
	}
	s.dropped()
	if _, body := s.send("GET /", ""); !strings.Contains(body, ">failing<") {
		t.Error("the page does not show the failing watch")
	}
}

func TestPurgeAfterALoginReadTheForm(t *testing.T) {
	s := newSite(t, testdb.SQLite(t), "")
	s.dropped()
	inner := s.handler
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("token") == "t" {
			inner.ServeHTTP(w, r)
		}
	})
	if status, body := s.send("POST /", "token=t&table=b"); s.dropped() != "b" {
		t.Error(status, body)
	}
}

func TestButtonsPurgeOddNames(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		s := newSite(t, target, "cache_watch=self")
		names := []string{`"x.a"`, `"a,b"`, `"Say ""hi"""`, `"it's"`, `"[a]"`, `"<i>"`, `"Up "`}
		if target.Engine == "postgres" {
			testdb.Exec(t, s.db, `create schema "my.app"`, `create schema my`, `create schema "A ""b"""`)
			names = append(names, `"my.app".t`, `my."app.t"`, `"my.app"."x.y"`, `"A ""b""".t`)
		}
		for _, name := range names {
			testdb.Exec(t, s.db, "create table "+name+" (v text)")
		}
		for _, name := range names {
			s.hits("select v from " + name)
			testdb.Exec(t, s.db, "insert into "+name+" values ('v')")
			s.hits("select v from " + name)
		}
		s.dropped()
		_, body := s.send("GET /", "")
		for _, button := range regexp.MustCompile(`<button name="listed" value="([^"]*)"`).FindAllStringSubmatch(body, -1) {
			if status, body := s.send("POST /", "listed="+url.QueryEscape(html.UnescapeString(button[1]))); status != 200 {
				t.Error(button[1], status, body)
			}
		}
		for _, name := range names {
			if s.hits("select v from " + name) {
				t.Error("no button purged", name)
			}
		}
		if dropped := s.dropped(); dropped != "" {
			t.Error("also purged", dropped)
		}
	}, "sqlite", "pq")
}

func TestAnyMount(t *testing.T) {
	s := newSite(t, testdb.SQLite(t), "")
	mux := http.NewServeMux()
	mux.Handle("/exact", s.handler)
	mux.Handle("/tree/", s.handler)
	mux.Handle("/bare", http.StripPrefix("/bare", s.handler))
	mux.Handle("/cut/", http.StripPrefix("/cut/", s.handler))
	server := httptest.NewServer(mux)
	defer server.Close()
	read := func(response *http.Response, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return fmt.Sprint(response.Header.Get("Content-Security-Policy"), string(body), err)
	}
	for _, path := range []string{"/exact", "/tree", "/tree/", "/bare", "/cut", "/cut/"} {
		s.dropped()
		if got := read(http.Get(server.URL + path)); !strings.HasPrefix(got, "default-src 'none'") || !strings.Contains(got, "<h1>") {
			t.Errorf("%s: %.300s", path, got)
		}
		if got := read(http.PostForm(server.URL+path, url.Values{"table": {"a"}})); s.dropped() != "a" {
			t.Errorf("%s: %.300s", path, got)
		}
	}
}

func TestReport(t *testing.T) {
	s := newSite(t, testdb.SQLite(t), "")
	if _, body := s.send("GET /?format=json", ""); strings.Contains(body, "null") {
		t.Error(body)
	}
	if _, body := s.send("GET /", ""); strings.Count(body, `class="empty"`) != 5 || strings.Contains(body, "NaN") {
		t.Error(body)
	}
	for range 3 {
		s.hits("select v from a /* secret */ where v in ('secret', ?)", "secret")
	}
	s.hits("select current_timestamp from a")

	_, asJSON := s.send("GET /", "", "Accept: application/json")
	var got report
	if err := json.Unmarshal([]byte(asJSON), &got); err != nil {
		t.Fatal(err)
	}
	if total := sum(got.History); got.Hits != 2 || total != (counts{Hits: 2, Misses: 1, Bypasses: 1}) || len(got.Reasons) != 2 {
		t.Error(asJSON)
	}
	_, asHTML := s.send("GET /", "")
	for _, body := range []string{asJSON, asHTML} {
		if strings.Contains(body, "secret") || !strings.Contains(body, "select v from a where v in (?, ...)") || !strings.Contains(body, "cut the time") {
			t.Error(body)
		}
	}
	if !strings.Contains(asHTML, "<strong>50%</strong>") {
		t.Error(asHTML)
	}
}

func FuzzPurgeRequest(f *testing.F) {
	for _, body := range []string{"table=a,%22b,c%22", "all=1", `{"tables": ["a"], "table": "b"}`, `{"all": true}`} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		o, err := readPurgeRequest(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
		spelled := strings.Contains(strings.ToLower(body), "all") || strings.ContainsAny(body, `%\`)
		if err == nil && (o.All == (len(o.Tables) > 0) || o.All && !spelled) {
			t.Errorf("%q gave %+v", body, o)
		}
	})
}

func TestPageShowsSharedHits(t *testing.T) {
	w := httptest.NewRecorder()
	writePage(w, http.StatusOK, report{Stats: freshsql.Stats{Hits: 9, SharedHits: 7}}, view{}, purgeResponse{})
	if !strings.Contains(w.Body.String(), "of 9 queries, 7 from Redis") {
		t.Error(w.Body)
	}
}
