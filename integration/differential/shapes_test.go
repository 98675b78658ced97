package differential

import (
	"fmt"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

// TestShapes sends reads and writes of every form to tables with triggers, generated
// columns, cascades, partitions and views.
func TestShapes(t *testing.T) {
	eachCase(t, 2, func(tr *trial) {
		s := newSchema(tr)
		watch := s.form("self", "self", "self", "self", "self", "ps|database", "ps|database", "triggers")
		if watch == "self" && s.target.Engine == "postgres" && s.oneIn(3) {
			s.restrict()
		}
		s.open(watch)
		if watch == "triggers" {
			s.check(s.cache.InstallTriggers(tr.t.Context(), "a", "b"))
		}
		reads := make([]read, 12)
		for step := range 60 {
			if step%12 == 0 {
				s.refill()
				s.compareAll(reads[:min(step, len(reads))], change{})
			}
			s.renew(reads, s.newRead)
			s.compareAll(reads, s.step(reads))
		}
	})
}

// refill gives each table the ids 1 to 4, so that there is room for more.
func (s *schema) refill() {
	s.write(s.app, statement{text: "delete from b"})
	s.write(s.app, statement{text: "delete from a"})
	for _, into := range []string{"a (id, m, n, x, k)", "b (id, m, n, y, k)"} {
		for id := 1; id <= 4; id++ {
			insert := fmt.Sprintf("insert into %s values (%d, %d, %d, %[2]d, ", into, id, 1+s.IntN(id), 1+s.IntN(3))
			if !s.write(s.app, s.finish(insert+s.spell(pick(s.dice, s.keys...))+")")) {
				s.write(s.app, statement{text: insert + "null)"})
			}
		}
	}
}

// step writes until something has changed, or gives up. It returns one of the changes.
func (s *schema) step(reads []read) change {
	if s.oneIn(10) {
		s.transaction(reads)
		return change{}
	}
	for range 4 {
		// An outside write must show, whatever the pool does before and after it.
		if s.watch != "self" && s.oneIn(8) {
			w, _ := s.newWrite()
			s.write(s.bare, w)
		}
		if w, made := s.newWrite(); s.write(pick[handle](s.dice, s.app, s.writer), w) && !s.oneIn(8) {
			return made
		}
	}
	return change{}
}

func (s *schema) transaction(reads []read) {
	var db handle = s.writer
	ending := pick(s.dice, "commit", "commit", "rollback")
	end := func() { s.write(db, statement{text: ending}) }
	if s.oneIn(2) {
		tx, err := s.writer.BeginTx(s.t.Context(), nil)
		s.check(err)
		db, end = tx, func() {
			err := map[string]func() error{"commit": tx.Commit, "rollback": tx.Rollback}[ending]()
			s.recent = append(s.recent, fmt.Sprintf("tx: %s (error: %v)", ending, err))
		}
	} else {
		testdb.Exec(s.t, db, "begin")
	}
	defer end()
	s.recent = append(s.recent, "writer: begin")
	for range 1 + s.IntN(3) {
		saved := s.oneIn(2)
		if saved {
			s.write(db, statement{text: "savepoint s"})
		}
		w, _ := s.newWrite()
		if w.text == "truncate b" { // the pool's reads would wait for its lock
			continue
		}
		if changed := s.write(db, w); saved {
			s.write(db, statement{text: map[bool]string{true: "release savepoint s", false: "rollback to savepoint s"}[changed && s.oneIn(2)]})
		}
		for _, r := range some(s.dice, 3, reads) {
			s.compare(r, db, db)
			s.compare(r, s.app, s.bare)
		}
	}
}
