package bench

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/freshsql/freshsql/internal/testdb"
)

// A balancer hands each request to the next of several servers.
type balancer struct {
	servers []*contender
	turn    atomic.Int64
}

func (b *balancer) next() store { return b.servers[int(b.turn.Add(1))%len(b.servers)] }

func (b *balancer) read(q request, into []record) ([]record, error) { return b.next().read(q, into) }
func (b *balancer) write(q request) error                           { return b.next().write(q) }

// threeOf returns three servers as one contender.
func threeOf(open func() *contender) *contender {
	b := &balancer{servers: []*contender{open(), open(), open()}}
	all := &contender{name: b.servers[0].name, store: b, cache: b.servers[0].cache}
	if all.cache == nil {
		return all
	}
	all.hits = func() (hits int64) {
		for _, s := range b.servers {
			hits += s.hits()
		}
		return hits
	}
	all.forget = func() (err error) {
		for _, s := range b.servers {
			err = errors.Join(err, s.forget())
		}
		return err
	}
	return all
}

// servers runs the mixed application on three servers, each of which makes a third of the writes.
func servers(r *run) {
	for _, w := range []workload{{writes: 1}, {writes: 10}} {
		r.afresh(w, func(r *run) { r.runWorkload(fmt.Sprint(w.writes, "% writes"), w, r.fleets()) })
	}
}

func (r *run) fleets() (apps []*application) {
	for _, c := range []struct{ name, params string }{
		{"bare pgx", ""}, {"freshsql, default", ""}, {"freshsql, triggers", "cache_watch=triggers"},
		{"freshsql, triggers, 1s staleness", "cache_watch=triggers&" + oneSecond},
	} {
		db := r.pagila(testdb.StartPostgres(r))
		all := threeOf(func() *contender {
			if len(apps) == 0 {
				return r.bare(db)
			}
			return r.fresh(c.name, db, c.params)
		})
		if c.params != "" {
			check(r, all.cache.InstallTriggers(ctx, shopTables...))
		}
		a := newApplication(all, r.open(db.Driver, db.DSN), shop, r.keys, nil)
		a.mayLag, a.warmings = strings.Contains(c.params, oneSecond), 3
		apps = append(apps, a)
	}
	return apps
}
