package rig

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/units"
)

// parseDSN returns the real driver's part of a DSN, and the Config that its parameters
// spell: cache_max_staleness sets MaxStaleness, and cache_ttl.t sets TableTTL["t"].
// A rig needs a Config, since a DSN cannot carry a logger or a wrapped connector.
func parseDSN(text string) (rest string, config freshsql.Config, err error) {
	rest, params, err := dsn.Split(text)
	if err != nil {
		return "", config, err
	}
	for _, param := range params {
		if err := set(&config, param); err != nil {
			return "", config, fmt.Errorf("%s: %w", param.Name, err)
		}
	}
	return rest, config, nil
}

func set(config *freshsql.Config, param dsn.Param) error {
	name, table, perTable := strings.Cut(strings.TrimPrefix(param.Name, "cache_"), ".")
	if name = strings.ReplaceAll(name, "_", ""); perTable {
		name = "table" + name
	}
	field := reflect.ValueOf(config).Elem().FieldByNameFunc(func(s string) bool { return strings.EqualFold(s, name) })
	if !field.IsValid() {
		return fmt.Errorf("no field of Config is called %s", name)
	}
	if !perTable {
		return parse(field, param.Value)
	}
	if field.IsNil() {
		field.Set(reflect.MakeMap(field.Type()))
	}
	value := reflect.New(field.Type().Elem()).Elem()
	err := parse(value, param.Value)
	field.SetMapIndex(reflect.ValueOf(table), value)
	return err
}

func parse(into reflect.Value, text string) (err error) {
	switch p := into.Addr().Interface().(type) {
	case *string:
		*p = text
	case *[]string:
		*p = strings.Split(text, ",")
	case *bool:
		*p, err = strconv.ParseBool(text)
	case *float64:
		*p, err = strconv.ParseFloat(text, 64)
	case *int64:
		*p, err = units.ParseSize(text)
	case *time.Duration:
		*p, err = units.ParseDuration(text)
	default:
		err = fmt.Errorf("a parameter cannot spell a %s", into.Type())
	}
	return err
}
