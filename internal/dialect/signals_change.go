package dialect

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

const (
	// Format is the version of all that freshsql installs, but for a RowLog and MySQL's triggers.
	Format = "1"
	// FormatMark tells a table that freshsql made from the user's own.
	FormatMark = "freshsql_format_" + Format
	// CompoundEnd ends a statement that has others inside it, for which a client needs another delimiter.
	CompoundEnd = "\nend counting"
)

var (
	anyFormatMark = regexp.MustCompile(`freshsql_format_(\d+)`)

	errNeedsDialect = errors.New("this needs PostgreSQL, MySQL or SQLite, and the dialect is generic")

	// ErrNotOurs is returned for a table that would be dropped, though freshsql did not make it.
	ErrNotOurs = errors.New("it was not installed by freshsql")
)

// A Change is the SQL that takes a database from its present state to a wanted one.
type Change struct {
	// Steps are transactions, each a list of statements. A step may be run twice.
	Steps [][]string
	// Skipped lists the tables that are left out, each as "name: reason".
	Skipped []string
	// Covered counts the tables that were asked for, and have triggers after the change.
	Covered int
}

// Add appends a step, unless it is empty.
func (ch *Change) Add(statements ...string) {
	if len(statements) > 0 {
		ch.Steps = append(ch.Steps, statements)
	}
}

// Skip records why a table is left out.
func (ch *Change) Skip(table catalog.Name, reason string) {
	ch.Skipped = append(ch.Skipped, table.String()+": "+reason)
}

// Script spells the change for a migration tool or a database's own client.
func (ch Change) Script() string {
	var script strings.Builder
	for _, step := range ch.Steps {
		for _, statement := range step {
			if strings.HasSuffix(statement, CompoundEnd) {
				script.WriteString("DELIMITER //\n" + statement + "//\nDELIMITER ;\n")
			} else {
				script.WriteString(statement + ";\n")
			}
		}
	}
	return script.String()
}

// ApplyStep runs one step of a change.
type ApplyStep func(ctx context.Context, step []string) error

// An Undoer is an Installer whose DDL no transaction can take back.
type Undoer interface {
	// ApplyOrUndo applies the steps. If one fails, it drops what they have made.
	ApplyOrUndo(ctx context.Context, c Conn, steps [][]string, apply ApplyStep) error
}

// Apply makes a change. If it fails, the steps before the failure stay, except with an Undoer.
func (s Signals) Apply(ctx context.Context, c Conn, ch Change) error {
	apply := func(ctx context.Context, step []string) error {
		return s.transact(ctx, c, func() error {
			for _, statement := range step {
				if err := c.Exec(ctx, statement); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if undoer, ok := s.installer.(Undoer); ok && len(ch.Steps) > 0 {
		return undoer.ApplyOrUndo(ctx, c, ch.Steps, apply)
	}
	for _, step := range ch.Steps {
		if err := apply(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (s Signals) transact(ctx context.Context, c Conn, f func() error) error {
	if s.installer == nil {
		return errNeedsDialect
	}
	return s.installer.WithLongWait(ctx, c, func() error {
		err := c.Exec(ctx, s.installer.Begin())
		if err == nil {
			err = f()
		}
		if err == nil {
			err = c.Exec(ctx, "commit")
		}
		if err != nil {
			// This fails where the error has ended the transaction already.
			_ = c.Exec(context.WithoutCancel(ctx), "rollback")
		}
		return err
	})
}

// plan runs a function that reads the database to work out a change.
func (s Signals) plan(ctx context.Context, c Conn, f func() (Change, error)) (ch Change, err error) {
	if s.installer == nil {
		return ch, errNeedsDialect
	}
	err = s.installer.WithLongWait(ctx, c, func() (err error) {
		ch, err = f()
		return err
	})
	return ch, err
}

// CreateConstrained is a CreateTable that puts FormatMark in the name of a constraint.
// Unlike a comment, that cannot land on a table that was there before.
func CreateConstrained(table, columns string) string {
	return fmt.Sprintf("create table if not exists %s (\n  %s,\n  constraint %s check (1 = 1)\n)", table, columns, FormatMark)
}

// planTable creates a table with the given columns, unless one has that name.
func (s Signals) planTable(ctx context.Context, c Conn, typed, columns string) (Change, error) {
	return s.plan(ctx, c, func() (ch Change, err error) {
		if found, _, err := s.inspect(ctx, c, typed); found || err != nil {
			return ch, err
		}
		table, err := s.quoteTyped(typed)
		fill := strings.NewReplacer("{time}", s.installer.TimeType(), "{now}", s.sql.Now())
		ch.Add(s.installer.CreateTable(table, fill.Replace(columns)))
		return ch, err
	})
}

// PlanDrop drops an ETL or event table. Unless forced, one that freshsql did
// not make gives ErrNotOurs.
func (s Signals) PlanDrop(ctx context.Context, c Conn, typed string, force bool) (Change, error) {
	return s.plan(ctx, c, func() (ch Change, err error) {
		found, ours, err := s.inspect(ctx, c, typed)
		if !found || err != nil {
			return ch, err
		}
		if !ours && !force {
			return ch, fmt.Errorf("table %q is kept: %w", typed, ErrNotOurs)
		}
		table, err := s.quoteTyped(typed)
		ch.Add("drop table if exists " + table)
		return ch, err
	})
}

// inspect looks for a table by its exact name, as the SQL of quoteTyped would.
func (s Signals) inspect(ctx context.Context, c Conn, typed string) (found, ours bool, err error) {
	parts, err := parser.SplitName(typed)
	if err != nil {
		return false, false, err
	}
	rows, err := s.installer.Definition(ctx, c, NameOf(parts, s.installer.Stored))
	if err != nil || len(rows) == 0 {
		return false, false, err
	}
	mark := anyFormatMark.FindStringSubmatch(rows[0][0])
	if mark == nil {
		return true, false, nil
	}
	return true, true, checkFormat(fmt.Sprintf("table %q", typed), mark[1])
}

func checkFormat(what, format string) error {
	if format == Format {
		return nil
	}
	return fmt.Errorf("%s has format %s, which this freshsql does not know: upgrade freshsql", what, format)
}
