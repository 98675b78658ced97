package soak

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/integration/soak/history"
	"github.com/freshsql/freshsql/internal/testdb"
)

const (
	cellTable = "rc"
	// cellRows are written. The row after them is idle.
	cellRows = 3
)

// A cell is a register among others in one table, so that writes meet in the same
// row and columns, in one of the two, or in neither. It keeps its ledger in a column
// of its own, since a trigger might make each write count for the whole table.
type cell struct {
	row int
	// side ends the names of its columns.
	side string
	// sees lists the registers in the results of its two queries.
	sees [2][]*register
}

func (r *rig) makeCells(t *testing.T) {
	t.Helper()
	testdb.Exec(t, r.bare, "create table "+cellTable+` (id int primary key,
		version_a bigint, w_a bigint, ledger_a text, version_b bigint, w_b bigint, ledger_b text)`)
	for row := 1; row <= cellRows+1; row++ {
		testdb.Exec(t, r.bare, fmt.Sprintf("insert into %s values (%d, 0, 0, '', 0, 0, '')", cellTable, row))
	}
	for _, side := range []string{"a", "b"} {
		var column []*register
		for row := 1; row <= cellRows+1; row++ {
			query := fmt.Sprintf("select version_%s, w_%[1]s from %s where id ", side, cellTable)
			column = append(column, &register{
				Register: history.NewRegister(), table: cellTable, cell: &cell{row: row, side: side}, shared: side == "b" && r.watch != "self",
				queries: [2]string{fmt.Sprint(query, "= ", row), fmt.Sprintf("%sbetween %d and %d order by id", query, row, row+1)},
			})
		}
		for i, reg := range column {
			reg.cell.sees = [2][]*register{{reg}, column[i:min(i+2, len(column))]}
		}
		r.cells = append(r.cells, column[:cellRows]...)
		if side == "a" {
			r.idleCell = column[cellRows]
		}
	}
}

func (c *cell) update(engine string, id int64) string {
	appended := fmt.Sprintf("ledger_%s || '%d '", c.side, id)
	if engine == "mysql" {
		appended = fmt.Sprintf("concat(ledger_%s, '%d ')", c.side, id)
	}
	return fmt.Sprintf("update %s set version_%s = version_%[2]s + 1, w_%[2]s = %d, ledger_%[2]s = %[4]s where id = %d", cellTable, c.side, id, appended, c.row)
}

func (c *cell) record(form int, rows []history.Value, span history.Span) error {
	if len(rows) != len(c.sees[form]) {
		return fmt.Errorf("%w from row %d: %v", errTorn, c.row, rows)
	}
	for i, reg := range c.sees[form] {
		reg.Read(rows[i], span)
	}
	return nil
}

// ledger returns the values after a version. It trims those that earlier calls returned.
func (c *cell) ledger(db *sql.DB, after int64) (applied []history.Value, _ error) {
	var version int64
	var text string
	where := fmt.Sprint(" where id = ", c.row)
	if err := db.QueryRow(fmt.Sprintf("select version_%s, ledger_%[1]s from %s", c.side, cellTable)+where).Scan(&version, &text); err != nil {
		return nil, err
	}
	writes, old := strings.Fields(text), 0
	for i, field := range writes {
		id, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return nil, err
		}
		if v := version - int64(len(writes)-1-i); v > after {
			applied = append(applied, history.Value{Version: v, Write: id})
		} else {
			old += len(field) + 1
		}
	}
	if old < 1000 {
		return applied, nil
	}
	return applied, execAll(db, fmt.Sprintf("update %s set ledger_%s = substr(ledger_%[2]s, %d)", cellTable, c.side, old+1)+where)
}

// besideWrites puts a floor on the hits of a row whose table the pool keeps writing.
// Nothing else reads that row, so each hit has outlived a write.
var besideWrites = fault{
	name: "only the pool writes",
	suits: func(s setup) bool {
		// MySQL has no GTIDs by default, so TestBinaryLog has a server of its own for this.
		return s.watch == "self" || s.watch == "database" && s.driver != "mysql"
	},
	inject: func(ro *round) error {
		const reads = 30
		ro.outsiders.Lock()
		defer ro.outsiders.Unlock()
		type counted struct{}
		ctx, hits := context.WithValue(context.Background(), counted{}, true), 0
		defer ro.cache.Observe(func(ctx context.Context, o freshsql.Outcome) {
			if ctx.Value(counted{}) != nil && o.Kind == "hit" {
				hits++
			}
		})()
		for i := range reads {
			ro.report(ro.writeInside(context.Background(), ro.cells[i%len(ro.cells)], style(i%int(styles))))
			ro.report(ro.readCached(ctx, ro.idleCell, i%2))
		}
		if hits < reads/3 {
			return fmt.Errorf("only %d of %d reads hit beside the writes: misses %v", hits, reads, ro.cache.Stats().MissesByReason)
		}
		return nil
	},
}
