package freshsql

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/spelling"
	"github.com/freshsql/freshsql/internal/units"
)

// parseDSN returns the real driver's part of a DSN, and the Config that its
// cache_* parameters spell. The Config is not yet resolved.
func parseDSN(text string) (rest string, cfg Config, err error) {
	rest, params, err := dsn.Split(text)
	if err != nil {
		return "", Config{}, err
	}
	setters, seen := cfg.setters(), map[string]bool{}
	for _, param := range params {
		err := setters.apply(param)
		if seen[param.Name] {
			err = errors.New("is given twice; a list has commas between its items")
		}
		if err != nil {
			return "", Config{}, fmt.Errorf("freshsql: %s: %w", param.Label(), err)
		}
		seen[param.Name] = true
	}
	return rest, cfg, nil
}

// A setter parses the value of a parameter into its field. The table is what
// follows the dot in the parameter's name.
type setter func(table, value string) error

type setters map[string]setter

// tableSuffix ends the key of a setter that takes a table.
const tableSuffix = ".TABLE"

func (c *Config) setters() setters {
	tiering := nonEmpty("want off, time_range, column:NAME or provider:NAME")
	return setters{
		"cache_driver":        setField(&c.Driver, nonEmpty("want the name of a registered driver, such as postgres, pgx, mysql or sqlite")),
		"cache_dialect":       setField(&c.Dialect, nonEmpty("want postgres, mysql, sqlite or generic")),
		"cache_trust_driver":  setField(&c.TrustDriver, parseSwitch),
		"cache_watch":         setField(&c.Watch, nonEmptyList(wantWatches)),
		"cache_max_staleness": setField(&c.MaxStaleness, units.ParseDuration),
		"cache_size":          setField(&c.Size, parsePositiveSize),
		"cache_max_result":    setField(&c.MaxResult, parsePositiveSize),
		"cache_ttl":           setField(&c.TTL, parseLifetime),
		"cache_ttl.TABLE":     setEntry(&c.TableTTL, parseLifetime),
		"cache_tables":        setField(&c.Tables, nonEmptyList(wantName)),
		"cache_skip_tables":   setField(&c.SkipTables, nonEmptyList(wantName)),
		"cache_functions":     setField(&c.Functions, nonEmptyList("want a comma list of functions, or *")),
		"cache_etl_query":     setField(&c.ETLQuery, nonEmpty("want a query such as "+defaultETLQuery)),
		"cache_etl_tables":    setField(&c.ETLTables, nonEmptyList(wantName)),
		"cache_event_table":   setField(&c.EventTable, nonEmpty(wantName)),
		"cache_tiering":       setField(&c.Tiering, tiering),
		"cache_tiering.TABLE": setEntry(&c.TableTiering, tiering),
		"cache_hot_age":       setField(&c.HotAge, parseLifetime),
		"cache_hot_age.TABLE": setEntry(&c.TableHotAge, parseLifetime),
		"cache_cold":          setField(&c.Cold, nonEmpty("want evict_first or refuse")),
		"cache_verify":        setField(&c.Verify, parseShare),
		"cache_redis":         setField(&c.Redis, nonEmpty(wantRedis)),
	}
}

func (s setters) apply(param dsn.Param) error {
	key, table, hasTable := strings.Cut(param.Name, ".")
	if hasTable {
		key += tableSuffix
	}
	if set := s[key]; set != nil {
		return set(table, strings.TrimSpace(param.Value))
	}
	known := slices.Sorted(maps.Keys(s))
	hint := spelling.Hint(key, known)
	if plain := strings.TrimSuffix(key, tableSuffix); s[plain] != nil {
		hint = " (" + plain + " takes no table)"
	}
	return fmt.Errorf("unknown parameter%s; the parameters are %s", hint, strings.Join(known, ", "))
}

func setField[V any](field *V, parse func(string) (V, error)) setter {
	return func(_, value string) (err error) {
		*field, err = parse(value)
		return err
	}
}

func setEntry[V any](field *map[string]V, parse func(string) (V, error)) setter {
	return func(table, value string) (err error) {
		if *field == nil {
			*field = map[string]V{}
		}
		(*field)[table], err = parse(value)
		return err
	}
}

// The parsers below refuse an empty or zero value, which a Config would take for the default.

func nonEmpty(want string) func(string) (string, error) {
	return func(value string) (string, error) {
		if value == "" {
			return "", errors.New(want)
		}
		return value, nil
	}
}

func nonEmptyList(want string) func(string) ([]string, error) {
	return func(value string) ([]string, error) {
		items := splitNames([]string{value})
		if items == nil {
			return nil, errors.New(want)
		}
		return items, nil
	}
}

func parsePositiveSize(value string) (int64, error) {
	size, err := units.ParseSize(value)
	if err == nil && size == 0 {
		err = errors.New("want a size above 0, such as 8MiB")
	}
	return size, err
}

func parseLifetime(value string) (time.Duration, error) {
	d, err := units.ParseDuration(value)
	if err == nil && d == 0 {
		err = errors.New(wantLifetime)
	}
	return d, err
}

func parseShare(value string) (float64, error) {
	number, percent := strings.CutSuffix(value, "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil {
		return 0, errors.New(wantShare)
	}
	if percent {
		share /= 100
	}
	return share, nil
}

func parseSwitch(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "on", "yes", "1":
		return true, nil
	case "false", "off", "no", "0":
		return false, nil
	}
	return false, errors.New("want true or false")
}
