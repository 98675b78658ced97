package bench

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

// A page is one kind of read. If it has an update, that adds one to the second
// column of the page's rows, which so tells how many writes a result has seen.
type page struct {
	table, query, update string
	// reads and writes are its shares of each, in percent.
	reads, writes int
	// keys, if not 0, is all that there are.
	keys int
}

var shop = []page{
	{table: "film", reads: 60, writes: 10,
		query: `select f.film_id, f.length, f.title, coalesce(a.last_name, ''), f.rental_rate::float8, f.last_update
			from film f left join film_actor fa using (film_id) left join actor a using (actor_id) where f.film_id = $1 order by 4`,
		update: "update film set length = length + 1 where film_id = $1"},
	{table: "customer", reads: 38, writes: 90,
		query: `select c.customer_id, c.active, c.last_name, f.title, f.rental_rate::float8, r.rental_date
			from customer c join rental r using (customer_id) join inventory i using (inventory_id) join film f using (film_id)
			where c.customer_id = $1 order by r.rental_date desc limit 10`,
		update: "update customer set active = active + 1 where customer_id = $1"},
	{table: "category", reads: 2, keys: 16,
		query: `select i.store_id, count(*), c.name, 'rentals', avg(r.customer_id)::float8, c.last_update
			from category c join film_category fc using (category_id) join inventory i using (film_id) join rental r using (inventory_id)
			where c.category_id = $1 group by 1, c.category_id order by 1`},
}

// A workload has a percentage of writes, which go through the contender or around it.
type workload struct {
	writes  int
	outside bool
}

func (w workload) String() string {
	switch {
	case w.writes == 0:
		return "No writes"
	case w.outside:
		return fmt.Sprintf("%d%% outside writes", w.writes)
	}
	return fmt.Sprintf("%d%% own writes", w.writes)
}

// An application is one contender on a database of its own.
type application struct {
	*contender
	outside store
	pages   []page
	// subjects has the keys of each page.
	subjects     [][]subject
	reads, stale atomic.Int64
	hitsBefore   int64
	// baseline, unless it is nil, is what it is compared with.
	baseline *application
	// mayLag is set if it is allowed stale reads, and warmings is how many servers reset must reach.
	mayLag   bool
	warmings int
}

type subject struct {
	read, write, writeOutside request
	// written counts the writes that have returned.
	written atomic.Int64
}

// newApplication takes, in signal, what an outside writer adds to tell the watch about a table.
func newApplication(c *contender, outside store, pages []page, keys int, signal func(table string) string) *application {
	a := &application{contender: c, outside: outside, pages: pages}
	for _, p := range pages {
		subjects := make([]subject, keys)
		if p.keys > 0 {
			subjects = subjects[:min(keys, p.keys)]
		}
		signalling := p.update
		if signal != nil {
			signalling = "with written as (" + p.update + ") " + signal(p.table)
		}
		for i := range subjects {
			s, key, args := &subjects[i], fmt.Sprint(p.table, ":", i+1), []any{i + 1}
			s.read, s.write, s.writeOutside = request{key, p.query, args}, request{key, p.update, args}, request{key, signalling, args}
		}
		a.subjects = append(a.subjects, subjects)
	}
	return a
}

// visit counts a result as stale if it lacks a write that returned before the read began.
func (a *application) visit(s *subject, buffer []record) error {
	written := s.written.Load()
	rows, err := a.read(s.read, buffer)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return fmt.Errorf("no rows for %s", s.read.key)
	}
	if a.reads.Add(1); rows[0].qty < written {
		a.stale.Add(1)
	}
	return nil
}

func (a *application) change(s *subject, outside bool) error {
	through, q := a.store, s.write
	if outside {
		through, q = a.outside, s.writeOutside
	}
	err := through.write(q)
	s.written.Add(1)
	return err
}

// reset leaves the cache with a current result for every key.
func (a *application) reset() error {
	if a.forget != nil {
		if err := a.forget(); err != nil {
			return err
		}
	}
	a.stale.Store(0)
	for _, subjects := range a.subjects {
		for i := range subjects {
			for range max(a.warmings, 1) {
				if err := a.visit(&subjects[i], nil); err != nil {
					return err
				}
			}
		}
	}
	if a.stale.Load() > 0 {
		return fmt.Errorf("%s kept old results", a.name)
	}
	return nil
}

// caller makes the same choices for every contender. Reads favour some keys, and writes do not.
func (a *application) caller(w workload, seed int) func() error {
	random, buffer := rand.New(rand.NewPCG(uint64(seed), 0)), make([]record, 0, 32)
	zipf := rand.NewZipf(random, 1.1, 1, uint64(len(a.subjects[0])-1))
	return func() error {
		if random.IntN(100) < w.writes {
			subjects := a.pick(random.IntN(100), func(p page) int { return p.writes })
			return a.change(&subjects[random.IntN(len(subjects))], w.outside)
		}
		subjects := a.pick(random.IntN(100), func(p page) int { return p.reads })
		return a.visit(&subjects[int(zipf.Uint64())%len(subjects)], buffer)
	}
}

func (a *application) pick(percentile int, share func(page) int) []subject {
	i := 0
	for ; percentile >= share(a.pages[i]); i++ {
		percentile -= share(a.pages[i])
	}
	return a.subjects[i]
}

func TestStaleReadsAreDetected(t *testing.T) {
	r := &run{T: t, db: testdb.PGX(t)}
	testdb.Exec(t, r.db.Open(t), fmt.Sprintf(itemTable, 1))
	pages := []page{{table: "item", query: "select * from item where id = $1", update: "update item set qty = qty + 1 where id = $1"}}
	outside := r.bare(r.db)
	for c, want := range map[*contender]int64{
		r.fresh("default", r.db, ""): 0, r.fresh("self", r.db, "cache_watch=self"): 1, r.redis(r.db): 1,
	} {
		check(t, outside.write(request{text: "update item set qty = 0"}))
		a := newApplication(c, outside, pages, 1, nil)
		check(t, a.reset())
		s := &a.subjects[0][0]
		for _, around := range []bool{false, true} {
			check(t, a.change(s, around))
			check(t, a.visit(s, nil))
		}
		if got := a.stale.Load(); got != want {
			t.Errorf("%s: got %d stale reads, want %d", c.name, got, want)
		}
	}
}
