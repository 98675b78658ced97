package soak

import (
	"database/sql"
	"errors"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

var onBinaryLog = setup{driver: "mysql", watch: "database"}

func TestBinaryLog(t *testing.T) {
	playBinaryLog(t, true, 1)
	if !testdb.IsMariaDB() { // which has no other mode
		playBinaryLog(t, false, 2)
	}
}

// playBinaryLog puts the cache on a source whose commits stall and which crashes, then on its replica.
func playBinaryLog(t *testing.T, gtids bool, seed uint64) {
	options := []string{"--log-slave-updates"}
	if gtids {
		options = append(options, testdb.GTIDs()...)
	}
	source := testdb.StartMySQL(t, options...)
	r := newRig(t, onBinaryLog, source.NewDatabase(t, "mysql"), nil)
	if gtids {
		r.play(t, besideWrites, seed, 2)
	}
	r.play(t, fault{name: "commits stall", inject: stallCommits}, seed, 5)

	target := source.NewDatabase(t, "mysql")
	var replica *sql.DB
	behind := newRig(t, onBinaryLog, target, func() testdb.Target {
		copied := testdb.StartMySQLReplica(t, source, options...).Target("mysql", target.Database)
		replica = copied.Open(t)
		must(t, eventually("waiting for the replica", func() error {
			return replica.QueryRow("select id from "+cellTable+" where id > ?", cellRows).Scan(new(int))
		}))
		return copied
	})
	behind.play(t, fault{name: "replica lags", inject: func(ro *round) error {
		return errors.Join(execAll(replica, "stop replica sql_thread"), ro.await(len(ro.progress), 10), execAll(replica, "start replica sql_thread"))
	}}, seed, 10)

	r.play(t, fault{name: "crash and restart", breaksCalls: true, restarts: true, inject: crash}, seed, 4)
}

// stallCommits holds each commit for a while after it is logged, and before it shows.
func stallCommits(ro *round) error {
	stall := []string{"set global sync_binlog = 1, binlog_group_commit_sync_delay = 20000"}
	if testdb.IsMariaDB() {
		stall = []string{"set global sync_binlog = 1, binlog_commit_wait_usec = 20000, binlog_commit_wait_count = 100"}
	}
	resume := map[bool]string{true: "binlog_commit_wait_count", false: "binlog_group_commit_sync_delay"}[testdb.IsMariaDB()]
	return errors.Join(execAll(ro.bare, stall...), ro.await(len(ro.progress), 15), execAll(ro.bare, "set global sync_binlog = 0, "+resume+" = 0"))
}
