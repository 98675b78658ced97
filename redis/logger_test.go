package redis

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/freshsql/freshsql/internal/shared"
	"github.com/freshsql/freshsql/internal/testdb"
)

// go-redis's own logger holds on to stderr, so this test watches a process of its own.
func TestOnlyTheProgramsClientLogsAnOutage(t *testing.T) {
	t.Parallel()
	const variable, divider = "FRESHSQL_TEST_STOPPED_REDIS", "the program's client:"
	if addr := os.Getenv(variable); addr != "" {
		for _, url := range []string{"redis://" + addr, "rediss://" + addr, "redis://" + addr + "?addr=" + addr} {
			if _, err := openStore(t, url).Exchange("b", shared.Version{}, nil); err == nil || !strings.Contains(err.Error(), "refused") {
				t.Errorf("%s: got %v", url, err)
			}
		}
		_, err := os.Stderr.WriteString(divider)
		check(t, err)
		own := goredis.NewClient(&goredis.Options{Addr: addr, MaxRetries: -1, DialerRetries: 1})
		own.Ping(t.Context())
		check(t, own.Close())
		return
	}
	r := testdb.StartRedis(t, testdb.RedisOptions{})
	check(t, r.Stop())
	self, err := os.Executable()
	check(t, err)
	child := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+r.Addr)
	output, err := child.CombinedOutput()
	if ours, programs, _ := strings.Cut(string(output), divider); err != nil || ours != "" || !strings.Contains(programs, "failed to dial") {
		t.Errorf("%v: %s", err, output)
	}
}
