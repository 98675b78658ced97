package codec

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func metadata(rows driver.Rows, i int) string {
	d := describe(rows)
	s, c := d.shape(i), (&reader{data: d.appendColumn(nil, i)}).column()
	return fmt.Sprintf("%v %q %v %v %v %v %v %v %v", s.scanType, c.databaseType, s.length, s.hasLength,
		c.precision, c.scale, c.hasPrecision, c.nullable, c.hasNullable)
}

// transcript spells out the metadata before the first row and on each, and the values.
func transcript(t *testing.T, rows driver.Rows, onRow func([]driver.Value) bool) string {
	var out strings.Builder
	row := make([]driver.Value, len(rows.Columns()))
	for {
		for i, name := range rows.Columns() {
			fmt.Fprintf(&out, "%s: %s: %T %#v", name, metadata(rows, i), row[i], row[i])
			if at, ok := row[i].(time.Time); ok {
				fmt.Fprintf(&out, " %v %p", at, at.Location())
			}
			out.WriteString("\n")
		}
		if err := rows.Next(row); errors.Is(err, io.EOF) {
			return out.String()
		} else if err != nil || !onRow(row) {
			t.Fatalf("row %v: %v", row, err)
		}
	}
}

var samples = map[string][]string{
	"postgres": {
		"set time zone 'America/New_York'",
		`create table t (a int2, b int8, c float4, d numeric(9,2), e varchar(7), f bytea, g bool,
			h timestamptz, i timestamp, j date, k timetz, l uuid, m jsonb, n int[], o interval)`,
		`insert into t values (1, 2, 'NaN', 1.5, 'é', '\x00ff', true, '2024-07-01 12:00+02', '2024-01-01 00:00:00.000001',
			'0044-03-15 BC', '12:00+05:30', gen_random_uuid(), '{"a": 1}', '{1,null}', '1 day')`,
		"insert into t default values",
		"insert into t (e, f, h, i) values ('', '', '1850-01-01', 'infinity')",
	},
	"mysql": {
		`create table t (a tinyint not null, b bigint unsigned, c float, d decimal(9,2), e varchar(7), f blob,
			g bit(3), h datetime(6), i date, j time, k json, l enum('x'), m double, n year)`,
		`insert into t values (-1, 18446744073709551615, 0.1, 1.5, 'é', x'00ff', 5, '2024-07-01 12:00:00.000001',
			'2024-01-01', '-30:00', '[1]', 'x', 1e300, 2024)`,
		"insert into t (a) values (0)",
		"insert into t (a, e, f) values (0, '', '')",
	},
	"sqlite": {
		"create table t (a, b boolean, c datetime, d text)",
		`insert into t values (1, 1, '2024-07-01 12:00:00+05:45', 'x'), ('one', null, 1700000000, null),
			(null, 0, '2024-07-01 12:00:00', null), (1.5, 'no', 'never', ''), (x'00', 1, null, x''), (x'', 1, 1, 'y')`,
	},
}

func TestReplayMatchesTheDriver(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		if target.Engine == "sqlite" {
			target.DSN += "&_inttotime=1" // times then come from both text and numbers
		}
		db := target.Open(t)
		db.SetMaxOpenConns(1)
		testdb.Exec(t, db, samples[target.Engine]...)
		conn, err := db.Conn(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		for _, query := range []string{"select * from t", "select * from t where 1 = 0", "select null, count(*) from t"} {
			if err := conn.Raw(func(raw any) error {
				rows, err := raw.(driver.QueryerContext).QueryContext(t.Context(), query, nil)
				if err != nil {
					return err
				}
				defer rows.Close()
				var r Recorder
				r.Start(rows, 1<<20, NewAllowance(1<<20))
				want := transcript(t, rows, r.Add)
				if got := transcript(t, replay(decode(t, r.Bytes())), func([]driver.Value) bool { return true }); got != want {
					t.Errorf("%s: got\n%s\nwant\n%s", query, got, want)
				}
				return nil
			}); err != nil {
				t.Fatal(err)
			}
		}
	})
}
