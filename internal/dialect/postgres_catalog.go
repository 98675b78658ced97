package dialect

import (
	"context"
	"fmt"
	"strconv"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// Definition reads the schema, less temporary objects. It is the same for every
// role. What a lock keeps it from reading comes out as hidden, and makes the
// definition Partial.
func (postgres) Definition(ctx context.Context, c Conn) (catalog.Definition, error) {
	l := postgresLoader{
		relations: map[string]*catalog.Relation{},
		functions: map[string]*catalog.Function{},
		types:     map[string]*postgresType{},
		fields:    map[string][]string{},
		names:     namePool{},
	}
	l.def.Syntax.Dialect = parser.Postgres
	l.def.References = map[catalog.Name][]catalog.Name{}
	if err := between(ctx, c, postgresBeginLoad, "rollback", func() error { return l.load(ctx, c) }); err != nil {
		return catalog.Definition{}, fmt.Errorf("reading the catalog: %w", err)
	}
	return l.def, nil
}

// A postgresLoader joins the catalogs itself, by OID: the server's statistics
// on them are often stale enough to make its joins quadratic.
type postgresLoader struct {
	def       catalog.Definition
	relations map[string]*catalog.Relation
	functions map[string]*catalog.Function
	types     map[string]*postgresType
	// standardBodies is set if a function has a body that the server must print.
	standardBodies bool
	// distribution is the answer to postgresDistribution.
	distribution string
	// fields lists, for each relation, the users' types that it has a column of.
	fields map[string][]string
	names  namePool
}

// With this search path the server qualifies every user's name in the SQL that it
// prints. Parallel workers would shuffle the rows of a union.
//
// Function bodies are stored as typed, and are read in their caller's mode. So the
// session's standard_conforming_strings is put aside, in a setting that has no
// effect while that one is on.
const postgresBeginLoad = `begin isolation level repeatable read; set local lock_timeout = 100;
set local search_path = pg_catalog, pg_temp; set local statement_timeout = '1min';
select set_config('escape_string_warning', current_setting('standard_conforming_strings'), true);
set local standard_conforming_strings = on; set local quote_all_identifiers = off;
set local jit = off; set local max_parallel_workers_per_gather = 0; savepoint unlocked`

var postgresOverview = selecting("(select) one", "current_setting('escape_string_warning')",
	"current_setting('server_version_num')::int >= 140000 and exists (select from pg_proc where oid >= 16384 and prosrc = '')",
	postgresDistribution)

func (l *postgresLoader) addOverview(row []string) {
	l.def.Syntax.Unsure, l.standardBodies, l.distribution = row[0] != "on", row[1] == "true", row[2]
}

// load needs one query for most schemas.
func (l *postgresLoader) load(ctx context.Context, c Conn) error {
	if err := l.loadPages(ctx, c, l.lockingTexts(), append(l.structure(), l.expressions()...)); err != nil {
		return err
	}
	if l.standardBodies {
		if err := l.loadPages(ctx, c, l.bodies(), nil); err != nil {
			return err
		}
	}
	l.spreadTypes()
	return l.markDistributed(ctx, c)
}

// structure is all that takes no lock on a user's table. Later readings refer to earlier ones.
func (l *postgresLoader) structure() []reading {
	return []reading{
		{postgresOverview, eachRow(l.addOverview)},
		{postgresRelations, l.addRelations},
		{postgresFunctions, l.addFunctions},
		{postgresParents, eachRow(l.addParent)},
		{postgresKeys, eachRow(l.addKey)},
		{postgresTriggers, eachRow(l.addTrigger)},
		{postgresEventTriggers, eachRow(l.addTrigger)},
		{postgresAggregates, eachRow(l.addAggregate)},
		{postgresOperators, eachRow(l.addOperator)},
		{postgresTypes, eachRow(l.addType)},
		{postgresRanges, eachRow(l.addRange)},
		{postgresDomainChecks, eachRow(l.addDomainCheck)},
		{postgresCasts, eachRow(l.addCast)},
		{postgresSignatures, eachRow(l.addSignature)},
		{postgresColumns, eachRow(l.addColumn)},
		{postgresDefaults, eachRow(l.addDefault)},
	}
}

// postgresLasting is the condition on a schema n that is neither temporary nor TOAST.
const postgresLasting = `not starts_with(n.nspname, 'pg_t')`

// postgresSchemaOf is the SQL for the name of a lasting schema, or else NULL.
func postgresSchemaOf(column string) string {
	return `(select nspname from pg_namespace n where n.oid = ` + column + ` and ` + postgresLasting + `)`
}

var postgresRelations = selecting("pg_class where relkind in ('r', 'p', 'v', 'm', 'S', 'f') and relpersistence <> 't' order by oid",
	"oid", postgresSchemaOf("relnamespace"), "relname", "case when oid < 16384 then 'system' else relkind::text end",
	"relkind in ('r', 'm') and relam <> (select oid from pg_am where amname = 'heap')")

var postgresKinds = map[string]catalog.Kind{
	"r": catalog.Table, "p": catalog.Table, "v": catalog.View, "m": catalog.MaterializedView,
	"S": catalog.Sequence, "f": catalog.Foreign, "system": catalog.System,
}

func (l *postgresLoader) addRelations(rows [][]string) {
	l.def.Relations = make([]catalog.Relation, len(rows))
	for i, row := range rows {
		kind := postgresKinds[row[3]]
		if row[1] == "information_schema" { // has users' OIDs if it was ever made again
			kind = catalog.System
		}
		l.def.Relations[i] = catalog.Relation{Name: nameAt(row, 1), Kind: kind, ExternalStorage: row[4] == "true"}
		l.relations[row[0]] = &l.def.Relations[i]
	}
}

var postgresParents = selecting("pg_inherits order by inhrelid, inhseqno", "inhrelid", "inhparent")

func (l *postgresLoader) addParent(row []string) {
	if child, parent := l.relations[row[0]], l.relations[row[1]]; child != nil && parent != nil {
		child.Parents = append(child.Parents, parent.Name)
	}
}

var postgresKeys = selecting("pg_constraint where contype = 'f' order by oid", "conrelid", "confrelid", "confdeltype",
	"confupdtype")

var postgresActions = map[string]string{"c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}

func (l *postgresLoader) addKey(row []string) {
	if child, parent := l.relations[row[0]], l.relations[row[1]]; child != nil && parent != nil {
		addForeignKey(child, parent.Name, postgresActions[row[2]], postgresActions[row[3]])
		l.def.References[parent.Name] = append(l.def.References[parent.Name], child.Name)
	}
}

// The triggers that enforce constraints are left out, but not by tgisinternal
// alone, which before PostgreSQL 15 also marks a partition's copy of a trigger.
const postgresFiring = `tgenabled <> 'D' and not starts_with(tgname, '` + ownTriggerPrefix + `')
	and not (tgisinternal and tgconstraint <> 0 and tgfoid < 16384)`

var postgresTriggers = selecting("pg_trigger where "+postgresFiring, "tgrelid", "tgtype", "tgfoid")

// REFRESH is the one write that fires event triggers. Type 60 is every kind of write.
var postgresEventTriggers = selecting(`pg_event_trigger, pg_class c
where relkind = 'm' and evtenabled <> 'D' and evtevent in ('ddl_command_start', 'ddl_command_end')
	and (evttags is null or 'REFRESH MATERIALIZED VIEW' = any (evttags))`, "c.oid", "60", "evtfoid")

func (l *postgresLoader) addTrigger(row []string) {
	if r := l.relations[row[0]]; r != nil {
		trigger := catalog.Trigger{On: postgresTriggerEvents(row[1])}
		if f := l.functions[row[2]]; f != nil {
			trigger.Function = f.Name
		}
		r.Triggers = append(r.Triggers, trigger)
	}
}

func postgresTriggerEvents(tgtype string) (on catalog.Events) {
	bits, err := strconv.Atoi(tgtype)
	for i, event := range []catalog.Events{catalog.Insert, catalog.Delete, catalog.Update, catalog.Truncate} {
		if err != nil || bits&(4<<i) != 0 {
			on |= event
		}
	}
	return on
}

// Without a relation to name columns by, pg_get_expr takes no lock.
var postgresDefaults = selecting("pg_attrdef where not "+postgresDefaultHasColumns+" order by oid", "adrelid",
	"pg_get_expr(adbin, 0)")

const postgresDefaultHasColumns = `strpos(adbin::text, '{VAR ') > 0`

func (l *postgresLoader) addDefault(row []string) {
	if r := l.relations[row[0]]; r != nil {
		r.Expressions = append(r.Expressions, row[1])
	}
}

var postgresFunctions = selecting("pg_proc order by oid", "oid", postgresSchemaOf("pronamespace"), "proname", "provolatile",
	"oid < 16384",
	"case when oid >= 16384 and prolang in (select oid from pg_language where lanname in ('sql', 'plpgsql')) then prosrc end",
	"case when oid >= 16384 then pg_get_expr(proargdefaults, 0) end",
	"strpos(proconfig::text, 'standard_conforming_strings') > 0", "pronargs = 0 or pronargs - pronargdefaults > 1")

var postgresVolatilities = map[string]catalog.Volatility{"s": catalog.Stable, "i": catalog.Immutable}

func (l *postgresLoader) addFunctions(rows [][]string) {
	type class struct {
		name       catalog.Name
		volatility catalog.Volatility
	}
	builtIn, index := map[class]int{}, map[string]int{}
	for _, row := range rows {
		f := catalog.Function{Name: nameAt(row, 1), Volatility: postgresVolatilities[row[3]], BuiltIn: row[4] == "true", Body: row[5]}
		if f.Name.Schema == "" {
			continue
		}
		f.NoField = !f.BuiltIn && row[8] == "true"
		index[row[0]] = len(l.def.Functions)
		if f.BuiltIn {
			if i, seen := builtIn[class{f.Name, f.Volatility}]; seen {
				index[row[0]] = i
				continue
			}
			builtIn[class{f.Name, f.Volatility}] = len(l.def.Functions)
		}
		l.def.Functions = append(l.def.Functions, f)
		if defaults := row[6]; defaults != "" {
			// An overload of their own: the caller evaluates them, even for an IMMUTABLE function in C.
			l.def.Functions = append(l.def.Functions, catalog.Function{
				Name: f.Name, Volatility: catalog.Stable, Body: "select " + defaults, NoField: f.NoField,
			})
		}
		l.def.Syntax.Unsure = l.def.Syntax.Unsure || row[7] == "true"
	}
	for oid, i := range index {
		l.functions[oid] = &l.def.Functions[i]
	}
}

var postgresAggregates = selecting(`(select distinct aggfnoid::oid, part
	from pg_aggregate, unnest(array[aggtransfn, aggfinalfn, aggcombinefn, aggserialfn, aggdeserialfn,
		aggmtransfn, aggminvtransfn, aggmfinalfn]::oid[]) part
	where aggfnoid::oid >= 16384 order by 1, 2) parts`, "aggfnoid", "part")

func (l *postgresLoader) addAggregate(row []string) {
	if aggregate, part := l.functions[row[0]], l.functions[row[1]]; aggregate != nil && part != nil {
		aggregate.Calls = append(aggregate.Calls, part.Name)
	}
}

var postgresOperators = selecting("pg_operator where oid >= 16384 and "+postgresSchemaOf("oprnamespace")+" is not null order by oid",
	"oprname", "oprcode::oid")

func (l *postgresLoader) addOperator(row []string) {
	if f := l.functions[row[1]]; f != nil {
		l.def.Operators = append(l.def.Operators, catalog.Operator{Symbol: row[0], Function: f.Name})
	}
}
