package shared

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
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/keying"
)

// An origin is what a local key leaves out, since it is the same for a whole cache.
type origin struct {
	// options is for databases that report their identity, and whole for the rest.
	options, whole keying.Key
	dsn            string
	hasDSN         bool
}

func originOf(o Options, source string) origin {
	text, hasDSN := dsn.Of(o.Connector)
	year := time.Now().Year()
	parts := append([]string{
		fmt.Sprint(Format, hasDSN), source, driverRelease(o.Connector.Driver()),
		fmt.Sprint(time.Date(year, 1, 1, 0, 0, 0, 0, time.Local).Format("MST-0700"), time.Date(year, 7, 1, 0, 0, 0, 0, time.Local).Format("MST-0700")),
	}, slices.Concat(o.Watches, dsn.Options(text))...)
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

// keyOf returns a read's key in the store, or "" if it has none.
func (t *Tier) keyOf(ctx context.Context, s *session.Session, r *session.Read, material []byte) string {
	if s.Conn.Server.Private || r.Private {
		return ""
	}
	if why := t.unshareable(ctx, s, r); why != "" {
		t.Log.Once("unshared "+why, "servers share writes and purges through Redis, but not results: "+why)
		return ""
	}
	origin := t.origin.options
	if s.Traits().Mute {
		origin = t.origin.whole
	}
	key := keying.Digest(string(origin[:]), s.Location.Name, r.MaxAge.String(), string(material))
	return hex.EncodeToString(key[:])
}

// unshareable returns why another process could not be sure of the result, or "".
func (t *Tier) unshareable(ctx context.Context, s *session.Session, r *session.Read) string {
	switch {
	case t.remote.Source == "" && !t.origin.hasDSN:
		return "a connector hides its driver's options; add source=NAME to the Redis URL, with another name for each set of options"
	case s.Traits().Embedded && s.Monitor().DropsAll(s.WatchesOf(r)):
		return s.Traits().Name + "'s data_version does not compare between processes; use another cache_watch"
	case s.Location.Identified == s.Conn.Identified:
		return ""
	}
	name, why := t.locate(ctx, s)
	if why == "" {
		s.Location.Identified, s.Location.Name = s.Conn.Identified, name
	}
	return why
}

// locate returns what tells the database from others with the same identity, or why it cannot.
func (t *Tier) locate(ctx context.Context, s *session.Session) (name, why string) {
	const remedy = "add source=NAME to the Redis URL, with another name for each database"
	file := s.Conn.Identity.File
	var parts []string
	if s.Traits().Mute {
		if t.remote.Source != "" {
			return "", ""
		}
		var ok bool
		if file, ok = place(t.origin.dsn); !ok {
			return "", "this database cannot say which it is; " + remedy
		}
		parts = surroundings()
		t.Log.Once("one host", "this database cannot say which it is, so its results are shared only within this host; "+remedy)
	}
	var err error
	if !s.Briefly(ctx, func(ctx context.Context) { name, err = s.Monitor().Dialect.Instance(ctx, s.Conn.DB) }) || err != nil {
		return "", "asking the database server which it is has failed"
	}
	digest := keying.Digest(append(parts, name, dialect.FileID(file), birth(file))...)
	return string(digest[:]), ""
}
