package harm

import (
	"context"
	"database/sql"
	"testing"
	"testing/fstest"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestNoStaleHitUnderAnAdvisoryLock(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		bare := seed(t, target, "create table etl_timestamp (etl_timestamp int)", "insert into etl_timestamp values (1)")
		take, release, stale := "select pg_advisory_lock($1)", "select pg_advisory_unlock($1)", freshsql.Config{MaxStaleness: time.Hour}
		if target.Engine == "mysql" {
			take, release, stale.Watch = "select get_lock(?, 10)", "select release_lock(?)", []string{"etl"}
		}
		for name, c := range map[string]struct {
			ctx    context.Context
			config freshsql.Config
		}{
			"self": {background, self()}, "staleness": {background, stale}, "MaxAge": {freshsql.MaxAge(background, time.Hour), usual(target)},
		} {
			t.Run(name, func(t *testing.T) {
				testdb.Exec(t, bare, "update t set v = 1")
				a := open(t, target, c.config)
				conn := a.pin(background)
				run := func(text, key string) {
					_, err := value(background, conn, text, key)
					must(t, err)
				}
				run(take, "1")
				run(take, "2")
				run(release, "1")
				a.awaitHit(c.ctx, a, "1", read)
				testdb.Exec(t, bare, "update t set v = 2")
				a.expect(c.ctx, conn, "2", read)
				run(release, "2")
				a.awaitHit(c.ctx, conn, "2", "select max(v) from t")
			})
		}
	}, "postgres", "mysql")
}

func TestGooseRunsAMigrationOnce(t *testing.T) {
	target := testdb.PGX(t)
	bare := seed(t, target)
	files := fstest.MapFS{"1_nothing.sql": {Data: []byte("-- +goose Up\nupdate t set v = v;\n")}}
	migrate := func(db *sql.DB) {
		t.Helper()
		locker, err := lock.NewPostgresSessionLocker()
		must(t, err)
		provider, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithSessionLocker(locker))
		must(t, err)
		_, err = provider.UpTo(background, 9)
		must(t, err)
		_, err = provider.Status(background)
		must(t, err)
	}
	a := open(t, target, self())
	migrate(a.DB)
	migrate(a.DB)
	files["2_add.sql"] = &fstest.MapFile{Data: []byte("-- +goose Up\nupdate t set v = v + 1;\n")}
	migrate(bare)
	migrate(a.DB)
	a.expect(background, bare, "2", read)
}
