// Package fleet runs servers as processes of their own, on one database and one Redis.
package fleet

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
	_ "github.com/freshsql/freshsql/redis"
)

const (
	servers = 8
	reports = 24
	// serverDSN makes the test binary a server.
	serverDSN = "FLEET_SERVER_DSN"
	report    = "select product % 10, count(*), sum(amount) from sales where region = $1 group by 1 order by 1"
)

func TestMain(m *testing.M) {
	if dsn := os.Getenv(serverDSN); dsn != "" {
		if err := serve(dsn); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	testdb.Main(m)
}

// serve runs the reports that each line of input lists. It answers with how many
// queries went to the database, and the rows.
func serve(dsn string) error {
	db, err := sql.Open("freshsql", dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	cache, err := freshsql.From(db)
	if err != nil {
		return err
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		before := cache.Stats()
		rows, err := run(db, input.Text())
		if err != nil {
			return err
		}
		after := cache.Stats()
		fmt.Printf("%d %q\n", after.Misses+after.Bypasses-before.Misses-before.Bypasses, rows)
	}
	return nil
}

func run(db *sql.DB, regions string) (all string, err error) {
	for region := range strings.FieldsSeq(regions) {
		rows, err := testdb.Render(db.Query(report, region))
		if err != nil {
			return "", err
		}
		all += rows
	}
	return all, nil
}

type server struct {
	*exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr strings.Builder
}

var check = testdb.Check

func start(t testing.TB, dsn string) *server {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	s := &server{Cmd: exec.Command(self)}
	s.Env, s.Stderr = append(os.Environ(), serverDSN+"="+dsn), &s.stderr
	s.in, err = s.StdinPipe()
	check(t, err)
	out, err := s.StdoutPipe()
	check(t, err)
	s.out = bufio.NewReader(out)
	check(t, s.Start())
	t.Cleanup(s.kill)
	return s
}

func (s *server) kill() {
	_ = s.Process.Kill() // the test may have done so already
	_ = s.Wait()
}

func (s *server) ask(regions string) (queries int, rows string, err error) {
	if _, err = fmt.Fprintln(s.in, regions); err != nil {
		return 0, "", err
	}
	line, _ := s.out.ReadString('\n')
	if _, err = fmt.Sscanf(line, "%d %q", &queries, &rows); err != nil {
		err = fmt.Errorf("the server said %q", line)
	}
	return queries, rows, err
}

func newWarehouse(t testing.TB) (testdb.Target, *sql.DB) {
	t.Helper()
	target := testdb.Postgres(t)
	db := target.Open(t)
	testdb.Exec(t, db, "create table etl_timestamp as select 0 as etl_timestamp", fmt.Sprintf(
		"create table sales as select i %% %d as region, i %% 997 as product, i as amount from generate_series(1, 50000) i", reports))
	return target, db
}

// afterLoad loads a row into each region, has all servers run all reports at once,
// checks their rows, and returns how many queries reached the database.
func afterLoad(t testing.TB, db *sql.DB, fleet []*server, shuffled bool) (queries int) {
	t.Helper()
	testdb.Exec(t, db, "insert into sales select distinct region, 1, 1 from sales", "update etl_timestamp set etl_timestamp = etl_timestamp + 1")
	want := map[int]string{}
	for region := range reports {
		rows, err := run(db, fmt.Sprint(region))
		check(t, err)
		want[region] = rows
	}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for i, s := range fleet {
		if !shuffled {
			i = 0
		}
		wg.Go(func() {
			var regions, wanted string
			for _, region := range rand.New(rand.NewPCG(uint64(i), 0)).Perm(reports) {
				regions, wanted = fmt.Sprint(regions, " ", region), wanted+want[region]
			}
			n, rows, err := s.ask(regions)
			if err != nil || rows != wanted {
				t.Errorf("a server's rows are not the database's (%v)", err)
			}
			mu.Lock()
			defer mu.Unlock()
			queries += n
		})
	}
	wg.Wait()
	return queries
}

func startFleet(t testing.TB, dsn string) (fleet []*server) {
	t.Helper()
	for range servers {
		fleet = append(fleet, start(t, dsn))
	}
	return fleet
}

// BenchmarkLoad counts the reports that reach the database after a load.
func BenchmarkLoad(b *testing.B) {
	for _, watch := range []string{"etl", "database"} {
		for _, order := range []string{"same", "shuffled"} {
			b.Run(watch+"/"+order, func(b *testing.B) {
				target, db := newWarehouse(b)
				dsn := target.With("cache_watch=" + watch)
				separate := startFleet(b, dsn)
				shared := startFleet(b, dsn+"&cache_redis="+testdb.StartRedis(b, testdb.RedisOptions{}).URL())
				var alone, together float64
				for b.Loop() {
					alone += float64(afterLoad(b, db, separate, order == "shuffled"))
					together += float64(afterLoad(b, db, shared, order == "shuffled"))
				}
				b.ReportMetric(alone/float64(b.N), "separate-queries")
				b.ReportMetric(together/float64(b.N), "shared-queries")
				b.ReportMetric(alone/together, "times-fewer")
			})
		}
	}
}

func TestALoadRunsEachReportAboutOnce(t *testing.T) {
	target, db := newWarehouse(t)
	dsn := target.With("cache_watch=etl&cache_redis=" + testdb.StartRedis(t, testdb.RedisOptions{}).URL() + "?timeout=5s")
	fleet := startFleet(t, dsn)
	for _, shuffled := range []bool{false, true} {
		if n := afterLoad(t, db, fleet, shuffled); n < reports || n > servers*reports/6 {
			t.Errorf("%d queries for %d reports on %d servers", n, reports, servers)
		}
	}
	for _, s := range fleet {
		s.kill()
	}
	if n, _, err := start(t, dsn).ask("1 2 3"); n != 0 || err != nil {
		t.Errorf("after a restart: %d queries, %v", n, err)
	}
}

func TestAServerDiesWhileRunningAReport(t *testing.T) {
	target, db := newWarehouse(t)
	redis := testdb.StartRedis(t, testdb.RedisOptions{})
	dsn := target.With("cache_watch=self&cache_redis=" + redis.URL() + "?timeout=5s")
	doomed, other := start(t, dsn), start(t, dsn)
	for _, s := range []*server{doomed, other} {
		_, _, err := s.ask("0")
		check(t, err)
	}
	redis.Do(t, "del", redis.Client.Keys(t.Context(), "freshsql:result:*").Val()[0])
	lock, err := db.Begin()
	check(t, err)
	testdb.Exec(t, lock, "lock table sales")
	_, err = fmt.Fprintln(doomed.in, "1")
	check(t, err)
	redis.Await(t, "freshsql:result:", "keys", "*")
	doomed.kill()
	check(t, lock.Rollback())

	// Far below the time for which a living holder is waited for.
	defer time.AfterFunc(30*time.Second, func() { _ = other.Process.Kill() }).Stop()
	want, err := run(db, "1")
	check(t, err)
	if n, rows, err := other.ask("1"); n != 1 || rows != want || err != nil {
		t.Errorf("%d queries, %v: %s", n, err, rows)
	}
}

func TestAnOutageIsLoggedOnceAndWithoutThePassword(t *testing.T) {
	target, _ := newWarehouse(t)
	redis := testdb.StartRedis(t, testdb.RedisOptions{Password: "hunter2"})
	s := start(t, target.With("cache_watch=self&cache_redis=redis://:hunter2@"+redis.Addr))
	check(t, redis.Stop())
	n, _, err := s.ask("1 1 1 1")
	check(t, err)
	s.kill()
	if log := s.stderr.String(); n != 4 || strings.Count(log, "\n") != 1 || !strings.Contains(log, "freshsql:") || strings.Contains(log, "hunter2") {
		t.Errorf("%d queries, and the log is:\n%s", n, log)
	}
}
