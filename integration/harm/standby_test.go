package harm

import (
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

func TestStandby(t *testing.T) {
	primary := testdb.Postgres(t)
	user := "reader_" + primary.Database
	source := seed(t, primary, "create role "+user+" login", "grant select on t to "+user,
		"create table fixed as select 1 as v", "grant select on fixed to "+user,
		"revoke execute on function pg_last_wal_receive_lsn from public")
	standby := testdb.StartStandby(t, primary.Server).Target("pq", primary.Database)
	replica := standby.Open(t)

	t.Run("that will not tell its position", func(t *testing.T) {
		a := open(t, standby.As(user), self())
		a.awaitHit(background, a, "1", "select v from fixed")
	})
	t.Run("that lags behind a write which Redis reported", func(t *testing.T) {
		config := self()
		config.Redis = testdb.StartRedis(t, testdb.RedisOptions{}).URL()
		writer, reader := open(t, primary, config), open(t, standby, config)
		reader.awaitHit(background, reader, "1", read)
		testdb.Exec(t, replica, "select pg_wal_replay_pause()")
		eventually(t, "replay pauses", func() bool {
			paused, err := value(background, replica, testdb.ReplayPaused(t))
			return err == nil && paused == "true"
		})
		testdb.Exec(t, writer, "update t set v = 2")
		for range 3 {
			reader.expect(background, reader, "1", read)
		}
		testdb.Exec(t, replica, "select pg_wal_replay_resume()")
		written, err := value(background, source, read)
		must(t, err)
		eventually(t, "the standby catches up", func() bool {
			v, err := value(background, replica, read)
			return err == nil && v == written
		})
		reader.awaitHit(background, reader, "2", read)
	})
}
