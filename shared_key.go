package freshsql

import (
	"context"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/shared"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

// An origin is what a local key leaves out, since it is the same for a whole cache.
type origin struct {
	// options is for databases that report their identity, and whole for the rest.
	options, whole keying.Key
	dsn            string
	hasDSN         bool
}

func originOf(wrapped driver.Connector, c *Config, source string) origin {
	text, hasDSN := dsn.Of(wrapped)
	year := time.Now().Year()
	parts := append([]string{
		fmt.Sprint(shared.Format, hasDSN), source, driverRelease(wrapped.Driver()),
		fmt.Sprint(time.Date(year, 1, 1, 0, 0, 0, 0, time.Local).Format("MST-0700"), time.Date(year, 7, 1, 0, 0, 0, 0, time.Local).Format("MST-0700")),
		// Evidence compares only between servers that watch the same things.
		fmt.Sprint(slices.Sorted(slices.Values(c.Watch)), slices.Sorted(slices.Values(c.ETLTables))), c.ETLQuery, c.EventTable,
	}, dsn.Options(text)...)
	return origin{keying.Digest(parts...), keying.Digest(append(parts, text)...), text, hasDSN}
}

// driverRelease names a driver and its version, since the next may return other types.
func driverRelease(d driver.Driver) string {
	pkg := dialect.PackageOf(d)
	release := fmt.Sprintf("%s %T", pkg, d)
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if strings.HasPrefix(pkg+"/", module.Path+"/") {
				release += " " + module.Version
			}
		}
	}
	return release
}

// An instance is what locate said under the identity of the given time.
type instance struct {
	identified invalidate.Time
	name       string
}

// sharedKey returns the read's key in the shared tier, or "" if it has none.
func (s *session) sharedKey(ctx context.Context, r *read) string {
	t := s.cache.shared
	if s.Server.Private || r.private {
		return ""
	}
	if why := s.unshareable(ctx, r); why != "" {
		s.cache.warnOnce("unshared "+why, "servers share writes and purges through Redis, but not results: "+why)
		return ""
	}
	origin := t.origin.options
	if s.dialect() == parser.Generic {
		origin = t.origin.whole
	}
	key := keying.Digest(string(origin[:]), s.instance.name, r.maxAge.String(), string(r.material))
	return hex.EncodeToString(key[:])
}

// unshareable returns why another server could not be sure of the result, or "".
func (s *session) unshareable(ctx context.Context, r *read) string {
	t := s.cache.shared
	switch {
	case t.Source == "" && !t.origin.hasDSN:
		return "a connector hides its driver's options; add source=NAME to the Redis URL, with another name for each set of options"
	case s.dialect() == parser.SQLite && s.watchesOf(r).Has(invalidate.Database):
		return "SQLite's data_version does not compare between processes; use another cache_watch"
	case s.instance.identified == s.Identified:
		return ""
	}
	name, why := s.locate(ctx)
	if why == "" {
		s.instance = instance{s.Identified, name}
	}
	return why
}

// locate returns what tells the database from others with the same identity, or why it cannot.
func (s *session) locate(ctx context.Context) (name, why string) {
	const remedy = "add source=NAME to the Redis URL, with another name for each database"
	t, kind, file := s.cache.shared, s.dialect(), s.Identity.File
	var parts []string
	if kind == parser.Generic && t.Source == "" {
		var ok bool
		if file, ok = shared.Place(t.origin.dsn); !ok {
			return "", "this database cannot say which it is; " + remedy
		}
		// An address such as db or localhost, like SQLite's path, means the same only on one host.
		kind, parts = parser.SQLite, shared.Surroundings()
		s.cache.warnOnce("one host", "this database cannot say which it is, so its results are shared only within this host; "+remedy)
	}
	var err error
	if !s.briefly(ctx, func(ctx context.Context) { name, err = dialect.Instance(ctx, kind, s.Conn) }) || err != nil {
		return "", "asking the database server which it is has failed"
	}
	digest := keying.Digest(append(parts, name, dialect.FileID(file), shared.Birth(file))...)
	return string(digest[:]), ""
}
