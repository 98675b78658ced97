package freshsql

import (
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/internal/stats"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/invalidate/watch"
	"github.com/freshsql/freshsql/parser"
)

// A Drop counts the misses that one kind of change has cost a statement.
type Drop struct {
	// Cause is as in [Invalidation].
	Cause string `json:"cause"`
	// Write is the text of the pool's own statement, with ? for each value, in at most 400 bytes.
	Write string `json:"write,omitempty"`
	// Remote is set if another server reported the change through Redis.
	Remote bool `json:"remote,omitempty"`
	// Table is "*" for a change that was not of one table.
	Table string `json:"table"`
	// By is how finely the change told results apart: "row", "column", "table" or
	// "everything", or "statement" for a purge by query.
	By     string `json:"by"`
	Misses int64  `json:"misses"`
	Remedy string `json:"remedy"`
}

func publicDrops(drops []stats.Drop) (list []Drop) {
	for _, d := range drops {
		table := "*"
		if d.Table != nil {
			table = d.Table.String()
		}
		list = append(list, Drop{d.Cause.Name, d.Write, d.Writer == invalidate.Peer, table, d.Extent.String(), d.Misses, d.Remedy})
	}
	return list
}

// subjectOf finds the names that the remedy for a drop of a plan's result needs.
func (c *Cache) subjectOf(s *session.Session, p *plan.Plan, d invalidate.Drop) stats.Subject {
	b := s.Basis(false)
	subject := stats.Subject{Triggers: c.config.watches(watch.Triggers), RowTriggers: b.Options.Syntax.Dialect == parser.Postgres}
	if s.Conn.Server == nil || s.Conn.Server.LastCatalog() == nil {
		return subject
	}
	switch in := s.Conn.Server.LastCatalog().Catalog; {
	case d.Cause.Name == watch.Database:
		var names []string
		cover := s.Conn.Cover(in, b.Options)
		for _, table := range p.Tables {
			if watches, _ := cover.Of(catalog.Read{Name: table, Kind: catalog.Table}); !slices.Contains(s.Monitor().Names(watches), watch.Triggers) {
				names = append(names, table.String())
			}
		}
		if subject.Names = strings.Join(names, ", "); names == nil {
			subject.Names = "its tables"
		}
	case d.Read != 0:
		read, written := columnOf(in, *d.Table, d.Read), columnOf(in, *d.Table, d.Written)
		subject.Names = read.Name
		// A write of many rows cannot name their keys, but a read of one can name the rest.
		if d.Written != 0 && looksLikeKey(read) {
			subject.ForRead = written.Name
		}
	}
	return subject
}

func columnOf(in *catalog.Catalog, table catalog.Name, id footprint.Column) catalog.Column {
	for _, column := range in.ColumnsOf(table) {
		if footprint.ColumnOf(column.Name) == id {
			return column
		}
	}
	return catalog.Column{Name: "the read's column"}
}

func looksLikeKey(c catalog.Column) bool {
	return c.Has(catalog.AutoFilled|catalog.SoleKey) || strings.EqualFold(c.Name, "id")
}
