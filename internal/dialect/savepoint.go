package dialect

import (
	"context"
	"database/sql/driver"
	"errors"
	"reflect"
)

const savepoint, undo = "savepoint freshsql", "rollback to freshsql; release freshsql"

// errInTransaction refuses a statement that might end or change the caller's transaction.
var errInTransaction = errors.New("only a query can be sent inside the caller's transaction")

// queryUnderSavepoint undoes all that a query did inside the caller's transaction, a
// failure included. Without arguments it takes lib/pq and pgx one round trip.
func (c Conn) queryUnderSavepoint(ctx context.Context, text string, args []driver.NamedValue) (rows [][]string, err error) {
	c.InTransaction = false
	script, pgx := savepoint+"; "+text+"\n; "+undo, reflect.ValueOf(c.Real).MethodByName("Conn")
	switch {
	case len(args) == 0 && c.Known && c.PQ:
		rows, err = c.Query(ctx, script)
	case len(args) == 0 && c.Known && c.PGX && pgx.IsValid():
		rows, err = runScript(ctx, pgx.Call(nil)[0], script)
	default:
		if err := c.Exec(ctx, savepoint); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, c.Restore(ctx, undo)) }()
		return c.QueryValues(ctx, text, args)
	}
	if state := SQLState(err); state != "" && state != "25P02" { // else it has run to its end, or never began
		err = errors.Join(err, c.Restore(ctx, undo))
	}
	return rows, err
}

// runScript returns the rows of a script's second statement. A *pgx.Conn would give only
// those of the first, so it goes to the *pgconn.PgConn, which this package may not import.
func runScript(ctx context.Context, conn reflect.Value, script string) (all [][]string, _ error) {
	const boolean = 16
	reader := conn.MethodByName("PgConn").Call(nil)[0].MethodByName("Exec").Call([]reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(script)})[0]
	results := reader.MethodByName("ReadAll").Call(nil)
	if err, failed := results[1].Interface().(error); failed {
		return nil, err
	}
	result := results[0].Index(1).Elem()
	rows, _ := result.FieldByName("Rows").Interface().([][][]byte)
	for _, values := range rows {
		row := make([]string, len(values))
		for i, value := range values {
			if row[i] = string(value); value != nil && result.FieldByName("FieldDescriptions").Index(i).FieldByName("DataTypeOID").Uint() == boolean {
				row[i] = AsText(row[i] == "t")
			}
		}
		all = append(all, row)
	}
	return all, nil
}
