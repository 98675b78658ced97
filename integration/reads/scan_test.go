//go:build go1.27

package reads

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A nativeOnly has pgx's own scanning methods, and is no sql.Scanner.
type nativeOnly struct{ Got string }

func (n *nativeOnly) note(v any) error { n.Got = fmt.Sprint(v); return nil }

func (n *nativeOnly) ScanInt64(v pgtype.Int8) error              { return n.note(v) }
func (n *nativeOnly) ScanFloat64(v pgtype.Float8) error          { return n.note(v) }
func (n *nativeOnly) ScanBool(v pgtype.Bool) error               { return n.note(v) }
func (n *nativeOnly) ScanUint32(v pgtype.Uint32) error           { return n.note(v) }
func (n *nativeOnly) ScanDate(v pgtype.Date) error               { return n.note(v) }
func (n *nativeOnly) ScanTimestamp(v pgtype.Timestamp) error     { return n.note(v) }
func (n *nativeOnly) ScanTimestamptz(v pgtype.Timestamptz) error { return n.note(v) }

var scanValues = []string{
	"array[v, id]", "array['a', null]", "'{}'::int[]", "null::int[]", "int4range(1, v)", "'{[1,3)}'::int4multirange",
	"jsonb_build_object('A', v)", "'[1, 2]'::json", "'null'::jsonb", "'<a/>'::xml", `row(v, 'x')::"Pair"`,
	"array['ok']::mood[]", "'10.0.0.0/8'::cidr", "'1 day'::interval", "1.50", "''::text", "'x'::varchar",
	"'6ba7b810-9dad-11d1-80b4-00c04fd430c8'::uuid", `'\x0001'::bytea`, "''::bytea", "v", "v::int2", "v::int8", "null::int",
	"v::oid", "true", "0.1::float4", "'NaN'::float8", "1e20::float8", "make_date(2020, 1, 2)", "'-infinity'::date", "'infinity'::timestamp",
	"make_timestamp(2020, 1, 2, 3, 4, 5.5)", "to_timestamp(1600000000.25)", "'-infinity'::timestamptz",
}

func scanDestinations() []any {
	return []any{
		new(any), new(string), new(*string), new(int64), new(float32), new(bool), new([]byte), new(time.Time),
		new(time.Duration), new(sql.NullString), new(json.RawMessage), new(pgtype.Numeric), new(uuid.UUID),
		new([]int64), new(*[]int32), new([]*string), new([]any), new([2]int), new(map[string]any), new(netip.Prefix),
		new(pgtype.Array[int32]), new(pgtype.FlatArray[byte]), new(pgtype.Range[int32]), new(pgtype.PreallocBytes),
		new(pgtype.Multirange[pgtype.Range[int32]]), new(nativeOnly), new(struct {
			A int
			B string
		}),
		nil, (*[]int64)(nil), (*sql.NullString)(nil), 7,
	}
}

// isScannedByChance reports whether pgx takes any of several plans for a NULL, in a map's order.
func isScannedByChance(dest any) bool {
	switch dest.(type) {
	case *uuid.UUID, *[2]int, *netip.Prefix:
		return true
	}
	return false
}

// scanEveryWay describes what each column of a query's row does to each destination.
func scanEveryWay(r *rig.Rig, rows *sql.Rows, err error) (outcomes []string) {
	r.T.Helper()
	r.Check(err)
	defer rows.Close()
	for rows.Next() {
		for column, value := range scanValues {
			for _, dest := range scanDestinations() {
				if strings.Contains(value, "Pair") && strings.HasPrefix(fmt.Sprintf("%T", dest), "*pgtype.") {
					continue // pgx panics on some
				}
				if strings.HasPrefix(value, "null") && isScannedByChance(dest) {
					continue
				}
				all := make([]any, len(scanValues))
				for i := range all {
					all[i] = new(any)
				}
				all[column] = dest
				err := rows.Scan(all...)
				shown, jsonErr := json.Marshal(dest)
				if jsonErr != nil {
					shown = fmt.Append(nil, reflect.Indirect(reflect.ValueOf(dest)))
				}
				outcomes = append(outcomes, fmt.Sprintf("%s into %T: %s, %v", value, dest, shown, err))
			}
		}
	}
	r.Check(rows.Err())
	return outcomes
}

func TestScansOfPGX(t *testing.T) {
	target := testdb.PGX(t)
	rig.New(t, target, "", `create type "Pair" as (a int, b text)`, "create type mood as enum ('ok')")
	registerPair := stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		pair, err := conn.LoadType(ctx, `"Pair"`)
		if err == nil {
			conn.TypeMap().RegisterType(pair)
		}
		return err
	})
	table := "create table odd as select "
	for i, value := range scanValues {
		table += fmt.Sprintf("%s c%d,", value, i)
	}
	testdb.Exec(t, target.Open(t), strings.TrimSuffix(table, ",")+" from t where id = 1")
	const query = "select * from odd"

	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeSimpleProtocol} {
		t.Run(mode.String(), func(t *testing.T) {
			config, err := pgx.ParseConfig(target.DSN)
			if err != nil {
				t.Fatal(err)
			}
			config.DefaultQueryExecMode, config.RuntimeParams["timezone"] = mode, "Asia/Kolkata"
			r := rig.Open(t, target, "", func(driver.Connector, *freshsql.Config) driver.Connector {
				return stdlib.GetConnector(*config, registerPair)
			})
			bare := stdlib.OpenDB(*config, registerPair)
			defer bare.Close()
			for name, scan := range map[string]func(*sql.DB) []string{
				"plain":    func(db *sql.DB) []string { return scanEveryWay(r, db.Query(query)) },
				"own mode": func(db *sql.DB) []string { return scanEveryWay(r, db.Query(query, pgx.QueryExecModeExec)) },
				"prepared": func(db *sql.DB) []string {
					stmt, err := db.Prepare(query)
					r.Check(err)
					defer stmt.Close()
					return scanEveryWay(r, stmt.Query())
				},
				"bypass": func(db *sql.DB) []string {
					return scanEveryWay(r, db.QueryContext(freshsql.Bypass(t.Context()), query))
				},
			} {
				want, before := scan(bare), r.Cache.Stats().Hits
				for call := range 3 {
					got := scan(r.App)
					for i := range want {
						if got[i] != want[i] {
							t.Errorf("%s, call %d\n got %s\nwant %s", name, call, got[i], want[i])
						}
					}
				}
				if hit := r.Cache.Stats().Hits > before; hit == (name == "bypass") {
					t.Errorf("%s: hit is %t", name, hit)
				}
			}
		})
	}
}

func TestScansOfKnownDriversHit(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=self")
		for _, fresh := range scanDestinations() {
			if v := reflect.ValueOf(fresh); v.Kind() != reflect.Pointer || v.IsNil() {
				continue
			}
			scan := func(db *sql.DB) string {
				dest := reflect.New(reflect.TypeOf(fresh).Elem()).Interface()
				err := db.QueryRow(sumT).Scan(dest)
				shown, _ := json.Marshal(dest)
				return fmt.Sprint(string(shown), err)
			}
			r.Exec(r.App, "update t set v = v + 1")
			for range 2 {
				if got, want := scan(r.App), scan(r.Out); got != want {
					t.Errorf("%T: got %s, want %s", fresh, got, want)
				}
			}
		}
		r.Hit(sumT)
	})
}

// A heldConn is a wrapper that hands on the driver's own rows.
type heldConn struct{ *stdlib.Conn }

type holdingConnector struct{ driver.Connector }

func (c holdingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return heldConn{conn.(*stdlib.Conn)}, nil
}

func TestScansOfWrappedPGX(t *testing.T) {
	r := rig.Open(t, testdb.PGX(t), "", func(c driver.Connector, _ *freshsql.Config) driver.Connector { return holdingConnector{c} })
	for range 3 {
		var list []int64
		r.Check(r.App.QueryRowContext(freshsql.Scope(t.Context(), "a"), "select array[1, abs($1::int)]", -2).Scan(&list))
		if fmt.Sprint(list) != "[1 2]" {
			t.Fatalf("got %v", list)
		}
	}
	if r.Cache.Stats().Hits == 0 {
		t.Error("no hit")
	}
}
