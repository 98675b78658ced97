package postgres

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
	"github.com/freshsql/freshsql/parser"
)

// Definition reads the schema, less temporary objects. It is the same for every
// role. What a lock keeps it from reading comes out as hidden, and makes the
// Definition Partial.
func (database) Definition(ctx context.Context, c dialect.Conn) (catalog.Definition, error) {
	l := loader{
		relations:  map[string]*catalog.Relation{},
		functions:  map[string]*catalog.Function{},
		types:      map[string]*typeInfo{},
		fields:     map[string][]string{},
		signatures: map[*catalog.Function][]*typeInfo{},
		names:      introspect.NamePool{},
	}
	l.def.Syntax.Dialect = parser.Postgres
	l.def.References = map[catalog.Name][]catalog.Name{}
	if err := c.Between(ctx, beginLoad, "rollback", func() error { return l.load(ctx, c) }); err != nil {
		return catalog.Definition{}, fmt.Errorf("reading the catalog: %w", err)
	}
	return l.def, nil
}

// A loader joins the catalogs itself, by OID: the server's statistics
// on them are often stale enough to make its joins quadratic.
type loader struct {
	def       catalog.Definition
	relations map[string]*catalog.Relation
	functions map[string]*catalog.Function
	types     map[string]*typeInfo
	// signatures lists the types that each user's function takes and returns.
	signatures map[*catalog.Function][]*typeInfo
	// standardBodies is set if a function has a body that the server must print.
	standardBodies bool
	// bytewiseKeys is set if every collation is deterministic. The fingerprint does not follow indexes.
	bytewiseKeys bool
	// distribution is the answer to distributionSQL.
	distribution string
	// fields lists, for each relation, the users' types that it has a column of.
	fields map[string][]string
	names  introspect.NamePool
}

// With this search path the server qualifies every user's name in the SQL that it
// prints. Parallel workers would shuffle the rows of a union.
//
// Function bodies are stored as typed, and are read in their caller's mode. So the
// session's standard_conforming_strings is put aside, in a setting that has no
// effect while that one is on.
const beginLoad = `begin isolation level repeatable read; set local lock_timeout = 100;
set local search_path = pg_catalog, pg_temp; set local statement_timeout = '1min';
select set_config('escape_string_warning', current_setting('standard_conforming_strings'), true);
set local standard_conforming_strings = on; set local quote_all_identifiers = off;
set local jit = off; set local max_parallel_workers_per_gather = 0; savepoint unlocked`

var selectOverview = introspect.Select("(select) one", "current_setting('escape_string_warning')",
	"current_setting('server_version_num')::int >= 140000 and exists (select from pg_proc where oid >= 16384 and prosrc = '')",
	distributionSQL, "not exists (select from pg_collation where not collisdeterministic)")

func (l *loader) addOverview(row []string) {
	l.def.Syntax.Unsure, l.standardBodies, l.distribution = row[0] != "on", row[1] == "true", row[2]
	l.bytewiseKeys = row[3] == "true"
}

// load needs one query for most schemas.
func (l *loader) load(ctx context.Context, c dialect.Conn) error {
	if err := l.loadPages(ctx, c, l.lockingTexts(), append(l.structure(), l.expressions()...)); err != nil {
		return err
	}
	if l.standardBodies {
		if err := l.loadPages(ctx, c, l.bodies(), nil); err != nil {
			return err
		}
	}
	l.propagateTypes()
	return l.markDistributed(ctx, c)
}

// structure is all that takes no lock on a user's table. Later parts refer to earlier ones.
func (l *loader) structure() []introspect.Part {
	return []introspect.Part{
		selectOverview.Each(l.addOverview),
		selectRelations.All(l.addRelations),
		selectFunctions.All(l.addFunctions),
		selectParents.Each(l.addParent),
		selectKeys.Each(l.addKey),
		selectTriggers.Each(l.addTrigger),
		selectEventTriggers.Each(l.addTrigger),
		selectAggregates.Each(l.addAggregate),
		selectOperators.Each(l.addOperator),
		selectTypes.Each(l.addType),
		selectRanges.Each(l.addRange),
		selectDomainChecks.Each(l.addDomainCheck),
		selectCasts.Each(l.addCast),
		selectSignatures.Each(l.addSignature),
		selectColumns.Each(l.addColumn),
		selectDefaults.Each(l.addDefault),
		selectMembers.Each(l.addMember),
		selectExempt.Each(l.addExempt),
	}
}

// schemaOf is the SQL for a schema's name, or NULL if it is temporary or TOAST.
func schemaOf(column string) string {
	return `(select nspname from pg_namespace n where n.oid = ` + column + ` and not starts_with(n.nspname, 'pg_t'))`
}

var selectRelations = introspect.Select("pg_class where relkind in ('r', 'p', 'v', 'm', 'S', 'f') and relpersistence <> 't' order by oid",
	"oid", schemaOf("relnamespace"), "relname", "case when oid < 16384 then 'system' else relkind::text end",
	"relkind in ('r', 'm') and relam <> (select oid from pg_am where amname = 'heap')")

var kinds = map[string]catalog.Kind{
	"r": catalog.Table, "p": catalog.Table, "v": catalog.View, "m": catalog.MaterializedView,
	"S": catalog.Sequence, "f": catalog.Foreign, "system": catalog.System,
}

func (l *loader) addRelations(rows [][]string) {
	l.def.Relations = make([]catalog.Relation, len(rows))
	for i, row := range rows {
		kind := kinds[row[3]]
		if row[1] == "information_schema" { // has users' OIDs if it was ever made again
			kind = catalog.System
		}
		l.def.Relations[i] = catalog.Relation{Name: introspect.NameAt(row, 1), Kind: kind, ExternalStorage: row[4] == "true", BytewiseKeys: l.bytewiseKeys}
		l.relations[row[0]] = &l.def.Relations[i]
	}
}

var selectParents = introspect.Select("pg_inherits order by inhrelid, inhseqno", "inhrelid", "inhparent")

func (l *loader) addParent(row []string) {
	if child, parent := l.relations[row[0]], l.relations[row[1]]; child != nil && parent != nil {
		child.Parents = append(child.Parents, parent.Name)
	}
}

var selectKeys = introspect.Select("pg_constraint where contype = 'f' order by oid", "conrelid", "confrelid", "confdeltype",
	"confupdtype", `case when confupdtype not in ('a', 'r') then
		(select json_agg(attname order by attnum) from pg_attribute where attrelid = confrelid and attnum = any (confkey)) end`)

var actions = map[string]string{"c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}

func (l *loader) addKey(row []string) {
	if child, parent := l.relations[row[0]], l.relations[row[1]]; child != nil && parent != nil {
		var references []string
		if json.Unmarshal([]byte(row[4]), &references) != nil {
			references = nil
		}
		introspect.AddForeignKey(child, parent.Name, actions[row[2]], actions[row[3]], references)
		l.def.References[parent.Name] = append(l.def.References[parent.Name], child.Name)
	}
}

// The triggers that enforce constraints are left out, but not by tgisinternal
// alone, which before PostgreSQL 15 also marks a partition's copy of a trigger.
const triggerFires = `tgenabled <> 'D' and not starts_with(tgname, '` + triggerlog.Prefix + `')
	and not (tgisinternal and tgconstraint <> 0 and tgfoid < 16384)`

// The two lowest bits of a type are those of BEFORE and FOR EACH ROW.
var selectTriggers = introspect.Select("pg_trigger where "+triggerFires, "tgrelid", "tgtype", "tgfoid", "tgtype & 3 <> 3", "encode(tgargs, 'hex')")

// REFRESH is the one write that fires event triggers. Type 60 is every kind of write.
var selectEventTriggers = introspect.Select(`pg_event_trigger, pg_class c
where relkind = 'm' and evtenabled <> 'D' and evtevent in ('ddl_command_start', 'ddl_command_end')
	and (evttags is null or 'REFRESH MATERIALIZED VIEW' = any (evttags))`, "c.oid", "60", "evtfoid", "true", "''")

func (l *loader) addTrigger(row []string) {
	if r := l.relations[row[0]]; r != nil {
		trigger := catalog.Trigger{On: triggerEvents(row[1]), KeepsRow: row[3] == "true"}
		if f := l.functions[row[2]]; f != nil {
			trigger.Function, trigger.Sets = f.Name, searchColumn(f.Name, row[4])
		}
		r.Triggers = append(r.Triggers, trigger)
	}
}

// searchColumn returns the one column that a built-in trigger for text search fills, which
// is its first argument. Those are in the server's encoding, so only ASCII is believed.
func searchColumn(function catalog.Name, hexArguments string) string {
	if function.Schema != "pg_catalog" || function.Name != "tsvector_update_trigger" && function.Name != "tsvector_update_trigger_column" {
		return ""
	}
	arguments, _ := hex.DecodeString(hexArguments)
	first, _, _ := strings.Cut(string(arguments), "\x00")
	if strings.ContainsFunc(first, func(r rune) bool { return r > unicode.MaxASCII }) {
		return ""
	}
	return first
}

func triggerEvents(tgtype string) (on catalog.Events) {
	bits, err := strconv.Atoi(tgtype)
	for i, event := range []catalog.Events{catalog.Insert, catalog.Delete, catalog.Update, catalog.Truncate} {
		if err != nil || bits&(4<<i) != 0 {
			on |= event
		}
	}
	return on
}

// Without a relation to name columns by, pg_get_expr takes no lock.
var selectDefaults = introspect.Select("pg_attrdef where not "+defaultHasColumns+" order by oid", "adrelid",
	"pg_get_expr(adbin, 0)")

const defaultHasColumns = `strpos(adbin::text, '{VAR ') > 0`

func (l *loader) addDefault(row []string) {
	if r := l.relations[row[0]]; r != nil {
		r.Expressions = append(r.Expressions, row[1])
	}
}

var selectFunctions = introspect.Select("pg_proc order by oid", "oid", schemaOf("pronamespace"), "proname", "provolatile",
	"oid < 16384",
	"case when oid >= 16384 and not starts_with(proname, '"+rowFunctionPrefix+"') and prolang in (select oid from pg_language where lanname in ('sql', 'plpgsql')) then prosrc end",
	"case when oid >= 16384 then pg_get_expr(proargdefaults, 0) end",
	"strpos(proconfig::text, 'standard_conforming_strings') > 0", "pronargs = 0 or pronargs - pronargdefaults > 1", "proconfig",
	"proconfig::text ~* 'zone|style'")

var volatilities = map[string]catalog.Volatility{"s": catalog.Stable, "i": catalog.Immutable}

func (l *loader) addFunctions(rows [][]string) {
	type class struct {
		name       catalog.Name
		volatility catalog.Volatility
	}
	builtIn, index := map[class]int{}, map[string]int{}
	for _, row := range rows {
		f := catalog.Function{Name: introspect.NameAt(row, 1), Volatility: volatilities[row[3]], BuiltIn: row[4] == "true", Body: row[5]}
		if f.Name.Schema == "" {
			continue
		}
		f.NoField = !f.BuiltIn && row[8] == "true"
		f.OwnZone = row[10] == "true"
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
				Name: f.Name, Volatility: catalog.Stable, Body: "select " + defaults, NoField: f.NoField, Result: "void",
			})
		}
		if body := settersOf(row[9]); body != "" {
			l.def.Functions = append(l.def.Functions, catalog.Function{Name: f.Name, Body: body, NoField: f.NoField, Result: "void"})
		}
		l.def.Syntax.Unsure = l.def.Syntax.Unsure || row[7] == "true"
	}
	for oid, i := range index {
		l.functions[oid] = &l.def.Functions[i]
	}
}

var selectAggregates = introspect.Select(`(select distinct aggfnoid::oid, part
	from pg_aggregate, unnest(array[aggtransfn, aggfinalfn, aggcombinefn, aggserialfn, aggdeserialfn,
		aggmtransfn, aggminvtransfn, aggmfinalfn]::oid[]) part
	where aggfnoid::oid >= 16384 order by 1, 2) parts`, "aggfnoid", "part")

func (l *loader) addAggregate(row []string) {
	if aggregate, part := l.functions[row[0]], l.functions[row[1]]; aggregate != nil && part != nil {
		aggregate.Calls = append(aggregate.Calls, part.Name)
	}
}

var selectOperators = introspect.Select("pg_operator where oid >= 16384 and "+schemaOf("oprnamespace")+" is not null order by oid",
	"oprname", "oprcode::oid")

func (l *loader) addOperator(row []string) {
	if f := l.functions[row[1]]; f != nil {
		l.def.Operators = append(l.def.Operators, catalog.Operator{Symbol: row[0], Function: f.Name})
	}
}
