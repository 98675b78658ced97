package forecast

import (
	"context"
	"errors"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/invalidate/watch"
)

// logged holds the tables that the triggers watch covers. It reports the pool's own writes
// too, so those drop no less than its log can tell. A table has no Sources if that is nothing.
type logged map[catalog.Name]dialect.LoggedTable

func readLogged(ctx context.Context, s *session.Session) (logged, error) {
	if !watches(s, watch.Triggers) {
		return nil, nil
	}
	m := s.Conn.Server.Monitor()
	log, err := m.Signals.ReadTriggers(ctx, s.Conn.DB)
	switch {
	case errors.Is(err, dialect.ErrNoTriggers):
		return nil, nil
	case log.NamesRows:
		return m.Signals.RowLog().LoggedTables(ctx, s.Conn.DB)
	}
	tables := logged{}
	for name := range log.Tokens {
		tables[name] = dialect.LoggedTable{}
	}
	return tables, err
}

// of returns what the log will say of a write.
func (l logged) of(written parts) parts {
	reported := parts{}
	for name, all := range written {
		table, covered := l[name]
		if covered && table.Sources == nil {
			reported[name] = []footprint.Part{footprint.Whole}
		}
		for _, source := range table.Sources {
			for i := 0; i < len(all) && written[source.Name] != nil; i++ {
				part := all[i].ByKeys(source.Keys)
				part.AllColumns = part.AllColumns || source.Compared == nil
				reported[name] = append(reported[name], part)
			}
		}
	}
	return reported
}
