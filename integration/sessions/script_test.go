package sessions

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// TestScripts plays each script of testdata on the bare driver, then through
// the cache by default and under self, and requires the same outcomes.
//
// A script opens with "== name | engines", and perhaps "| watch" for one alone. A
// step is a connection, a verb and SQL. Connections a and b are the pool's, and o is
// outside it. The verbs:
//
//	:  execute          !  fail            .  read once       ?  read three times
//	=  end in a hit     +  hit at once     -  never hit       *  read a prepared statement
//	>  "write => read": the read hits, and then the write changes its result
//
// The step "later" stands for the time after which the schema is checked again.
func TestScripts(t *testing.T) {
	scripts := loadScripts(t)
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		if target.Engine == "postgres" {
			testdb.Exec(t, target.Open(t), "drop role if exists alice, bob", "create role alice", "create role bob")
		}
		for _, s := range scripts {
			// pgx differs from lib/pq in its sessions, not in what a schema means.
			meant := slices.Contains(s.engines, target.Engine) || slices.Contains(s.engines, target.Name) ||
				slices.Contains(s.engines, "mariadb") && target.Engine == "mysql" && testdb.IsMariaDB()
			if meant && (target.Name != "pgx" || s.file != "schemas.txt") {
				t.Run(s.name, func(t *testing.T) { s.compare(t, target) })
			}
		}
	})
}

type script struct {
	file, name string
	engines    []string
	watches    []string
	steps      []string
}

func loadScripts(t *testing.T) (scripts []script) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range strings.Split("\n"+string(text), "\n== ")[1:] {
			lines := strings.Split(strings.TrimSpace(block), "\n")
			head := strings.Split(lines[0], " | ")
			scripts = append(scripts, script{filepath.Base(file), head[0], strings.Fields(head[1]), head[2:], lines[1:]})
		}
	}
	return scripts
}

func (s script) compare(t *testing.T, target testdb.Target) {
	modes := []string{"cache_watch=self", "cache_watch=database"}
	switch {
	case target.Engine == "mysql":
		modes = modes[:1]
		target.DSN += "&multiStatements=true"
	case len(s.watches) > 0:
		modes = []string{"cache_watch=" + s.watches[0]}
	case target.Name == "pgx":
		modes = modes[1:]
	case target.Name == "pq" && s.file != "schemas.txt": // pgx takes the other
		modes = modes[:1]
	}
	var want []string
	if !t.Run("bare", func(t *testing.T) { want = s.play(t, target, "", nil) }) {
		return
	}
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) { s.play(t, target, mode, want) })
	}
}

// emptied is quicker than a new database.
func emptied(t *testing.T, target testdb.Target) testdb.Target {
	switch target.Engine {
	case "postgres":
		testdb.Exec(t, target.Open(t), "drop schema if exists public, other cascade; create schema public; grant all on schema public to public")
	case "mysql":
		testdb.Exec(t, target.Open(t), fmt.Sprintf("drop database if exists other; drop database %s; create database %[1]s", target.Database))
	default:
		return testdb.SQLite(t)
	}
	return target
}

type scriptPlayer struct {
	*rig.Rig
	cached    bool
	step      string
	want, got []string
	prepared  map[string]*sql.Stmt
}

func (s script) play(t *testing.T, target testdb.Target, params string, want []string) []string {
	p := &scriptPlayer{Rig: rig.New(t, emptied(t, target), params), cached: params != "", want: want, prepared: map[string]*sql.Stmt{}}
	pool := p.Out
	if p.cached {
		pool = p.App
	}
	names := strings.NewReplacer("$DB", target.Database, "$ISOLATION", testdb.MariaDBOr("tx_isolation", "transaction_isolation"))
	conns := map[byte]*sql.Conn{}
	for _, p.step = range s.steps {
		if p.step == "later" {
			rig.Skip(5 * time.Second)
			continue
		}
		who := p.step[0]
		if conns[who] == nil && who == 'o' {
			conns[who] = p.Pin(p.Out)
		} else if conns[who] == nil {
			conns[who] = p.Pin(pool)
		}
		p.do(conns[who], p.step[1], names.Replace(p.step[3:]))
	}
	return p.got
}

func (p *scriptPlayer) do(c *sql.Conn, verb byte, text string) {
	switch verb {
	case ':':
		p.Exec(c, text)
	case '!':
		p.require(p.attempt(c, text) != nil, "no error")
	case '.':
		p.reads(c, text, 1)
	case '?':
		p.reads(c, text, 3)
	case '=':
		p.require(p.reads(c, text, 3) > 0 || !p.cached, "no hit")
	case '+':
		p.require(p.reads(c, text, 1) > 0 || !p.cached, "no hit")
	case '-':
		p.require(p.reads(c, text, 3) == 0, "a hit")
	case '*':
		p.readPrepared(c, text)
	case '>':
		write, read, _ := strings.Cut(text, " => ")
		p.do(c, '=', read)
		p.Exec(c, write)
		p.reads(c, read, 1)
		p.require(p.got[len(p.got)-1] != p.got[len(p.got)-2], "the write changed nothing")
	default:
		p.require(false, "unknown verb")
	}
}

func (p *scriptPlayer) attempt(c *sql.Conn, text string) (err error) {
	if strings.HasPrefix(text, "select") {
		_, err = testdb.Render(c.QueryContext(p.T.Context(), text))
	} else {
		_, err = c.ExecContext(p.T.Context(), text)
	}
	return err
}

func (p *scriptPlayer) reads(c *sql.Conn, text string, times int) (hits int) {
	for range times {
		result, hit := p.Read(c, text)
		if p.note(result); hit {
			hits++
		}
	}
	return hits
}

func (p *scriptPlayer) readPrepared(c *sql.Conn, text string) {
	if p.prepared[p.step] == nil {
		stmt, err := c.PrepareContext(p.T.Context(), text)
		p.Check(err)
		p.T.Cleanup(func() { _ = stmt.Close() })
		p.prepared[p.step] = stmt
	}
	for range 3 {
		result, err := testdb.Render(p.prepared[p.step].QueryContext(p.T.Context()))
		p.Check(err)
		p.note(result)
	}
}

func (p *scriptPlayer) note(result string) {
	if i := len(p.got); p.cached {
		p.require(result == p.want[i], fmt.Sprintf("got\n%swant\n%s", result, p.want[i]))
	}
	p.got = append(p.got, result)
}

func (p *scriptPlayer) require(ok bool, problem string) {
	if !ok {
		stats := p.Cache.Stats()
		p.T.Fatalf("%s: %s\nmisses %v, bypasses %v\n%s", p.step, problem, stats.MissesByReason, stats.BypassesByReason, p.Log)
	}
}
