package mysql

import (
	"maps"
	"strings"
	"testing"
)

func TestOnlyKnownServersAndSettingsPass(t *testing.T) {
	sound := map[string]string{"version": "8.4.2", "log_bin": "ON", "gtid_mode": "OFF", "log_replica_updates": "ON",
		"binlog_error_action": "ABORT_SERVER", "innodb_read_only": "OFF", "binlog_optimize_thread_scheduling": "ON"}
	for change, want := range map[string]string{
		"version=8.0.39-0ubuntu0.22.04.1": "", "version=8.0.36-28": "", "version=9.1.0-commercial": "", "version=8.0.31-google": "",
		"version=10.11.6-MariaDB-0+deb12u1-log": "", "version=10.6.16-11-MariaDB-enterprise": "", "gtid_mode=ON": "", "wsrep_provider=none": "",
		"version=8.0.11-TiDB-v7.5.0": "version", "version=8.0.30-Vitess": "version", "version=8.0.28": "version", "version=5.7.44-log": "version",
		"version=10.5.9-MariaDB": "version", "version=": "version", "aurora_version=3.05": "Aurora", "log_bin=OFF": "log_bin",
		"gtid_mode=ON_PERMISSIVE": "gtid_mode", "log_replica_updates=OFF": "log_replica_updates", "wsrep_provider=galera.so": "wsrep_provider",
		"binlog_error_action=IGNORE_ERROR": "binlog_error_action", "innodb_read_only=ON": "innodb_read_only", "binlog_storage_engine=innodb": "binlog_storage_engine",
	} {
		settings := maps.Clone(sound)
		name, value, _ := strings.Cut(change, "=")
		settings[name] = value
		if _, err := chooseFlavor(settings); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a word about %q", change, err, want)
		}
	}
}

func FuzzCountGTIDs(f *testing.F) {
	const a, b = "3e11fa47-71ca-11e1-9e33-c80aa9429562", "8a94f357-aab4-11df-86ab-c80aa9429562"
	for set, want := range map[string]uint64{"": 0, a + ":1": 1, a + ":1-5:7,\n" + b + ":2-3": 8, a + ":1-2:_tag:1-3:other:9": 6} {
		if got, err := countGTIDs(set); got != want || err != nil {
			f.Errorf("%q: got %d, %v, want %d", set, got, err, want)
		}
		f.Add(set)
	}
	f.Fuzz(func(t *testing.T, set string) {
		if n, err := countGTIDs(set); err == nil {
			if more, _ := countGTIDs(set + "," + b + ":4-5"); more != n+2 {
				t.Errorf("%q has %d, and with two more %d", set, n, more)
			}
		}
	})
}
