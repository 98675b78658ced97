package purge

import (
	"context"
	"database/sql/driver"
	"fmt"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/invalidate/watch"
	"github.com/freshsql/freshsql/parser"
)

// bind returns the texts of a call's arguments.
func bind(p *plan.PurgeCall, args []driver.NamedValue) ([]string, error) {
	if p.Err != nil {
		return nil, fmt.Errorf("freshsql: %w", p.Err)
	}
	texts := make([]string, len(p.Args))
	for i, arg := range p.Args {
		if texts[i] = arg.Text; arg.Ordinal == 0 {
			continue
		}
		if arg.Ordinal > len(args) {
			return nil, fmt.Errorf("freshsql: the purge call has no argument for placeholder %d", arg.Ordinal)
		}
		value, err := driver.DefaultParameterConverter.ConvertValue(args[arg.Ordinal-1].Value)
		switch v := value.(type) {
		case string:
			texts[i] = v
		case []byte:
			texts[i] = string(v)
		default:
			if err != nil || v != nil {
				return nil, fmt.Errorf("freshsql: argument %d of the purge call is not text", arg.Ordinal)
			}
		}
	}
	return texts, nil
}

// Call carries out a purge that is written as SQL.
func (p *Purger) Call(ctx context.Context, s *session.Session, call *plan.PurgeCall, args []driver.NamedValue) (err error) {
	texts, err := bind(call, args)
	if err != nil {
		return err
	}
	defer p.tellPeers(ctx, &err)
	// The caller has asked for the cache's work, so that may take all of its time.
	s.Conn.Allowance = clock.Allowance{}
	s.ResolveTransaction(ctx)
	var named dialect.Event
	switch call.Kind {
	case parser.PurgeQuery:
		return p.query(ctx, s, texts[0])
	case parser.PurgeTable:
		named = dialect.Event{Database: texts[0], Catalog: texts[1], Schema: texts[2], Table: texts[3]}
	case parser.PurgeDatabase:
		if watch.InDatabase(&s.Conn, texts[0]) {
			return p.everything(ctx, s)
		}
		named = dialect.Event{Database: texts[0], Table: watch.EveryTable.Name}
	default:
		return p.everything(ctx, s)
	}
	_, err = p.found(ctx, s, func(in *catalog.Catalog) ([]catalog.Name, error) { return watch.Find(&s.Conn, in, named) })
	return err
}

// query drops one statement's results here. Only tables can be announced, so other
// servers, and the end of a transaction, drop all results of its tables.
func (p *Purger) query(ctx context.Context, s *session.Session, text string) error {
	core, _ := parser.Trim(text, s.Conn.Identity.Syntax)
	_, hash := plan.DigestOf(core)
	if p.Source.Counters.PurgeStatement(hash); s.CanAsk() && p.EventTable == "" {
		return nil
	}
	in, err := s.Catalog(ctx)
	if err != nil || s.Traits().Mute {
		return p.announce(ctx, s, everyTable)
	}
	// Sessions with other search paths have results of the same text.
	effects := in.Analyze(core, s.Basis(true).Options)
	var names []catalog.Name
	for _, read := range effects.Reads {
		names = append(names, read.Name)
	}
	if len(names) == 0 && effects.Query && !effects.Unknown {
		names = everyTable
	}
	return p.announce(ctx, s, names)
}
