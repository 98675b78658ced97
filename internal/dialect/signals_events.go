package dialect

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// An Event stands for all the rows of the event table that have one name,
// spelled as in the rows.
type Event struct {
	Database, Catalog, Schema, Table string
	// Fingerprint changes with every new row, whatever its time.
	Fingerprint string
}

// The columns of an event table.
const (
	eventType = iota
	eventTime
	eventDatabase
	eventCatalog
	eventSchema
	eventName
	eventOther
	eventColumns
)

const (
	// EveryTable is the name in a row that purges everything.
	EveryTable = "*"
	// prunedMark starts the value that Prune leaves in a kept row's last column.
	prunedMark = "pruned "
)

var (
	eventLayouts = [][eventColumns]string{
		{"UpdateType", "UpdateTime", "DBName", "CatalogName", "SchemaName", "TableName", "Other"},
		{"update_type", "update_ts", "database_name", "catalog_name", "schema_name", "table_name", "other_reserved"},
	}
	textWidth = regexp.MustCompile(`(?i)char[a-z ]*\((\d+)\)`)
)

// EventColumns describe an event table.
type EventColumns struct {
	// Time and Other are two of its columns, quoted.
	Time, TimeType, Other string
	// All is what SignalSQL.Columns returned.
	All [][]string
}

// An eventTable has its names quoted for SQL.
type eventTable struct {
	name    string
	columns [eventColumns]string
	// widths are in characters, and 0 where there is no limit.
	widths [eventColumns]int
	// instant and checksum are from SignalSQL.Summarize.
	instant, checksum string
}

func (s Signals) describeEvents(ctx context.Context, c Conn, typed string) (t eventTable, err error) {
	if t.name, err = s.quoteTyped(typed); err != nil {
		return t, err
	}
	columns, err := s.sql.Columns(ctx, c, t.name)
	if err != nil {
		return t, fmt.Errorf("event table %q: %w", typed, err)
	}
	if len(columns) == 0 {
		return t, fmt.Errorf("event %w: run freshsql install events", missingTableError(typed))
	}
	var timeType string
	for i := range eventColumns {
		at := slices.IndexFunc(columns, func(column []string) bool {
			return strings.EqualFold(column[0], eventLayouts[0][i]) || strings.EqualFold(column[0], eventLayouts[1][i])
		})
		if at < 0 {
			return t, fmt.Errorf("event table %q has no column %s or %s", typed, eventLayouts[0][i], eventLayouts[1][i])
		}
		t.columns[i] = s.sql.Quote(parser.Part{Text: columns[at][0], Quoted: s.installer != nil})
		if i == eventTime {
			timeType = columns[at][1]
		}
		if width := textWidth.FindStringSubmatch(columns[at][1]); width != nil {
			t.widths[i], _ = strconv.Atoi(width[1])
		}
	}
	t.instant, t.checksum = s.sql.Summarize(EventColumns{t.columns[eventTime], timeType, t.columns[eventOther], columns})
	return t, nil
}

// exactNames returns an expression for each of the four parts of a row's name.
func (s Signals) exactNames(t eventTable) []string {
	var names []string
	for _, column := range t.columns[eventDatabase:eventOther] {
		names = append(names, s.sql.Exact(column))
	}
	return names
}

// ReadEvents returns one Event for each distinct name in the event table.
func (s Signals) ReadEvents(ctx context.Context, c Conn, table string) ([]Event, error) {
	if query, known := s.eventQueries.Load(table); known {
		events, err := s.queryEvents(ctx, c, query.(string))
		if err != nil {
			// The table may come back in the other layout.
			s.eventQueries.Delete(table)
		}
		return events, err
	}
	t, err := s.describeEvents(ctx, c, table)
	if err != nil {
		return nil, err
	}
	// The count shows a row that commits late. After a prune the count and the
	// times can return to what they were, but the prune's mark is new. The rest
	// shows a row that a job puts in the place of another.
	query := fmt.Sprintf("select %[1]s, count(*), min(%[2]s), max(%[2]s), "+
		"max(case when %[3]s like '%[4]s%%' then %[3]s end), max(%[3]s), %[6]s from %[5]s group by %[1]s",
		strings.Join(s.exactNames(t), ", "), t.instant, s.sql.Exact(t.columns[eventOther]), prunedMark, t.name, t.checksum)
	s.eventQueries.Store(table, query)
	return s.queryEvents(ctx, c, query)
}

func (s Signals) queryEvents(ctx context.Context, c Conn, query string) ([]Event, error) {
	rows, err := s.sql.Query(ctx, c, query)
	if err != nil {
		return nil, err
	}
	// Under the generic dialect NULL and '' make two rows of one name.
	slices.SortFunc(rows, slices.Compare)
	events := make([]Event, 0, len(rows))
	for i, row := range rows {
		if i == 0 || !slices.Equal(row[:4], rows[i-1][:4]) {
			events = append(events, Event{Database: row[0], Catalog: row[1], Schema: row[2], Table: row[3]})
		}
		events[len(events)-1].Fingerprint += strings.Join(row[4:], "|") + ";"
	}
	return events, nil
}

// WriteEvents adds a row for each name. The name "*" stands for all tables, and
// takes the place of one that the table cannot hold.
func (s Signals) WriteEvents(ctx context.Context, c Conn, table string, names []catalog.Name) error {
	t, err := s.describeEvents(ctx, c, table)
	if err != nil {
		return err
	}
	for _, name := range names {
		schema, name := s.spellEvent(t, eventSchema, name.Schema), s.spellEvent(t, eventName, name.Name)
		if name == "" {
			schema, name = "", EveryTable
		}
		values, args := s.sql.Bind(schema, name)
		// Empty text rather than NULL, which the user's columns may refuse.
		insert := fmt.Sprintf("insert into %s (%s) values (1, %s, '', '', %s, %s, '')",
			t.name, strings.Join(t.columns[:], ", "), s.sql.Now(), values[0], values[1])
		if err := c.Exec(ctx, insert, args...); err != nil {
			return fmt.Errorf("event table %q: %w", table, err)
		}
	}
	return nil
}

// spellEvent returns one part of a name as a load job would write it, or "" if
// the column cannot hold it.
func (s Signals) spellEvent(t eventTable, column int, part string) string {
	if part == "" || part == EveryTable {
		return ""
	}
	if !IsPlainWord(part) {
		part = parser.Quote(part)
	}
	sql, _ := s.sql.Bind(part)
	if width := t.widths[column]; sql[0] == "" || width > 0 && utf8.RuneCountInString(part) > width {
		return ""
	}
	return part
}

// PlanEvents creates the event table. A table that has its name must have its columns.
func (s Signals) PlanEvents(ctx context.Context, c Conn, table string) (Change, error) {
	ch, err := s.planTable(ctx, c, table, "UpdateType integer not null default 1,\n  UpdateTime {time} not null default ({now}),\n"+
		"  DBName varchar(255),\n  CatalogName varchar(255),\n  SchemaName varchar(255),\n"+
		"  TableName varchar(255) not null,\n  Other varchar(255)")
	if err == nil && len(ch.Steps) == 0 {
		_, err = s.describeEvents(ctx, c, table)
	}
	return ch, err
}

// Prune deletes all but the newest row of each name, and returns how many it
// deleted. Caches drop the results of those tables once.
func (s Signals) Prune(ctx context.Context, c Conn, table string) (deleted int64, err error) {
	if s.installer == nil {
		return 0, errNeedsDialect
	}
	t, err := s.describeEvents(ctx, c, table)
	if err != nil {
		return 0, err
	}
	names := strings.Join(s.exactNames(t), ", ")
	groups, err := c.QueryWithin(ctx, s.installer.WithLongWait,
		fmt.Sprintf("select %[1]s, count(*) - 1 from %[2]s group by %[1]s having count(*) > 1", names, t.name))
	if err != nil || len(groups) == 0 {
		return 0, err
	}
	for _, group := range groups {
		if err := s.transact(ctx, c, func() error { return s.pruneName(ctx, c, t, group[:4]) }); err != nil {
			return deleted, err
		}
		surplus, _ := strconv.ParseInt(group[4], 10, 64)
		deleted += surplus
	}
	return deleted, s.installer.Reclaim(ctx, c, t.name)
}

// pruneName marks the newest row and deletes the others. A row that arrives
// between the two is deleted unseen, but the new mark reports its table.
func (s Signals) pruneName(ctx context.Context, c Conn, t eventTable, name []string) error {
	// The table's name comes first because it rules out the most rows.
	conditions := s.exactNames(t)
	slices.Reverse(conditions)
	values, args := s.sql.Bind(name[3], name[2], name[1], name[0])
	for i, value := range values {
		conditions[i] += " = " + value
	}
	match := strings.Join(conditions, " and ")
	mark, other, time := "'"+prunedMark+rand.Text()[:12]+"'", t.columns[eventOther], t.columns[eventTime]
	// Naming the time keeps MySQL's ON UPDATE CURRENT_TIMESTAMP off it.
	err := c.Exec(ctx, fmt.Sprintf("update %s set %s = %s, %[4]s = %[4]s %s",
		t.name, other, mark, time, s.installer.Newest(t.name, match, time)), args...)
	if err != nil {
		return err
	}
	return c.Exec(ctx, fmt.Sprintf("delete from %s where %s and coalesce(%s, '') <> %s", t.name, match, other, mark), args...)
}
