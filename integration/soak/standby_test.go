package soak

import (
	"errors"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

func TestStandby(t *testing.T) { playStandby(t, setup{driver: "pq", watch: "database"}, 1) }

func TestStandbyUnderTriggers(t *testing.T) {
	playStandby(t, setup{driver: "pgx", watch: "triggers"}, 1)
}

// playStandby puts the cache on a standby, which lags and then takes over.
func playStandby(t *testing.T, s setup, seed uint64) {
	// A cluster of its own, since copying the shared one would take long.
	primary := testdb.StartPostgres(t)
	target := primary.NewDatabase(t, s.driver)
	r := newRig(t, s, target, func() testdb.Target { return testdb.StartStandby(t, primary).Target(s.driver, target.Database) })
	r.play(t, fault{name: "standby lags", inject: lag}, seed, 10)
	must(t, r.awaitStandby()) // the next round's history starts from the last write
	r.play(t, fault{name: "standby promoted", inject: promote}, seed, 10)
	r.play(t, calm, seed, 10)
}

func lag(ro *round) error {
	return errors.Join(
		execAll(ro.bare, "select pg_wal_replay_pause()"),
		ro.await(len(ro.progress), 10),
		execAll(ro.bare, "select pg_wal_replay_resume()"))
}

// promote lets the standby catch up first, so that no write is lost with the primary.
func promote(ro *round) error {
	ro.writing.Lock()
	defer ro.writing.Unlock()
	if err := ro.awaitStandby(); err != nil {
		return err
	}
	defer ro.source.Store(ro.bare)
	return execAll(ro.bare, "select pg_promote()")
}

func (r *rig) awaitStandby() error {
	var written string
	if err := r.source.Load().QueryRow("select pg_current_wal_flush_lsn()::text").Scan(&written); err != nil {
		return err
	}
	return eventually("waiting for the standby", func() error {
		return r.bare.QueryRow("select 1 where pg_last_wal_replay_lsn() >= $1::pg_lsn", written).Scan(new(int))
	})
}
