package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
)

// An object is something that installing triggers has made, in any format.
type object struct{ kind, name string }

// objectsQuery lists each object before those that it needs.
var objectsQuery = unionAll(
	selectFact("trigger", "1", "trigger_name", "''")+` from information_schema.triggers where event_object_schema = database()
		and trigger_name rlike '^freshsql_[0-9a-f]{16}_(insert|update|delete)(`+triggerSuffix+`)?$'`,
	selectFact("view", "2", "table_name", "''")+` from information_schema.tables where table_schema = database()
		and table_name = 'freshsql_state'`,
	selectFact("procedure", "3", "routine_name", "''")+` from information_schema.routines where routine_schema = database()
		and routine_name in ('freshsql_write', 'freshsql_facts', 'freshsql_count')`,
	selectFact("table", "4", "table_name", "''")+` from information_schema.tables where table_schema = database()
		and table_name in `+sqlList(ownTables)) + " order by 2, 3"

func listObjects(ctx context.Context, c dialect.Conn) (objects []object, err error) {
	rows, err := c.Query(ctx, objectsQuery)
	for _, row := range rows {
		objects = append(objects, object{row[0], row[2]})
	}
	return objects, err
}

func dropObjects(objects []object, unwanted func(object) bool) (statements []string) {
	for _, o := range objects {
		if unwanted(o) {
			statements = append(statements, "drop "+o.kind+" if exists "+o.name)
		}
	}
	return statements
}

var _ dialect.Undoer = new(signals)

// undoTime is how long a change may go on after its context has ended. Cancelling
// a statement costs the connection, which is needed to take the others back.
const undoTime = 30 * time.Second

// ApplyOrUndo keeps other installers out from start to end, so that whatever is new is its own.
func (*signals) ApplyOrUndo(ctx context.Context, c dialect.Conn, steps [][]string, apply dialect.ApplyStep) error {
	lasting, done := clock.OutliveBy(ctx, undoTime)
	defer done()
	return withInstallLock(ctx, lasting, c, func() error {
		before, err := listObjects(lasting, c)
		if err != nil {
			return err
		}
		// Once the view is in place, readers rely on the new objects.
		inUse := false
		for _, step := range steps {
			if err = ctx.Err(); err == nil {
				err = explain(apply(lasting, step))
			}
			switch {
			case err != nil && inUse:
				return fmt.Errorf("the triggers work, but install must run again to remove what they replace: %w", err)
			case err != nil:
				return undo(lasting, c, before, apply, err)
			}
			inUse = inUse || strings.HasPrefix(step[0], createView)
		}
		return nil
	})
}

// undo drops what is new since before, and returns the cause.
func undo(ctx context.Context, c dialect.Conn, before []object, apply dialect.ApplyStep, cause error) error {
	after, err := listObjects(ctx, c)
	if drops := dropObjects(after, func(o object) bool { return !slices.Contains(before, o) }); len(drops) > 0 {
		err = apply(ctx, drops)
	}
	if err != nil {
		return fmt.Errorf("%w; some objects may be left, so run this again, or uninstall: %w", cause, err)
	}
	return cause
}

func explain(err error) error {
	if isError(err, untrustedCreator) {
		return fmt.Errorf("with the binary log on, triggers need the SUPER privilege, or the server's setting log_bin_trust_function_creators = 1: %w", err)
	}
	return err
}
