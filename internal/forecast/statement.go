// Package forecast says which writes of a workload would drop which of its reads, from
// their plans and footprints alone. It runs no statement.
package forecast

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/invalidate/watch"
)

// A Planner looks at statements as one session would.
type Planner struct {
	session       *session.Session
	logged        logged
	countsCommits bool
}

// NewPlanner asks the database what the session's watches will be able to tell.
func NewPlanner(ctx context.Context, s *session.Session) (*Planner, error) {
	if s.Refresh(ctx); s.Conn.Server == nil {
		return nil, errors.New("cannot read the session's settings")
	}
	logged, err := readLogged(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("cannot read the triggers' log: %w", err)
	}
	counts, err := countsCommits(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("cannot read the binary log's settings: %w", err)
	}
	return &Planner{s, logged, counts}, nil
}

func watches(s *session.Session, name string) bool {
	return slices.ContainsFunc(s.Conn.Server.Monitor().Watches, func(k invalidate.Kind) bool { return k.Cause.Name == name })
}

// parts holds what a statement touches in each of its tables.
type parts map[catalog.Name][]footprint.Part

// partsOf counts a table without a footprint whole.
func partsOf(tables []catalog.Name, t *footprint.Template) parts {
	all := parts{}
	for _, f := range t.Unbound() {
		all[f.Table] = append(all[f.Table], f.Part)
	}
	for _, name := range tables {
		if all[name] == nil {
			all[name] = []footprint.Part{footprint.Whole}
		}
	}
	return all
}

// A Read is a statement whose results are cached.
type Read struct {
	parts parts
	// aged is set under MaxAge, where only a change of schema drops a result.
	aged bool
	// blanket is set if it depends on the database watch.
	blanket bool
}

// Read takes a text that the session would cache.
func (pl *Planner) Read(text string) *Read {
	s := pl.session
	st := s.Statement(text, false)
	if st.MaxAge > 0 {
		return &Read{aged: true}
	}
	return &Read{
		parts:   partsOf(st.Tables, s.ReadTemplate(text, false)),
		blanket: slices.Contains(s.Conn.Server.Monitor().Names(st.Watches), watch.Database),
	}
}

// A Write is a statement that may drop results.
type Write struct {
	// widened says why it drops more than its text suggests, or is "".
	widened string

	// logged is what triggers will report of its parts.
	parts, logged parts
	all, ddl      bool
	// uncounted says why the database watch takes its commit for an outside one, or is "".
	uncounted string
}

// Write returns nil for a text that drops nothing.
func (pl *Planner) Write(text string) *Write {
	p, b := pl.session.Statement(text, false), pl.session.Basis(false)
	switch {
	case p.Change.DDL:
		return &Write{all: true, ddl: true, widened: "it changes the schema or rights"}
	case p.Change.All && p.Unknown:
		return &Write{all: true, widened: "it names a table or function that the catalog lacks"}
	case p.Change.All:
		return &Write{all: true, widened: "the cache cannot tell which tables it changes"}
	case !p.Change.Any() && !p.IDs.Takes:
		return nil
	}
	w := &Write{parts: partsOf(b.Analyze(text).Writes, p.Template)}
	w.logged, w.uncounted = pl.logged.of(w.parts), pl.uncounted(p.Plan, text, b.Options.Syntax)
	for _, d := range p.Template.Describe(nil) {
		if d.Fallback != "" {
			w.widened = cmp.Or(w.widened, d.Table.Name+": "+d.Fallback)
		}
	}
	if len(w.parts) == 0 && w.uncounted == "" {
		return nil
	}
	return w
}
