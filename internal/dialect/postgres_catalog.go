package dialect

import (
	"context"
	"fmt"
	"strconv"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// readPostgresSchema reads the schema, less temporary objects. It is the same for
// every role. What a lock keeps it from reading comes out as hidden, and makes
// the definition Partial.
func readPostgresSchema(ctx context.Context, c Conn) (catalog.Definition, error) {
	l := postgresLoader{
		relations: map[string]*catalog.Relation{},
		functions: map[string]*catalog.Function{},
		types:     map[string]*postgresType{},
		fields:    map[string][]string{},
		names:     namePool{},
	}
	l.def.Syntax.Dialect = parser.Postgres
	if err := postgresImpatient(ctx, c, func() error { return l.load(ctx, c) }); err != nil {
		return catalog.Definition{}, fmt.Errorf("reading the catalog: %w", err)
	}
	return l.def, nil
}

// A postgresLoader joins the catalogs itself, by OID: the server's statistics
// on them are often stale enough to make its joins quadratic.
type postgresLoader struct {
	def       catalog.Definition
	version   int
	relations map[string]*catalog.Relation
	functions map[string]*catalog.Function
	types     map[string]*postgresType
	// fields lists, for each relation, the users' types that it has a column of.
	fields map[string][]string
	names  namePool
}

// With this search path the server qualifies every user's name in the SQL that it prints.
const postgresLoadSettings = `set local search_path = pg_catalog, pg_temp;
set local standard_conforming_strings = on; set local quote_all_identifiers = off;
set local jit = off; set local statement_timeout = '1min'; savepoint unlocked`

// Function bodies are stored as typed, and are read in their caller's mode.
const postgresModes = `select pg_catalog.current_setting('server_version_num'),
	pg_catalog.current_setting('standard_conforming_strings')`

func (l *postgresLoader) load(ctx context.Context, c Conn) error {
	modes, err := c.Row(ctx, 2, postgresModes)
	if err != nil {
		return err
	}
	if l.version, err = strconv.Atoi(modes[0]); err != nil {
		return err
	}
	l.def.Syntax.Unsure = modes[1] != "on"
	if err := c.Exec(ctx, postgresLoadSettings); err != nil {
		return err
	}
	if err := l.loadStructure(ctx, c); err != nil {
		return err
	}
	if err := l.loadTexts(ctx, c); err != nil {
		return err
	}
	l.spreadTypes()
	return nil
}

// loadStructure reads all that takes no lock on a user's table.
func (l *postgresLoader) loadStructure(ctx context.Context, c Conn) error {
	relations, err := c.Query(ctx, postgresRelations)
	if err != nil {
		return err
	}
	l.addRelations(relations)
	functions, err := c.Query(ctx, postgresFunctions)
	if err != nil {
		return err
	}
	l.addFunctions(functions)
	return readAll(ctx, c.Query,
		reading{postgresParents, l.addParent},
		reading{postgresKeys, l.addKey},
		reading{postgresTriggers, l.addTrigger},
		reading{postgresAggregates, l.addAggregate},
		reading{postgresOperators, l.addOperator},
		reading{postgresTypes, l.addType},
		reading{postgresRanges, l.addRange},
		reading{postgresDomainChecks, l.addDomainCheck},
		reading{postgresCasts, l.addCast},
		reading{postgresSignatures, l.addSignature},
		reading{postgresColumns, l.addColumn},
		reading{postgresDefaults, l.addDefault},
	)
}

// postgresLasting is the condition on a schema n that is neither temporary nor TOAST.
const postgresLasting = `not starts_with(n.nspname, 'pg_t')`

// postgresSchemaOf is the SQL for the name of a lasting schema, or else NULL.
func postgresSchemaOf(column string) string {
	return `(select nspname from pg_namespace n where n.oid = ` + column + ` and ` + postgresLasting + `)`
}

var postgresRelations = `select oid, ` + postgresSchemaOf("relnamespace") + `, relname,
	case when oid < 16384 then 'system' else relkind::text end
from pg_class where relkind in ('r', 'p', 'v', 'm', 'S', 'f') and relpersistence <> 't' order by oid`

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
		l.def.Relations[i] = catalog.Relation{Name: nameAt(row, 1), Kind: kind}
		l.relations[row[0]] = &l.def.Relations[i]
	}
}

const postgresParents = `select inhrelid, inhparent from pg_inherits order by inhrelid, inhseqno`

func (l *postgresLoader) addParent(row []string) {
	if child, parent := l.relations[row[0]], l.relations[row[1]]; child != nil && parent != nil {
		child.Parents = append(child.Parents, parent.Name)
	}
}

const postgresKeys = `select conrelid, confrelid, confdeltype::text, confupdtype::text
from pg_constraint where contype = 'f' order by oid`

var postgresActions = map[string]string{"c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}

func (l *postgresLoader) addKey(row []string) {
	if child, parent := l.relations[row[0]], l.relations[row[1]]; child != nil && parent != nil {
		addForeignKey(child, parent.Name, postgresActions[row[2]], postgresActions[row[3]])
	}
}

// The triggers that enforce constraints are left out, but not by tgisinternal
// alone, which before PostgreSQL 15 also marks a partition's copy of a trigger.
const postgresFiring = `tgenabled <> 'D' and not starts_with(tgname, '` + ownTriggerPrefix + `')
	and not (tgisinternal and tgconstraint <> 0 and tgfoid < 16384)`

// REFRESH is the one write that fires event triggers. Type 60 is every kind of write.
const postgresTriggers = `select tgrelid, tgtype, tgfoid from pg_trigger where ` + postgresFiring + `
union all select c.oid, 60::int2, evtfoid from pg_event_trigger, pg_class c
where relkind = 'm' and evtenabled <> 'D' and evtevent in ('ddl_command_start', 'ddl_command_end')
	and (evttags is null or 'REFRESH MATERIALIZED VIEW' = any (evttags))`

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
const postgresDefaults = `select adrelid, pg_get_expr(adbin, 0) from pg_attrdef
where not ` + postgresDefaultHasColumns + ` order by oid`

const postgresDefaultHasColumns = `strpos(adbin::text, '{VAR ') > 0`

func (l *postgresLoader) addDefault(row []string) {
	if r := l.relations[row[0]]; r != nil {
		r.Expressions = append(r.Expressions, row[1])
	}
}

var postgresFunctions = `select oid, ` + postgresSchemaOf("pronamespace") + `, proname, provolatile::text,
	(oid < 16384)::text,
	case when oid >= 16384 and prolang in (select oid from pg_language where lanname in ('sql', 'plpgsql'))
		then prosrc end,
	case when oid >= 16384 then pg_get_expr(proargdefaults, 0) end,
	(strpos(proconfig::text, 'standard_conforming_strings') > 0)::text,
	(pronargs = 0 or pronargs - pronargdefaults > 1)::text
from pg_proc order by oid`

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

const postgresAggregates = `select distinct aggfnoid::oid, part
from pg_aggregate, unnest(array[aggtransfn, aggfinalfn, aggcombinefn, aggserialfn, aggdeserialfn,
	aggmtransfn, aggminvtransfn, aggmfinalfn]::oid[]) part
where aggfnoid::oid >= 16384 order by 1, 2`

func (l *postgresLoader) addAggregate(row []string) {
	if aggregate, part := l.functions[row[0]], l.functions[row[1]]; aggregate != nil && part != nil {
		aggregate.Calls = append(aggregate.Calls, part.Name)
	}
}

var postgresOperators = `select oprname, oprcode::oid from pg_operator
where oid >= 16384 and ` + postgresSchemaOf("oprnamespace") + ` is not null order by oid`

func (l *postgresLoader) addOperator(row []string) {
	if f := l.functions[row[1]]; f != nil {
		l.def.Operators = append(l.def.Operators, catalog.Operator{Symbol: row[0], Function: f.Name})
	}
}
