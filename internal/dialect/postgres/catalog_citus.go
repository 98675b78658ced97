package postgres

import (
	"context"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
)

// unreadable stands for a list of distributed tables that the role may not read.
const unreadable = "unreadable"

// distributionSQL is the SQL for a query that lists the tables which Citus has
// distributed. It is NULL without Citus, where that query would be an error.
// Only a superuser's list counts: anyone else's could be a view that runs their code.
var distributionSQL = qualify(`(
	select case when @bool_and(@has_table_privilege(c.oid, 'select') and @has_schema_privilege(relnamespace, 'usage'))
		then @string_agg(@format('select logicalrelid::@regclass::@oid from %s.pg_dist_partition', relnamespace::@regnamespace), ' union ')
		else '` + unreadable + `' end
	from @pg_class c
	where relname = 'pg_dist_partition' and relpersistence <> 't'
		and (relnamespace = 11::@oid or (select rolsuper from @pg_roles r where r.oid = relowner))
		and exists (select from @pg_attribute where attrelid = c.oid and attname = 'logicalrelid')
	having @count(*) <> 0)`)

// markDistributed marks the distributed tables and their partitions. TimescaleDB
// needs nothing here: the chunks on its other nodes are foreign tables.
func (l *loader) markDistributed(ctx context.Context, c dialect.Conn) error {
	if l.distribution == "" {
		return nil
	}
	var listed []catalog.Name
	if l.distribution != unreadable {
		rows, err := c.Query(ctx, l.distribution)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if r := l.relations[row[0]]; r != nil {
				listed = append(listed, r.Name)
			}
		}
	}
	children := map[catalog.Name][]catalog.Name{}
	for _, r := range l.relations {
		for _, parent := range r.Parents {
			children[parent] = append(children[parent], r.Name)
		}
	}
	distributed := map[catalog.Name]bool{}
	for _, name := range introspect.Reachable(children, listed...) {
		distributed[name] = true
	}
	for _, r := range l.relations {
		if distributed[r.Name] || l.distribution == unreadable && r.Kind == catalog.Table {
			r.ExternalStorage = true
		}
	}
	return nil
}
