package freshsql

import (
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/age"
	"github.com/freshsql/freshsql/invalidate/watch"
)

func resolveParams(params string) (Config, error) {
	_, cfg, err := parseDSN("postgres://app:hunter2@db/shop?" + params)
	if err != nil {
		return Config{}, err
	}
	return cfg.resolved()
}

func TestConfigDefaults(t *testing.T) {
	got, err := Config{}.resolved()
	want := Config{Size: 64 << 20, MaxResult: 8 << 20, Tiering: age.Off, Logger: slog.Default()}
	if err != nil || !reflect.DeepEqual(got, want) || !got.watches(watch.Database) || got.watches(watch.Self) {
		t.Errorf("got %+v, %v", got, err)
	}
	got, err = resolveParams("cache_watch=etl,events&cache_tiering.sale=time_range")
	want.Watch, want.ETLQuery, want.EventTable = []string{"etl", "events"}, "select etl_timestamp from etl_timestamp", "uet"
	want.TableTiering, want.HotAge, want.Cold = map[string]string{"sale": "time_range"}, 168*time.Hour, "evict_first"
	if err != nil || !reflect.DeepEqual(got, want) || got.watches(watch.Database) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDSNSetsEveryField(t *testing.T) {
	rest, cfg, err := parseDSN(`host=db cache_driver=pgx Cache_Dialect=PostgreSQL cache_watch='ETL, Events,etl'
		cache_max_staleness=1S cache_size='128 mb' cache_max_result=1m cache_ttl=1d cache_ttl.public.Sales=5m
		cache_tables='a, "B, c" , s . d,' cache_skip_tables=e cache_functions=f(),* cache_etl_query='select 1'
		cache_etl_tables=a cache_event_table=ops.changes cache_tiering=Time-Range cache_tiering.a='Column: "Sold"'
		cache_hot_age='30 days' cache_hot_age.a=1.5d cache_cold=REFUSE cache_verify=5% cache_redis=redis://r/0 dbname=shop`)
	if err != nil || rest != "host=db dbname=shop" {
		t.Fatalf("got %q, %v", rest, err)
	}
	want := Config{Driver: "pgx", Dialect: "postgres", Watch: []string{"etl", "events"}, MaxStaleness: time.Second,
		Size: 128 << 20, MaxResult: 1 << 20, TTL: 24 * time.Hour, TableTTL: map[string]time.Duration{"public.Sales": 5 * time.Minute},
		Tables: []string{"a", `"B, c"`, "s.d"}, SkipTables: []string{"e"}, Functions: []string{"f", "*"}, ETLQuery: "select 1",
		ETLTables: []string{"a"}, EventTable: "ops.changes", Tiering: "time_range", TableTiering: map[string]string{"a": "column:Sold"},
		HotAge: 720 * time.Hour, TableHotAge: map[string]time.Duration{"a": 36 * time.Hour}, Cold: "refuse", Verify: 0.05,
		Redis: "redis://r/0", Logger: slog.Default()}
	for range 2 { // a resolved Config resolves to itself
		if cfg, err = cfg.resolved(); err != nil || !reflect.DeepEqual(cfg, want) {
			t.Fatalf("got %+v, %v", cfg, err)
		}
	}
}

func TestParametersThatGoTogether(t *testing.T) {
	for _, params := range []string{
		"cache_size=1mb&cache_max_result=512kb", "cache_dialect=mysql", "cache_dialect=mysql&cache_watch=triggers",
		"cache_watch=self&cache_max_staleness=0", "cache_watch=self&cache_max_staleness=1s&cache_redis=unix:///run/r.sock",
		"cache_tiering.public.sale=time_range&cache_hot_age.Sale=1d", `cache_tables=a&cache_skip_tables="A"`, "cache_ttl=1s&cache_ttl.t=1h",
	} {
		if _, err := resolveParams(params); err != nil {
			t.Errorf("%s: %v", params, err)
		}
	}
}

func TestBadParametersSayWhatToType(t *testing.T) {
	for params, want := range map[string]string{
		"cache_sise=1mb":                                    "cache_sise: unknown parameter (did you mean cache_size?)",
		"cache_tll.t=1s":                                    "did you mean cache_ttl.TABLE?",
		"cache_size.t=1mb":                                  "cache_size takes no table",
		"cache_redis:redis://:hunter2@r":                    "a cache_ parameter: unknown parameter",
		"cache_size=1mb&CACHE_SIZE=2mb":                     "cache_size: is given twice",
		"cache_ttl.t=1s&cache_ttl.T=2s":                     "cache_ttl.t: is given twice",
		"cache_size=64":                                     "cache_size: want at least 1MiB",
		"cache_size=0":                                      "cache_size: want a size above 0",
		"cache_max_result=33mb":                             "cache_max_result: want a size above 0 and at most half",
		"cache_ttl=0":                                       "cache_ttl: want a duration above 0",
		"cache_ttl=60":                                      "cache_ttl: want a duration such as",
		"cache_ttl.=1s":                                     "cache_ttl.TABLE: want names",
		"cache_max_staleness=-1s":                           "cache_max_staleness: want a duration",
		"cache_watch=trigger":                               "(did you mean triggers?); the accepted values are database, etl, events, triggers, self",
		"cache_watch=,":                                     "cache_watch: want a comma list",
		"cache_dialect=oracle":                              "postgres, mysql, sqlite, generic",
		"cache_dialect=generic&cache_watch=database":        "has no database watch; add one of these",
		"cache_dialect=generic&cache_watch=triggers":        "has no triggers watch; add one of these",
		"cache_watch=self&cache_max_staleness=1s":           "cache_max_staleness: has no effect",
		"cache_watch=etl&cache_etl_query=delete+from+t":     "cache_etl_query: want one query that only reads",
		"cache_watch=etl&cache_etl_query=loads":             "cache_etl_query: want one query that only reads",
		"cache_etl_query=select+1":                          "cache_etl_query: has no effect unless cache_watch lists etl",
		"cache_etl_tables=t":                                "cache_etl_tables: has no effect",
		"cache_event_table=uet":                             "cache_event_table: has no effect",
		"cache_watch=events&cache_event_table=t;drop+t":     "cache_event_table: want names",
		"cache_tables=a+b":                                  "cache_tables: want names",
		"cache_tables=a&cache_skip_tables=A":                "a is also in cache_skip_tables",
		"cache_ttl.a=1s&cache_skip_tables=a":                "cache_ttl.a: has no effect",
		"cache_hot_age=7d":                                  "cache_hot_age: has no effect",
		"cache_cold=refuse&cache_tiering.a=off":             "cache_cold: has no effect",
		"cache_tiering.a=time_range&cache_hot_age.b=1d":     "cache_hot_age.b: has no effect",
		"cache_tiering=column:":                             "off, time_range, column:NAME, provider:NAME",
		"cache_tiering=time_range:sold":                     "cache_tiering: unknown value",
		"cache_tiering=provider:sold":                       "Config.Providers",
		"cache_verify=2":                                    "cache_verify: want a share",
		"cache_verify=NaN":                                  "cache_verify: want a share",
		"cache_redis=localhost:6379":                        "cache_redis: want a URL",
		"cache_redis=redis://:hunter2@r:port":               "cache_redis: want a URL",
		"cache_tiering=time_range&cache_cold=evict_at_once": "evict_first, refuse",
	} {
		_, err := resolveParams(params)
		if err == nil || !strings.HasPrefix(err.Error(), "freshsql: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", params, err)
		}
	}
}

func TestEveryParameterIsDocumentedAndDiscreet(t *testing.T) {
	page, err := os.ReadFile("docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range new(Config).setters() {
		if !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("docs/reference.md lacks %s", name)
		}
		if _, err := resolveParams(name + "="); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s without a value: %v", name, err)
		}
		// With its value left out, a parameter takes the next pair for one.
		_, cfg, err := parseDSN(name + "= password=hunter2")
		if err == nil {
			_, err = cfg.resolved()
		}
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Error(err)
		}
	}
}

func TestConfigIsCheckedAndCopied(t *testing.T) {
	providers := map[string]AgeProvider{"sold": func(Result) time.Time { return time.Time{} }, "none": nil}
	for want, cfg := range map[string]Config{
		"cache_size": {Size: -1}, "cache_max_result": {MaxResult: -1}, "cache_max_staleness": {MaxStaleness: -1},
		"cache_ttl:": {TTL: -1}, "cache_ttl.t": {TableTTL: map[string]time.Duration{"t": 0}}, "cache_tables": {Tables: []string{""}},
		"cache_hot_age": {Tiering: "time_range", HotAge: -1}, "cache_watch": {Watch: []string{""}},
		"did you mean sold?": {Tiering: "provider:solt", Providers: providers},
		"no such function":   {Tiering: "provider:none", Providers: providers},
	} {
		if _, err := cfg.resolved(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
	cfg := Config{Watch: []string{"self"}, Tables: []string{"t"}, TableTiering: map[string]string{"t": "provider:sold"}, Providers: providers}
	got, err := cfg.resolved()
	clear(cfg.Watch)
	clear(cfg.Tables)
	clear(cfg.TableTiering)
	clear(cfg.Providers)
	if err != nil || !got.watches(watch.Self) || got.Tables[0] != "t" || !got.tiers() || got.Providers["sold"] == nil {
		t.Errorf("got %+v, %v", got, err)
	}
}
