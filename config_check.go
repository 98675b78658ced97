package freshsql

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/age"
	"github.com/freshsql/freshsql/internal/dialect/known"
	"github.com/freshsql/freshsql/internal/spelling"
	"github.com/freshsql/freshsql/invalidate/watch"
	"github.com/freshsql/freshsql/parser"
)

// resolved checks c, and returns a deep copy with its keywords in lower case
// and its defaults filled in. Those of a feature that is off stay empty, and so
// does Watch, since a database without the default watch must be told apart.
func (c Config) resolved() (Config, error) {
	r := resolver{Config: c}
	r.Driver = strings.TrimSpace(r.Driver)
	r.Logger = cmp.Or(r.Logger, slog.Default())
	r.Providers = maps.Clone(r.Providers)
	r.resolveWatches()
	r.resolveLoadJobs()
	r.resolveLimits()
	r.resolveTables()
	r.resolveTiering()
	r.resolveRedis()
	if r.err != nil {
		return Config{}, r.err
	}
	return r.Config, nil
}

// A resolver tidies a Config and keeps the first fault. Its messages repeat no
// value but a well-formed table name: a slip in a DSN can put a password anywhere.
type resolver struct {
	Config
	err error
}

func (r *resolver) refuseIf(bad bool, param, problem string) {
	if bad && r.err == nil {
		r.err = fmt.Errorf("freshsql: %s: %s", param, problem)
	}
}

// keyword returns the choice that text spells, or "" for no text.
func (r *resolver) keyword(param, text string, choices ...string) string {
	word := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "-", "_")
	word = known.UsualName(word)
	r.refuseIf(word != "" && !slices.Contains(choices, word), param,
		"unknown value"+spelling.Hint(word, choices)+"; the accepted values are "+strings.Join(choices, ", "))
	return word
}

func (r *resolver) resolveWatches() {
	r.Dialect = r.keyword("cache_dialect", r.Dialect, known.Names()...)
	listed := strings.Fields(strings.ReplaceAll(strings.Join(r.Watch, " "), ",", " "))
	r.refuseIf(len(listed) == 0 && len(r.Watch) > 0, "cache_watch", wantWatches)
	r.Watch = nil
	for _, text := range listed {
		if name := r.keyword("cache_watch", text, watch.Names()...); !slices.Contains(r.Watch, name) {
			r.Watch = append(r.Watch, name)
		}
	}
	if d, named := known.Named(r.Dialect); named && r.Watch != nil {
		_, err := watch.Kinds(r.watchSettings(), d)
		r.refuseIf(err != nil, "cache_watch", fmt.Sprint(err))
	}
	r.refuseIf(r.MaxStaleness < 0, "cache_max_staleness", "want 0 or a longer duration, such as 1s")
	r.refuseIf(r.MaxStaleness > 0 && len(r.Watch) == 1 && r.watches(watch.Self) && r.Redis == "", "cache_max_staleness",
		"has no effect with cache_watch=self, which polls nothing; remove it, limit the life of entries with cache_ttl, or watch database, etl, events or triggers")
}

func (r *resolver) resolveLoadJobs() {
	r.ETLQuery = strings.TrimSpace(r.ETLQuery)
	r.ETLTables = r.names("cache_etl_tables", r.ETLTables)
	if r.watches(watch.ETL) {
		r.ETLQuery = cmp.Or(r.ETLQuery, defaultETLQuery)
		r.refuseIf(!mayBeRead(r.ETLQuery), "cache_etl_query", "want one query that only reads, such as "+defaultETLQuery)
	} else {
		const problem = "has no effect unless cache_watch lists etl"
		r.refuseIf(r.ETLQuery != "", "cache_etl_query", problem)
		r.refuseIf(r.ETLTables != nil, "cache_etl_tables", problem)
	}
	if r.watches(watch.Events) {
		r.EventTable = r.name("cache_event_table", cmp.Or(r.EventTable, defaultEventTable))
	} else {
		r.refuseIf(r.EventTable != "", "cache_event_table", "has no effect unless cache_watch lists events")
	}
}

// mayBeRead tries each dialect, since the database is not known yet.
func mayBeRead(query string) bool {
	return slices.ContainsFunc([]parser.Syntax{
		{Dialect: parser.Postgres}, {Dialect: parser.MySQL, BackslashEscapes: true}, {Dialect: parser.SQLite}, {Dialect: parser.Generic},
	}, func(syntax parser.Syntax) bool {
		facts := parser.Parse(query, syntax)
		writes := slices.ContainsFunc(facts.Mentions, func(m parser.Mention) bool { return m.Writes != 0 })
		asks := facts.Query || facts.Statements == 1 && slices.Contains([]string{"show", "call", "exec", "execute", "pragma"}, facts.Verb)
		return asks && !writes
	})
}

func (r *resolver) resolveLimits() {
	r.Size = cmp.Or(r.Size, defaultSize)
	r.refuseIf(r.Size < minSize, "cache_size", "want at least 1MiB; a number without a unit counts bytes")
	r.MaxResult = cmp.Or(r.MaxResult, r.Size/8)
	r.refuseIf(r.MaxResult < 0 || r.MaxResult > r.Size/2, "cache_max_result",
		fmt.Sprintf("want a size above 0 and at most half of cache_size, which is %d bytes", r.Size/2))
	r.refuseIf(r.TTL < 0, "cache_ttl", wantLifetime)
	r.TableTTL = perTable(r, "cache_ttl", r.TableTTL, r.lifetime)
	inRange := r.Verify >= 0 && r.Verify <= 1 // false for NaN
	r.refuseIf(!inRange, "cache_verify", wantShare)
}

func (r *resolver) lifetime(param string, d time.Duration) time.Duration {
	r.refuseIf(d <= 0, param, wantLifetime)
	return d
}

func (r *resolver) resolveTables() {
	r.Tables = r.names("cache_tables", r.Tables)
	r.SkipTables = r.names("cache_skip_tables", r.SkipTables)
	skipped := map[string]bool{}
	for _, table := range r.SkipTables {
		skipped[foldName(table)] = true
	}
	for _, table := range r.Tables {
		r.refuseIf(skipped[foldName(table)], "cache_tables", table+" is also in cache_skip_tables; list it in only one")
	}
	for table := range r.TableTTL {
		r.refuseIf(skipped[foldName(table)], "cache_ttl."+table, "has no effect on a table in cache_skip_tables")
	}
	listed := splitNames(r.Functions)
	r.Functions = nil
	for _, function := range listed {
		if function != allFunctions {
			function = r.name("cache_functions", strings.TrimSuffix(function, "()"))
		}
		r.Functions = append(r.Functions, function)
	}
}

func (r *resolver) resolveTiering() {
	r.Tiering = r.tiering("cache_tiering", r.Tiering)
	r.TableTiering = perTable(r, "cache_tiering", r.TableTiering, r.tiering)
	r.refuseIf(r.HotAge < 0, "cache_hot_age", wantLifetime)
	r.TableHotAge = perTable(r, "cache_hot_age", r.TableHotAge, r.lifetime)
	r.Cold = r.keyword("cache_cold", r.Cold, coldEvictFirst, coldRefuse)

	const problem = "has no effect while tiering is off; set cache_tiering or cache_tiering.TABLE to time_range, column:NAME or provider:NAME"
	for table := range r.TableHotAge {
		r.refuseIf(!r.mayTier(table), "cache_hot_age."+table, problem)
	}
	if r.tiers() {
		r.HotAge, r.Cold = cmp.Or(r.HotAge, defaultHotAge), cmp.Or(r.Cold, coldEvictFirst)
		return
	}
	r.refuseIf(r.HotAge != 0, "cache_hot_age", problem)
	r.refuseIf(r.Cold != "", "cache_cold", problem)
}

// mayTier errs towards true, since only the catalog knows which names are one table.
func (r *resolver) mayTier(table string) bool {
	if tiering, ok := r.TableTiering[table]; ok {
		return tiering != age.Off
	}
	for other, tiering := range r.TableTiering {
		if tiering != age.Off && strings.EqualFold(bareName(other), bareName(table)) {
			return true
		}
	}
	return r.Tiering != age.Off
}

func (r *resolver) tiering(param, text string) string {
	kind, name, named := strings.Cut(text, ":")
	kind, name = strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(name)
	switch {
	case name != "" && kind+":" == age.ByColumn:
		return age.ByColumn + columnLabel(name)
	case name != "" && kind+":" == age.ByProvider:
		known := slices.Sorted(maps.Keys(r.Providers))
		r.refuseIf(len(known) == 0, param, "provider:NAME needs a function in Config.Providers, which NewConnector takes")
		r.refuseIf(r.Providers[name] == nil, param,
			"no such function in Config.Providers"+spelling.Hint(name, known)+"; it names "+strings.Join(known, ", "))
		return age.ByProvider + name
	case named:
		kind += ":"
	}
	return cmp.Or(r.keyword(param, kind, age.Off, age.ByTimeRange, age.ByColumn+"NAME", age.ByProvider+"NAME"), age.Off)
}

func (r *resolver) resolveRedis() {
	if r.Redis == "" {
		return
	}
	r.Redis = strings.TrimSpace(r.Redis)
	u, err := url.Parse(r.Redis)
	ok := err == nil && ((u.Scheme == "redis" || u.Scheme == "rediss") && u.Host != "" || u.Scheme == "unix" && u.Path != "")
	r.refuseIf(!ok, "cache_redis", wantRedis)
}

// perTable returns a checked copy of the settings param.TABLE.
func perTable[V any](r *resolver, param string, settings map[string]V, check func(param string, value V) V) map[string]V {
	if len(settings) == 0 {
		return nil
	}
	checked, seen := map[string]V{}, map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		table := r.name(param+".TABLE", key)
		r.refuseIf(seen[foldName(table)], param+"."+table, "is given twice")
		checked[table], seen[foldName(table)] = check(param+"."+table, settings[key]), true
	}
	return checked
}

// What a setting accepts, for messages about both a DSN and a Config.
const (
	wantWatches  = "want a comma list of database, etl, events, triggers or self"
	wantLifetime = "want a duration above 0, such as 30s, 5m or 7d"
	wantShare    = "want a share from 0 to 1, such as 0.01 or 1%"
	wantRedis    = "want a URL such as redis://host:6379/0, rediss://host or unix:///path"
	wantName     = `want names such as sales, public.sales or "Order Details"; a list has commas between them`
)
