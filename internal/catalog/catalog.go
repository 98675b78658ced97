package catalog

import (
	"slices"
	"strings"
	"sync"

	"github.com/freshsql/freshsql/parser"
)

// A Catalog is an immutable index of a Definition. It is safe for concurrent use.
type Catalog struct {
	mode    mode
	partial bool
	syntax  parser.Syntax
	byName  map[Name]*relation
	// qualified is keyed by the folded schema and name.
	qualified map[Name][]*relation
	// These four are keyed by the folded name, without its schema.
	relations  map[string][]*relation
	functions  map[string][]*Function
	operators  map[string][]Name
	types      map[string][]*Type
	references map[Name][]Name
	casts      []Name
	members    map[string][]string
	exempt     []string
	// bodies maps stored SQL to its *parser.Facts, once a statement has needed it.
	bodies sync.Map
	// trees does the same for *parser.Tree.
	trees sync.Map
	// assignments maps a Trigger to the fields that it assigns.
	assignments sync.Map
}

type mode uint8

const (
	loaded mode = iota
	generic
	unloaded
)

type relation struct {
	Relation
	parents, children []*relation
	// referrers are the keys that point at this table.
	referrers []referrer
}

type referrer struct {
	child *relation
	ForeignKey
}

// New indexes a definition, which must not change afterwards.
func New(def Definition) *Catalog {
	c := &Catalog{
		partial:    def.Partial,
		syntax:     def.Syntax,
		references: def.References,
		byName:     make(map[Name]*relation, len(def.Relations)),
		qualified:  make(map[Name][]*relation, len(def.Relations)),
		relations:  make(map[string][]*relation, len(def.Relations)),
		functions:  make(map[string][]*Function, len(def.Functions)),
		operators:  map[string][]Name{},
		types:      map[string][]*Type{},
		casts:      def.Casts,
		members:    def.Members,
		exempt:     def.Exempt,
	}
	all := make([]relation, len(def.Relations))
	for i, r := range def.Relations {
		all[i].Relation = r
		c.byName[r.Name] = &all[i]
		file(c.qualified, Name{c.fold(r.Name.Schema), c.fold(r.Name.Name)}, &all[i])
		file(c.relations, c.fold(r.Name.Name), &all[i])
	}
	for i := range all {
		c.link(&all[i])
	}
	for i, f := range def.Functions {
		file(c.functions, c.fold(f.Name.Name), &def.Functions[i])
	}
	for _, o := range def.Operators {
		file(c.operators, o.Symbol, o.Function)
	}
	for i, t := range def.Types {
		file(c.types, c.fold(t.Name.Name), &def.Types[i])
	}
	return c
}

func file[K comparable, T any](index map[K][]T, key K, item T) { index[key] = append(index[key], item) }

func (c *Catalog) link(r *relation) {
	for _, name := range r.Parents {
		if parent := c.byName[name]; parent != nil {
			r.parents = append(r.parents, parent)
			parent.children = append(parent.children, r)
		}
	}
	for _, key := range r.Keys {
		for _, parent := range c.namesakes(c.fold(key.Parent.Schema), c.fold(key.Parent.Name)) {
			parent.referrers = append(parent.referrers, referrer{r, key})
		}
	}
}

// Generic returns the catalog of a database that has no dialect. Any name may
// be a view there, so any write may change everything.
func Generic() *Catalog { return &Catalog{mode: generic} }

// Unloaded stands in for the catalog of a known dialect while that is not at
// hand. It refuses every read, and assumes the worst of every write.
func Unloaded() *Catalog { return &Catalog{mode: unloaded} }

// Relation returns the definition of the relation with exactly this name.
func (c *Catalog) Relation(n Name) (Relation, bool) {
	if r := c.byName[n]; r != nil {
		return r.Relation, true
	}
	return Relation{}, false
}

func (c *Catalog) fold(name string) string { return parser.Fold(c.syntax.Dialect, name) }

// namesakes returns the relations of a folded name in one schema, or in all.
func (c *Catalog) namesakes(schema, name string) []*relation {
	if schema == "" {
		return c.relations[name]
	}
	return c.qualified[Name{schema, name}]
}

const postgresSchema = "pg_catalog"

// resolve returns the relations that a mention may stand for.
func (c *Catalog) resolve(m parser.Mention, path []string) []*relation {
	if m.Schema != "" {
		return c.namesakes(m.Schema, m.Name)
	}
	if path == nil {
		return withoutInformationSchema(c.relations[m.Name])
	}
	if r := c.byName[Name{postgresSchema, m.Name}]; r != nil && !slices.Contains(path, postgresSchema) {
		return []*relation{r}
	}
	for _, schema := range path {
		if found := c.namesakes(c.fold(schema), m.Name); found != nil {
			return found
		}
	}
	return nil
}

// withoutInformationSchema lets a user's table be called "columns" or "domains".
func withoutInformationSchema(all []*relation) []*relation {
	standard := func(r *relation) bool { return r.Name.Schema == "information_schema" }
	if len(all) > 1 && slices.ContainsFunc(all, standard) {
		return slices.DeleteFunc(slices.Clone(all), standard)
	}
	return all
}

func (c *Catalog) body(text string) *parser.Facts {
	return parseOnce(&c.bodies, parser.ParseBody, text, c.syntax)
}
func (c *Catalog) tree(text string) *parser.Tree {
	return parseOnce(&c.trees, parser.ParseTree, text, c.syntax)
}

func parseOnce[T any](known *sync.Map, parse func(string, parser.Syntax) *T, text string, s parser.Syntax) *T {
	stored, ok := known.Load(text)
	if !ok {
		stored, _ = known.LoadOrStore(text, parse(text, s))
	}
	parsed, _ := stored.(*T)
	return parsed
}

// isOurs reports whether freshsql itself keeps the table.
func isOurs(n Name) bool {
	return n.Schema == "freshsql_triggers" || n.Name == "freshsql_log" || n.Name == "freshsql_writes" ||
		n.Name == "freshsql_slots" || n.Name == "freshsql_state"
}

// isSystem knows the relations that a Definition may leave out.
func isSystem(d parser.Dialect, schema, name string) bool {
	mysql := schema == "information_schema" || schema == "mysql" || schema == "sys" || schema == "performance_schema"
	sqlite := strings.HasPrefix(name, "sqlite_") || strings.HasPrefix(name, "pragma_") || name == "dbstat"
	switch d {
	case parser.MySQL:
		return mysql
	case parser.SQLite:
		return sqlite
	case parser.Postgres:
		return strings.HasPrefix(schema, "pg_temp")
	default:
		return mysql || sqlite || schema == "system" || schema == "syscat" || schema == "sysibm" || schema == postgresSchema ||
			strings.HasPrefix(name, "pg_") || strings.HasPrefix(name, "duckdb_") || strings.HasPrefix(name, "v$") ||
			name == "csv" || name == "parquet" || name == "json" || strings.ContainsAny(name, "./") // files
	}
}
