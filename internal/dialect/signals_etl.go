package dialect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ReadETL returns a stamp that stands for every value in the query's result,
// or "" if the result holds nothing but NULL and empty text.
func (s Signals) ReadETL(ctx context.Context, c Conn, query string) (string, error) {
	rows, err := s.sql.Query(ctx, c, strings.TrimRight(query, "; \t\r\n"))
	if err != nil {
		return "", err
	}
	if len(rows) == 1 && len(rows[0]) == 1 {
		return rows[0][0], nil
	}
	if strings.Join(slices.Concat(rows...), "") == "" {
		return "", nil
	}
	spelled := make([]string, len(rows))
	for i, row := range rows {
		spelled[i] = fmt.Sprintf("%q", row)
	}
	return Digest(spelled), nil
}

// PlanETL creates the timestamp's table. It starts empty, so nothing is cached
// until the first stamp. A table that has its name must have its column.
func (s Signals) PlanETL(ctx context.Context, c Conn, table string) (Change, error) {
	ch, err := s.planTable(ctx, c, table, "etl_timestamp {time} not null primary key")
	if err != nil || len(ch.Steps) > 0 {
		return ch, err
	}
	quoted, _ := s.quoteTyped(table) // planTable has parsed it
	columns, err := s.sql.Columns(ctx, c, quoted)
	if err == nil && !slices.ContainsFunc(columns, func(column []string) bool { return strings.EqualFold(column[0], "etl_timestamp") }) {
		err = fmt.Errorf("table %q exists, and has no column etl_timestamp", table)
	}
	return ch, err
}

// Stamp writes the present time to the timestamp's table.
func (s Signals) Stamp(ctx context.Context, c Conn, typed string) error {
	table, err := s.quoteTyped(typed)
	if err != nil {
		return err
	}
	// In a column of whole seconds two stamps can be equal, so retry until the value moves.
	for range 12 {
		var moved bool
		write := func() (err error) {
			moved, err = s.writeStamp(ctx, c, table)
			return err
		}
		if s.installer == nil {
			err = write()
		} else {
			// Two first stamps at once would leave two rows.
			err = s.transact(ctx, c, write)
		}
		if moved || err != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
	return fmt.Errorf("table %q is unchanged: its column is too coarse to tell this load from the last", typed)
}

// writeStamp updates a table of one row. Any other is empty or a history, and gets a new row.
func (s Signals) writeStamp(ctx context.Context, c Conn, table string) (moved bool, err error) {
	read := "select count(*), max(etl_timestamp) from " + table
	before, err := c.Row(ctx, 2, read)
	if err != nil {
		return false, err
	}
	write := "insert into " + table + " (etl_timestamp) values (" + s.sql.Now() + ")"
	if before[0] == "1" {
		write = "update " + table + " set etl_timestamp = " + s.sql.Now()
	}
	if err := c.Exec(ctx, write); err != nil {
		return false, err
	}
	after, err := c.Row(ctx, 2, read)
	return !slices.Equal(before, after), err
}
