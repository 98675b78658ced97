package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
	"github.com/freshsql/freshsql/parser"
)

func (*signals) Tables(ctx context.Context, c dialect.Conn) ([][]string, error) {
	return c.Query(ctx, `select table_schema, table_name from information_schema.tables where table_schema = database()
		and table_type not in ('VIEW', 'SEQUENCE', 'TEMPORARY') and table_name not in `+sqlList(ownTables)+` order by 2`)
}

func sqlList(words []string) string { return "('" + strings.Join(words, "', '") + "')" }

// readInstallation reads the view if it is there and works, and else the facts given instead.
func readInstallation(ctx context.Context, c dialect.Conn, instead string) (s *installation, installed bool, err error) {
	facts, err := readFacts(func(text string) ([][]string, error) { return c.Query(ctx, text) })
	if installed = err == nil; !installed {
		if facts, err = c.Query(ctx, unionAll(formatFact, instead)); err != nil {
			return nil, false, err
		}
	}
	if s, err = newInstallation(facts); err == nil && s.database == "" {
		err = errors.New("the DSN names no database")
	}
	return s, installed, err
}

// PlanInstall upgrades format 1 in an order that misses no write. The new triggers join
// the old, then the view turns readers to the new log, and only then do the old ones go.
func (m *signals) PlanInstall(ctx context.Context, c dialect.Conn, tables []catalog.Name) (ch dialect.Change, err error) {
	flavour, err := m.flavour(ctx, c)
	if err != nil {
		return ch, err
	}
	s, installed, err := readInstallation(ctx, c, flavour.facts())
	if err != nil {
		return ch, err
	}
	present, err := listObjects(ctx, c)
	if err != nil {
		return ch, err
	}
	current := installed && s.format == logFormat && s.procedure != ""
	if !current {
		// The first statement stops an installer who could not take back the others.
		ch.Add(slices.Insert(flavour.foundation(), 0, "drop table if exists freshsql_needs_the_drop_privilege")...)
	}
	for _, name := range tables {
		sources := introspect.Reachable(s.parents, name)
		if at := slices.IndexFunc(sources, func(source catalog.Name) bool { return s.problem(source) != "" }); at >= 0 {
			ch.Skip(name, triggerlog.SkipReason(name, sources[at], s.problem(sources[at])))
			continue
		}
		for _, source := range sources {
			s.addTriggers(&ch, source.Name)
		}
	}
	for _, table := range slices.Sorted(maps.Keys(s.oldSets)) {
		if s.problem(s.name(table)) == "" {
			s.addTriggers(&ch, table)
		}
	}
	if !current {
		ch.Add(flavour.view())
	}
	s.oldSets.Drop(&ch, "")
	ch.Add(dropObjects(present, func(o object) bool {
		return o.name == "freshsql_count" || o.name == "freshsql_log" || o.name == "freshsql_slots" && !flavour.maria
	})...)
	if installed && s.format == logFormat {
		err = s.sweep(ctx, c, &ch)
	}
	return ch, err
}

func (s *installation) addTriggers(ch *dialect.Change, table string) {
	id, missing := s.sets.Fill(table)
	if len(missing) == 0 {
		return
	}
	// This counts the writes that were missed until now. It also stops an
	// installer who may not call the procedure, and whose triggers would fail.
	step := []string{callCount(id)}
	for _, event := range missing {
		step = append(step, countingTrigger(id, event, parser.Backquote(table)))
	}
	ch.Add(step...)
}

// sweep deletes the log's rows for tables that were dropped or lost their
// triggers. It gives whole keys, since a scan would wait for other writers.
func (s *installation) sweep(ctx context.Context, c dialect.Conn, ch *dialect.Change) error {
	var unused []string
	for _, total := range s.totals {
		if id := total[1]; triggerlog.IsID(id) && !s.sets.Uses(id) {
			unused = append(unused, id)
		}
	}
	if len(ch.Steps) == 0 || len(unused) == 0 {
		return nil
	}
	keys, err := c.Query(ctx, "select slot, id from freshsql_writes where id in "+sqlList(unused)+" order by 1, 2")
	var step []string
	for _, key := range keys {
		step = append(step, fmt.Sprintf("delete from freshsql_writes where slot = %s and id = '%s'", key[0], key[1]))
	}
	ch.Add(step...)
	return err
}

func (*signals) PlanUninstall(ctx context.Context, c dialect.Conn, tables []catalog.Name) (ch dialect.Change, err error) {
	s, installed, err := readInstallation(ctx, c, triggerFacts)
	if err != nil {
		return ch, err
	}
	if len(tables) == 0 {
		present, err := listObjects(ctx, c)
		ch.Add(dropObjects(present, func(object) bool { return true })...)
		return ch, err
	}
	for _, table := range tables {
		if table.Schema == s.database {
			s.sets.Drop(&ch, triggerSuffix, table.Name)
			s.oldSets.Drop(&ch, "", table.Name)
		}
	}
	if installed && s.format == logFormat {
		err = s.sweep(ctx, c, &ch)
	}
	return ch, err
}
