package testdb

import "testing"

// ReplayPaused returns a query that is true once a standby that was told to pause will apply no more.
func ReplayPaused(t testing.TB) string {
	t.Helper()
	if PostgresVersion(t) < 14 {
		return "select pg_is_wal_replay_paused()"
	}
	return "select pg_get_wal_replay_pause_state() = 'paused'"
}

// StartStandby starts a streaming replica of primary that ends with the test.
func StartStandby(t testing.TB, primary *Server) *Server {
	t.Helper()
	return Own(t, func() (*Server, error) {
		s, err := NewServer("postgres")
		if err != nil {
			return nil, err
		}
		configurePostgres(s)
		return started(s, s.Run("pg_basebackup", "-h", "127.0.0.1", "-p", primary.Port, "-U", "postgres",
			"-D", s.Data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"))
	})
}
