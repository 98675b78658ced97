package redis

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/shared"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var check = testdb.Check

// openStore is patient, since the machine may be busy.
func openStore(t *testing.T, url string) shared.Store {
	t.Helper()
	separator := "?"
	if strings.Contains(url, "?") {
		separator = "&"
	}
	tier, err := open(url + separator + "timeout=2s")
	check(t, err)
	t.Cleanup(func() { check(t, tier.Close()) })
	return tier
}

func exchange(t *testing.T, s shared.Store, known shared.Version, raise ...string) shared.News {
	t.Helper()
	news, err := s.Exchange("b", known, raise)
	check(t, err)
	return news
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// keepsContract goes through all that a Store promises.
func keepsContract(t *testing.T, s shared.Store) {
	t.Helper()
	first := exchange(t, s, shared.Version{})
	own := exchange(t, s, first.Version, "x", "y")
	exchange(t, s, own.Version, "y")
	news := exchange(t, s, first.Version, "x")
	if len(own.Marks) != 0 || news.Generation != first.Generation || news.Number != 3 || !maps.Equal(news.Marks, map[string]uint64{"x": 1, "y": 2}) {
		t.Fatalf("own %+v, news %+v", own, news)
	}
	if quiet := exchange(t, s, news.Version); quiet.Version != news.Version || len(quiet.Marks) != 0 {
		t.Fatalf("no change gave %+v", quiet)
	}
	small, large := []byte("small"), bytes.Repeat([]byte("large\x00"), maxInline)
	for key := range 6 { // enough to reach each node of a cluster
		for i, step := range []struct{ old, value, held []byte }{
			{nil, small, nil}, {nil, small, nil}, {nil, large, small}, {small, large, nil}, {small, nil, large}, {large, nil, nil}, {large, small, nil},
		} {
			held, err := s.Swap(fmt.Sprint(key), step.old, step.value, time.Hour)
			check(t, err)
			if (held == nil) != (step.held == nil) || held != nil && (!bytes.Equal(held.Value, step.held) || held.Left < 50*time.Minute) {
				t.Fatalf("step %d: held %t, want %.10q", i, held != nil, step.held)
			}
		}
	}
}

func TestSingleNode(t *testing.T) {
	t.Parallel()
	r := testdb.StartRedis(t, testdb.RedisOptions{Password: "hunter2"}, "unixsocket r.sock",
		"user app on >p@ss+ ~freshsql:* +eval +evalsha +info +select +get +getrange +strlen +set +del +pttl +pexpire +@sortedset")
	keepsContract(t, openStore(t, "redis://:hunter2@"+r.Addr))
	keepsContract(t, openStore(t, "redis://:hunter2@"+r.Addr+"?namespace=other"))
	keepsContract(t, openStore(t, "redis://app:p%40ss+@"+r.Addr+"/1"))
	keepsContract(t, openStore(t, "unix://:hunter2@"+r.Dir+"/r.sock?db=2"))
	_, err := openStore(t, "redis://:hunter3@"+r.Addr).Exchange("b", shared.Version{}, nil)
	if err == nil || !strings.Contains(err.Error(), "WRONGPASS") || strings.Contains(err.Error(), "hunter") {
		t.Errorf("a wrong password gave %v", err)
	}
}

func TestQuotedCommandsStayOutOfErrors(t *testing.T) {
	t.Parallel()
	r := testdb.StartRedis(t, testdb.RedisOptions{}, `rename-command evalsha ""`)
	_, err := openStore(t, r.URL()).Swap("k", nil, []byte("salary"), time.Hour)
	if err == nil || !strings.Contains(err.Error(), "unknown command") || strings.Contains(err.Error(), "salary") {
		t.Errorf("got %v", err)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	c := testdb.NewCertificate(t)
	r := testdb.StartRedis(t, testdb.RedisOptions{Password: "hunter2", TLS: c})
	url := "rediss://:hunter2@" + r.Addr
	keepsContract(t, openStore(t, url+"?ca_file="+c.File))
	keepsContract(t, openStore(t, url+"/1?skip_verify=true"))
	if _, err := openStore(t, url).Exchange("b", shared.Version{}, nil); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown authority gave %v", err)
	}
	r.Do(t, "config", "set", "tls-auth-clients", "yes")
	keepsContract(t, openStore(t, url+"/2?ca_file="+c.File+"&cert_file="+c.File+"&key_file="+c.KeyFile))
}

func TestCluster(t *testing.T) {
	t.Parallel()
	c := testdb.NewCertificate(t)
	nodes := testdb.StartRedisCluster(t, testdb.RedisOptions{Password: "hunter2", TLS: c})
	url := "rediss://:hunter2@" + nodes[0].Addr + "?ca_file=" + c.File
	keepsContract(t, openStore(t, url))
	keepsContract(t, openStore(t, url+"&namespace=listed&addr="+nodes[1].Addr))
	for i, node := range nodes {
		if node.Client.DBSize(t.Context()).Val() == 0 {
			t.Errorf("node %d got no key", i)
		}
	}
}

func TestClusterFailover(t *testing.T) {
	t.Parallel()
	nodes := testdb.StartRedisCluster(t, testdb.RedisOptions{})
	s := openStore(t, nodes[0].URL()+"?addr="+nodes[1].Addr+","+nodes[2].Addr)
	before := exchange(t, s, shared.Version{})
	master := nodes[slices.IndexFunc(nodes, func(r *testdb.Redis) bool { return r.Client.DBSize(t.Context()).Val() > 0 })]

	bus, err := testdb.NewServer("")
	check(t, err)
	check(t, bus.Close())
	replica := testdb.StartRedis(t, testdb.RedisOptions{}, "cluster-enabled yes", "cluster-port "+bus.Port, "cluster-announce-ip 127.0.0.1")
	for _, node := range nodes {
		node.Do(t, "cluster", "meet", "127.0.0.1", replica.Port, bus.Port)
	}
	replica.Await(t, "cluster_state:ok", "cluster", "info")
	id := master.Client.ClusterMyID(t.Context()).Val()
	eventually(t, "it replicates", func() bool { return replica.Client.ClusterReplicate(t.Context(), id).Err() == nil })
	replica.Await(t, "freshsql:board:b", "keys", "*")
	check(t, master.Stop())
	replica.Do(t, "cluster", "failover", "takeover")
	awaitNewGeneration(t, s, before)
}

func awaitNewGeneration(t *testing.T, s shared.Store, before shared.News) {
	t.Helper()
	eventually(t, "the replica has taken over", func() bool {
		after, err := s.Exchange("b", before.Version, nil)
		if err == nil && after.Generation == before.Generation {
			t.Fatal("the generation outlived a failover")
		}
		return err == nil
	})
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	c := testdb.NewCertificate(t)
	o := testdb.RedisOptions{Password: "hunter2", TLS: c}
	master := testdb.StartRedis(t, o)
	replica := master.StartReplica(t, o)
	guarded := master.StartSentinel(t, testdb.RedisOptions{Password: "other", TLS: c})
	keepsContract(t, openStore(t, "rediss://:other@"+guarded.Addr+"/1?master_name=main&password=hunter2&ca_file="+c.File))
	check(t, guarded.Stop())

	sentinel := master.StartSentinel(t, testdb.RedisOptions{TLS: c})
	s := openStore(t, "rediss://:hunter2@"+sentinel.Addr+"?master_name=main&ca_file="+c.File)
	keepsContract(t, s)
	before := exchange(t, s, shared.Version{})
	replica.Await(t, "freshsql:board:b", "keys", "*")
	sentinel.Await(t, "master-link-status ok", "sentinel", "replicas", "main")
	check(t, master.Stop())
	awaitNewGeneration(t, s, before)
}

func TestALostBoardStartsANewGeneration(t *testing.T) {
	t.Parallel()
	r := testdb.StartRedis(t, testdb.RedisOptions{})
	s := openStore(t, r.URL())
	for name, lose := range map[string]func(){
		"flushed":     func() { r.Do(t, "flushall"); r.Do(t, "script", "flush") },
		"overwritten": func() { r.Do(t, "set", "freshsql:board:b", "junk") },
		"restored": func() {
			r.Do(t, "save")
			exchange(t, s, shared.Version{}, "lost")
			check(t, r.Stop())
			check(t, r.Start())
		},
		"full": func() {
			marks := make([]string, maxMarks)
			for i := range marks {
				marks[i] = fmt.Sprint(i)
			}
			exchange(t, s, shared.Version{}, marks...)
		},
	} {
		before := exchange(t, s, shared.Version{}, "x")
		lose()
		if after := exchange(t, s, before.Version, "y"); after.Generation == before.Generation || len(after.Marks) != 0 {
			t.Errorf("%s: the generation stayed, or has %d old marks", name, len(after.Marks))
		}
		if left := r.Client.TTL(t.Context(), "freshsql:board:b").Val(); left <= 0 {
			t.Errorf("%s: the board never expires", name)
		}
	}
}

func TestAFullServerStillTakesRaises(t *testing.T) {
	t.Parallel()
	r := testdb.StartRedis(t, testdb.RedisOptions{}, "maxmemory 1", "maxmemory-policy noeviction")
	s := openStore(t, r.URL())
	exchange(t, s, shared.Version{}, "x")
	if news := exchange(t, s, shared.Version{}, "y"); news.Number != 2 {
		t.Errorf("got %+v", news)
	}
	if _, err := s.Swap("k", nil, []byte("v"), time.Hour); err == nil || !strings.Contains(err.Error(), "OOM") {
		t.Errorf("storing gave %v", err)
	}
}

func TestAReplicaIsRefused(t *testing.T) {
	t.Parallel()
	master := testdb.StartRedis(t, testdb.RedisOptions{})
	exchange(t, openStore(t, master.URL()), shared.Version{})
	replica := master.StartReplica(t, testdb.RedisOptions{})
	if _, err := openStore(t, replica.URL()).Exchange("b", shared.Version{}, nil); err == nil || !strings.Contains(err.Error(), "is a replica") {
		t.Errorf("got %v", err)
	}
}
